
libcore_a_SOURCES += core/stream/histogram.c core/stream/histogram.h
libcore_a_SOURCES += core/stream/order.c core/stream/order.h
libcore_a_SOURCES += core/stream/selector.c core/stream/selector.h
libcore_a_SOURCES += core/stream/where.c core/stream/where.h
libcore_a_SOURCES += core/stream/where-parse.c
libcore_a_SOURCES += core/stream/where-push.c
libcore_a_SOURCES += core/stream/where-tree.h
