libcore_a_SOURCES += core/filter/selector.c core/filter/selector.h
libcore_a_SOURCES += core/filter/where.c core/filter/where.h
libcore_a_SOURCES += core/filter/where-offload.c
libcore_a_SOURCES += core/filter/where-parse.c
libcore_a_SOURCES += core/filter/where-push.c
libcore_a_SOURCES += core/filter/where-tree.h

unit_tests += tests/unit/test-where
tests_unit_test_where_SOURCES = tests/unit/test-where.c tests/unit/sample-event.h
tests_unit_test_where_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_where_LDADD = $(UNIT_LIBS)
