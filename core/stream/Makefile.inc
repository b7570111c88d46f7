
libcore_a_SOURCES += core/stream/histogram.c core/stream/histogram.h
libcore_a_SOURCES += core/stream/order.c core/stream/order.h
libcore_a_SOURCES += core/stream/records.c core/stream/records.h
libcore_a_SOURCES += core/stream/returns.c core/stream/returns.h
libcore_a_SOURCES += core/stream/selector.c core/stream/selector.h
libcore_a_SOURCES += core/stream/where.c core/stream/where.h
libcore_a_SOURCES += core/stream/where-parse.c
libcore_a_SOURCES += core/stream/where-push.c
libcore_a_SOURCES += core/stream/where-tree.h

unit_tests += tests/unit/test-order
tests_unit_test_order_SOURCES = tests/unit/test-order.c
tests_unit_test_order_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_order_LDADD = $(UNIT_LIBS)

unit_tests += tests/unit/test-where
tests_unit_test_where_SOURCES = tests/unit/test-where.c tests/unit/sample-event.h
tests_unit_test_where_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_where_LDADD = $(UNIT_LIBS)
libcore_a_SOURCES += core/stream/assembler.c core/stream/assembler.h
libcore_a_SOURCES += core/stream/calls.c core/stream/calls.h
libcore_a_SOURCES += core/stream/finish.c core/stream/finish.h
libcore_a_SOURCES += core/stream/labels.c
libcore_a_SOURCES += core/stream/why.c core/stream/why.h
libcore_a_SOURCES += core/stream/why/blame.c core/stream/why/blame.h
libcore_a_SOURCES += core/stream/why/outline.c core/stream/why/outline.h
libcore_a_SOURCES += core/stream/why/chart.c core/stream/why/chart.h
libcore_a_SOURCES += core/stream/why/drawing.c core/stream/why/drawing.h
libcore_a_SOURCES += core/stream/why/marks.c core/stream/why/marks.h
libcore_a_SOURCES += core/stream/why/meaning.c core/stream/why/meaning.h
libcore_a_SOURCES += core/stream/why/routes.c core/stream/why/routes.h
libcore_a_SOURCES += core/stream/why/tokens.c core/stream/why/tokens.h
libcore_a_SOURCES += core/stream/why/verdict.c core/stream/why/verdict.h
libcore_a_SOURCES += core/stream/why/threads.c core/stream/why/threads.h
libcore_a_SOURCES += core/stream/why/trails.c core/stream/why/trails.h
