libcore_a_SOURCES += core/base/checksum.c core/base/checksum.h
libcore_a_SOURCES += core/base/clock.h
libcore_a_SOURCES += core/base/closefrom.c
libcore_a_SOURCES += core/base/elf-file.c core/base/elf-file.h
libcore_a_SOURCES += core/base/errno-names.c core/base/errno-names.h
libcore_a_SOURCES += core/base/files.c core/base/files.h
libcore_a_SOURCES += core/base/map.c core/base/map.h
libcore_a_SOURCES += core/base/memory.c core/base/memory.h
libcore_a_SOURCES += core/base/quantity.c core/base/quantity.h
libcore_a_SOURCES += core/base/records.c core/base/records.h
libcore_a_SOURCES += core/base/reporter.c core/base/reporter.h
libcore_a_SOURCES += core/base/text.c core/base/text.h

unit_tests += tests/unit/test-base
tests_unit_test_base_SOURCES = tests/unit/test-base.c tests/unit/unit.h
tests_unit_test_base_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_base_LDADD = $(UNIT_LIBS)
