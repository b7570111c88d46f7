libcore_a_SOURCES += core/symbolize/binaries.c core/symbolize/binaries.h
libcore_a_SOURCES += core/symbolize/gaps.c core/symbolize/gaps.h
libcore_a_SOURCES += core/symbolize/pc-cache.c core/symbolize/pc-cache.h
libcore_a_SOURCES += core/symbolize/reach.c core/symbolize/reach.h
libcore_a_SOURCES += core/symbolize/recorded.c core/symbolize/recorded.h
libcore_a_SOURCES += core/symbolize/symbolizer.c core/symbolize/symbolizer.h
libcore_a_SOURCES += core/symbolize/synthesize.c core/symbolize/synthesize.h
libcore_a_SOURCES += core/symbolize/tasks.c core/symbolize/tasks.h
