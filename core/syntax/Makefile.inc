libcore_a_SOURCES += core/syntax/body.c core/syntax/body.h
libcore_a_SOURCES += core/syntax/cfg.c core/syntax/cfg.h
libcore_a_SOURCES += core/syntax/tokens.c core/syntax/tokens.h
