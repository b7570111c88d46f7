if !AGENT_ONLY
libcore_a_SOURCES += core/host/config-file.c core/host/config-file.h
endif
libcore_a_SOURCES += core/host/config.c core/host/config.h
libcore_a_SOURCES += core/host/format.c core/host/format.h
libcore_a_SOURCES += core/host/instance.c core/host/instance.h
libcore_a_SOURCES += core/host/loader.c core/host/loader.h
libcore_a_SOURCES += core/host/registry.c core/host/registry.h
libcore_a_SOURCES += core/host/trust.c core/host/trust.h

unit_tests += tests/unit/test-format
tests_unit_test_format_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_format_LDADD = $(UNIT_LIBS)

unit_tests += tests/unit/test-config
tests_unit_test_config_SOURCES = tests/unit/test-config.c
tests_unit_test_config_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_config_LDADD = $(UNIT_LIBS)
