libcore_a_SOURCES += core/spec/argument.c
libcore_a_SOURCES += core/spec/display.c
libcore_a_SOURCES += core/spec/filter.c core/spec/filter.h
libcore_a_SOURCES += core/spec/point.c
libcore_a_SOURCES += core/spec/scanner.c
libcore_a_SOURCES += core/spec/scanner.h
libcore_a_SOURCES += core/spec/spec.c
libcore_a_SOURCES += core/spec/spec.h

unit_tests += tests/unit/test-spec
tests_unit_test_spec_SOURCES = tests/unit/test-spec.c
tests_unit_test_spec_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_spec_LDADD = $(UNIT_LIBS)
