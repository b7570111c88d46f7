# Compiled into both the core and the plugins. Nothing here ends the process for want of memory.
lib_sources = lib/array.h lib/time-heap.h
lib_sources += lib/arena.c lib/arena.h
lib_sources += lib/c-expression.c lib/c-expression.h
lib_sources += lib/constants.c lib/constants.h
lib_sources += lib/event-format.c lib/event-format.h
lib_sources += lib/proc.c lib/proc.h
lib_sources += lib/sorter.c lib/sorter.h
libcore_a_SOURCES += $(lib_sources)
libcommon_a_SOURCES += $(lib_sources)
