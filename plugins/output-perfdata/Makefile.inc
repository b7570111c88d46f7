plugin_PROGRAMS += plugins/output-perfdata.so
plugins_output_perfdata_so_SOURCES = \
	plugins/output-perfdata/build-ids.c plugins/output-perfdata/build-ids.h \
	plugins/output-perfdata/features.c plugins/output-perfdata/features.h \
	plugins/output-perfdata/notes.c plugins/output-perfdata/notes.h \
	plugins/output-perfdata/numbering.c plugins/output-perfdata/numbering.h \
	plugins/output-perfdata/payload.c plugins/output-perfdata/payload.h \
	plugins/output-perfdata/perfdata.c \
	plugins/output-perfdata/records.c plugins/output-perfdata/records.h
plugins_output_perfdata_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_output_perfdata_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_output_perfdata_so_LDFLAGS = $(PLUGIN_LINK)
plugins_output_perfdata_so_LDADD = libcommon.a
