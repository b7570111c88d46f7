replay_sources = \
	plugins/backend-replay/catalog.c plugins/backend-replay/catalog.h \
	plugins/backend-replay/deferred.c plugins/backend-replay/deferred.h \
	plugins/backend-replay/features.c plugins/backend-replay/features.h \
	plugins/backend-replay/format-check.c plugins/backend-replay/format-check.h \
	plugins/backend-replay/inflater.c plugins/backend-replay/inflater.h \
	plugins/backend-replay/input.c plugins/backend-replay/input.h \
	plugins/backend-replay/native.c plugins/backend-replay/native.h \
	plugins/backend-replay/notes.c plugins/backend-replay/notes.h \
	plugins/backend-replay/replay.c \
	plugins/backend-replay/stock.c plugins/backend-replay/stock.h

plugin_PROGRAMS += plugins/backend-replay.so
plugins_backend_replay_so_SOURCES = $(replay_sources)
plugins_backend_replay_so_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(ZSTD_CFLAGS)
plugins_backend_replay_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_backend_replay_so_LDFLAGS = $(PLUGIN_LINK)
plugins_backend_replay_so_LDADD = libcommon.a $(TRACEEVENT_LIBS) $(ZSTD_LIBS)

unit_tests += tests/unit/test-recording
tests_unit_test_recording_SOURCES = tests/unit/test-recording.c tests/unit/replayed.c \
	tests/unit/replayed.h
tests_unit_test_recording_CPPFLAGS = $(UNIT_CPPFLAGS) -DPLUGIN_FOLDER='"$(abs_builddir)/plugins"'
tests_unit_test_recording_LDADD = $(UNIT_LIBS)
EXTRA_tests_unit_test_recording_DEPENDENCIES = plugins/backend-replay.so plugins/output-perfdata.so
