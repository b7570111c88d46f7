libcore_a_SOURCES += core/host/format.c core/host/format.h
