# Needs only tapline's installed SDK. For another prefix, set PKG_CONFIG_PATH.
CFLAGS ?= -O2 -g -Wall -Wextra
PLUGIN_DIR ?= $(shell pkg-config --variable=plugindir tapline)

backend-thread.so: thread.c
	$(CC) $(CFLAGS) $$(pkg-config --cflags tapline) -shared -fPIC -fvisibility=hidden $(LDFLAGS) -o $@ $<

install: backend-thread.so
	install -D -m 644 $< $(DESTDIR)$(PLUGIN_DIR)/$<

.PHONY: install
