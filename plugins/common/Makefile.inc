# Linked statically: each plugin takes only the files that it uses.
noinst_LIBRARIES += libcommon.a
libcommon_a_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(TRACEEVENT_CFLAGS) $(ZSTD_CFLAGS)
libcommon_a_CFLAGS = $(PLUGIN_CFLAGS)
libcommon_a_SOURCES =
libcommon_a_SOURCES += plugins/common/writer.c plugins/common/writer.h
libcommon_a_SOURCES += plugins/common/perf-record.c plugins/common/perf-record.h
libcommon_a_SOURCES += plugins/common/optimizer.c plugins/common/optimizer.h
libcommon_a_SOURCES += plugins/common/perf-ring.c plugins/common/perf-ring.h
libcommon_a_SOURCES += plugins/common/tracepoint-format.c plugins/common/tracepoint-format.h
libcommon_a_SOURCES += plugins/common/field-printer.c plugins/common/field-printer.h
libcommon_a_SOURCES += plugins/common/print-format-parse.c plugins/common/conversion.h
libcommon_a_SOURCES += plugins/common/print-format.c plugins/common/print-format.h
libcommon_a_SOURCES += plugins/common/effects.h
libcommon_a_SOURCES += plugins/common/encode.c plugins/common/encode.h
libcommon_a_SOURCES += plugins/common/memo.c plugins/common/memo.h
libcommon_a_SOURCES += plugins/common/render.c plugins/common/render.h
libcommon_a_SOURCES += plugins/common/calltree.c plugins/common/calltree.h
libcommon_a_SOURCES += plugins/common/profile.c plugins/common/profile.h

unit_tests += tests/unit/test-writer
tests_unit_test_writer_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_writer_LDADD = libcommon.a $(CMOCKA_LIBS)
libcommon_a_SOURCES += plugins/common/perf-file.h

unit_tests += tests/unit/test-perf-record
tests_unit_test_perf_record_SOURCES = tests/unit/test-perf-record.c
tests_unit_test_perf_record_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_perf_record_LDADD = libcommon.a $(TRACEEVENT_LIBS) $(CMOCKA_LIBS)

unit_tests += tests/unit/test-print-format
tests_unit_test_print_format_SOURCES = tests/unit/test-print-format.c
tests_unit_test_print_format_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_print_format_LDADD = libcommon.a $(CMOCKA_LIBS)
