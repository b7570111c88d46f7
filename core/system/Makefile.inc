libcore_a_SOURCES += core/system/command.c
libcore_a_SOURCES += core/system/consumers.c core/system/consumers.h
libcore_a_SOURCES += core/system/local.c core/system/local.h
libcore_a_SOURCES += core/system/mapped.c core/system/mapped.h
libcore_a_SOURCES += core/system/processes.c
libcore_a_SOURCES += core/system/programs.c
libcore_a_SOURCES += core/system/system.h
