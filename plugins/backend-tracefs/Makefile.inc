# All but the entry point is a library, which the unit tests link too.
noinst_LIBRARIES += libtracefs-backend.a
libtracefs_backend_a_CPPFLAGS = $(PLUGIN_CPPFLAGS)
libtracefs_backend_a_CFLAGS = $(PLUGIN_CFLAGS)
libtracefs_backend_a_SOURCES =
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/attributes.c plugins/backend-tracefs/attributes.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/fetch.c plugins/backend-tracefs/fetch.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/filter.c plugins/backend-tracefs/filter.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/heralds.c plugins/backend-tracefs/heralds.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/join.c plugins/backend-tracefs/join.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/lasting.c plugins/backend-tracefs/lasting.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/layout.c plugins/backend-tracefs/layout.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/merge.c plugins/backend-tracefs/merge.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/modules.c plugins/backend-tracefs/modules.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/owner.c plugins/backend-tracefs/owner.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/probes.c plugins/backend-tracefs/probes.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/programs.c plugins/backend-tracefs/programs.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/recipe.c plugins/backend-tracefs/recipe.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/refusal.c plugins/backend-tracefs/refusal.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/render.c plugins/backend-tracefs/render.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/samples.c plugins/backend-tracefs/samples.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/sources.c plugins/backend-tracefs/sources.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/streams.c plugins/backend-tracefs/streams.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/support.c plugins/backend-tracefs/support.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/tasks.c plugins/backend-tracefs/tasks.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/tethers.c plugins/backend-tracefs/tethers.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/tracefs.c plugins/backend-tracefs/tracefs.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/tracepoints.c plugins/backend-tracefs/tracepoints.h
libtracefs_backend_a_SOURCES += plugins/backend-tracefs/values.c plugins/backend-tracefs/values.h
TRACEFS_LIBS = libtracefs-backend.a libcommon.a $(TRACEEVENT_LIBS)

plugin_PROGRAMS += plugins/backend-tracefs.so
plugins_backend_tracefs_so_SOURCES = plugins/backend-tracefs/plugin.c
plugins_backend_tracefs_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_backend_tracefs_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_backend_tracefs_so_LDFLAGS = $(PLUGIN_LINK)
plugins_backend_tracefs_so_LDADD = $(TRACEFS_LIBS)

unit_tests += tests/unit/test-tracefs-syntax
tests_unit_test_tracefs_syntax_SOURCES = tests/unit/test-tracefs-syntax.c tests/unit/tracefs-sites.h
tests_unit_test_tracefs_syntax_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_tracefs_syntax_LDADD = $(TRACEFS_LIBS) $(UNIT_LIBS)

unit_tests += tests/unit/test-tracefs-merge
tests_unit_test_tracefs_merge_SOURCES = tests/unit/test-tracefs-merge.c tests/unit/tracefs-sites.h
tests_unit_test_tracefs_merge_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_tracefs_merge_LDADD = $(TRACEFS_LIBS) $(UNIT_LIBS)
