plugin_PROGRAMS += plugins/backend-tracefs.so
plugins_backend_tracefs_so_SOURCES = plugins/backend-tracefs/plugin.c
plugins_backend_tracefs_so_SOURCES += plugins/backend-tracefs/persistent.c plugins/backend-tracefs/persistent.h
plugins_backend_tracefs_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_backend_tracefs_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_backend_tracefs_so_LDFLAGS = $(PLUGIN_LINK)
plugins_backend_tracefs_so_LDADD = $(TRACEFS_LIBS)
