
libcore_a_SOURCES += core/stream/order.c core/stream/order.h
libcore_a_SOURCES += core/stream/returns.c core/stream/returns.h

unit_tests += tests/unit/test-order
tests_unit_test_order_SOURCES = tests/unit/test-order.c
tests_unit_test_order_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_order_LDADD = $(UNIT_LIBS)

libcore_a_SOURCES += core/stream/events.c core/stream/events.h
libcore_a_SOURCES += core/stream/calls.c core/stream/calls.h
libcore_a_SOURCES += core/stream/finish.c core/stream/finish.h
libcore_a_SOURCES += core/stream/labels.c
