plugin_PROGRAMS += plugins/output-folded.so
plugins_output_folded_so_SOURCES =
plugins_output_folded_so_SOURCES += plugins/output-folded/folded.c
plugins_output_folded_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_output_folded_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_output_folded_so_LDFLAGS = $(PLUGIN_LINK)
plugins_output_folded_so_LDADD = libcommon.a
