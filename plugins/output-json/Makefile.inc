plugin_PROGRAMS += plugins/output-json.so
plugins_output_json_so_SOURCES =
plugins_output_json_so_SOURCES += plugins/output-json/json.c
plugins_output_json_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_output_json_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_output_json_so_LDFLAGS = $(PLUGIN_LINK)
plugins_output_json_so_LDADD = libcommon.a
