libcore_a_SOURCES += core/analysis/analysis.h
libcore_a_SOURCES += core/analysis/counting.c core/analysis/counting.h

libcore_a_SOURCES += core/analysis/calls/calls.h
libcore_a_SOURCES += core/analysis/calls/functions.c core/analysis/calls/functions.h
libcore_a_SOURCES += core/analysis/calls/instructions.c
libcore_a_SOURCES += core/analysis/calls/probes.c
libcore_a_SOURCES += core/analysis/calls/results.c
libcore_a_SOURCES += core/analysis/calls/tracker.c core/analysis/calls/tracker.h

libcore_a_SOURCES += core/analysis/graph/descent.c core/analysis/graph/descent.h
libcore_a_SOURCES += core/analysis/graph/graph.c core/analysis/graph/graph.h
libcore_a_SOURCES += core/analysis/graph/syscall.c core/analysis/graph/syscall.h

libcore_a_SOURCES += core/analysis/table/distribution.c core/analysis/table/distribution.h
libcore_a_SOURCES += core/analysis/table/histograms.c
libcore_a_SOURCES += core/analysis/table/keys.c core/analysis/table/keys.h
libcore_a_SOURCES += core/analysis/table/table.c core/analysis/table/table.h

libcore_a_SOURCES += core/analysis/why/blame.c core/analysis/why/blame.h
libcore_a_SOURCES += core/analysis/why/cfg.c core/analysis/why/cfg.h
libcore_a_SOURCES += core/analysis/why/drawing.c core/analysis/why/drawing.h
libcore_a_SOURCES += core/analysis/why/marks.c core/analysis/why/marks.h
libcore_a_SOURCES += core/analysis/why/meaning.c core/analysis/why/meaning.h
libcore_a_SOURCES += core/analysis/why/outline.c core/analysis/why/outline.h
libcore_a_SOURCES += core/analysis/why/routes.c core/analysis/why/routes.h
libcore_a_SOURCES += core/analysis/why/threads.c core/analysis/why/threads.h
libcore_a_SOURCES += core/analysis/why/tokens.c core/analysis/why/tokens.h
libcore_a_SOURCES += core/analysis/why/trails.c core/analysis/why/trails.h
libcore_a_SOURCES += core/analysis/why/verdict.c core/analysis/why/verdict.h
libcore_a_SOURCES += core/analysis/why/why.c core/analysis/why/why.h
