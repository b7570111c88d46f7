plugin_PROGRAMS += plugins/output-chrome.so
plugins_output_chrome_so_SOURCES = plugins/output-chrome/chrome.c
plugins_output_chrome_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_output_chrome_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_output_chrome_so_LDFLAGS = $(PLUGIN_LINK)
plugins_output_chrome_so_LDADD = libcommon.a
