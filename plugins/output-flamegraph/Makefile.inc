plugin_PROGRAMS += plugins/output-flamegraph.so
plugins_output_flamegraph_so_SOURCES =
plugins_output_flamegraph_so_SOURCES += plugins/output-flamegraph/flamegraph.c
plugins_output_flamegraph_so_SOURCES += plugins/output-flamegraph/svg.c
plugins_output_flamegraph_so_SOURCES += plugins/output-flamegraph/svg.h
plugins_output_flamegraph_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_output_flamegraph_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_output_flamegraph_so_LDFLAGS = $(PLUGIN_LINK)
plugins_output_flamegraph_so_LDADD = libcommon.a

# Each graph carries the viewer, so the plugin holds it as a string.
nodist_plugins_output_flamegraph_so_SOURCES = flamegraph-viewer.c
flamegraph-viewer.c: $(srcdir)/plugins/output-flamegraph/viewer.js
	$(AM_V_GEN){ echo 'const char viewer_script[] ='; \
	  sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $(srcdir)/plugins/output-flamegraph/viewer.js; \
	  echo ';'; } >$@.tmp && mv $@.tmp $@
CLEANFILES += flamegraph-viewer.c
EXTRA_DIST += plugins/output-flamegraph/viewer.js
