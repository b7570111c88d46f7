libcore_a_SOURCES += core/analysis/analysis.h
libcore_a_SOURCES += core/analysis/counting.c core/analysis/counting.h
libcore_a_SOURCES += core/analysis/known-stacks.c core/analysis/known-stacks.h

libcore_a_SOURCES += core/analysis/calls/calls.h
libcore_a_SOURCES += core/analysis/calls/functions.c core/analysis/calls/functions.h
libcore_a_SOURCES += core/analysis/calls/instructions.c
libcore_a_SOURCES += core/analysis/calls/open-calls.c core/analysis/calls/open-calls.h
libcore_a_SOURCES += core/analysis/calls/probes.c
libcore_a_SOURCES += core/analysis/calls/results.c
libcore_a_SOURCES += core/analysis/calls/tracker.c core/analysis/calls/tracker.h
libcore_a_SOURCES += core/analysis/calls/tree.c core/analysis/calls/tree.h

libcore_a_SOURCES += core/analysis/graph/descent.c core/analysis/graph/descent.h
libcore_a_SOURCES += core/analysis/graph/graph.c core/analysis/graph/graph.h
libcore_a_SOURCES += core/analysis/graph/syscall.c core/analysis/graph/syscall.h

libcore_a_SOURCES += core/analysis/origin/activations.c core/analysis/origin/activations.h
libcore_a_SOURCES += core/analysis/origin/answer.c core/analysis/origin/answer.h
libcore_a_SOURCES += core/analysis/origin/branches.c core/analysis/origin/branches.h
libcore_a_SOURCES += core/analysis/origin/breakpoints.c core/analysis/origin/breakpoints.h
libcore_a_SOURCES += core/analysis/origin/causes.c core/analysis/origin/causes.h
libcore_a_SOURCES += core/analysis/origin/facts.c core/analysis/origin/facts.h
libcore_a_SOURCES += core/analysis/origin/failures.c core/analysis/origin/failures.h
libcore_a_SOURCES += core/analysis/origin/findings.c core/analysis/origin/findings.h
libcore_a_SOURCES += core/analysis/origin/origin.c core/analysis/origin/origin.h
libcore_a_SOURCES += core/analysis/origin/paths.c core/analysis/origin/paths.h
libcore_a_SOURCES += core/analysis/origin/places.c core/analysis/origin/places.h
libcore_a_SOURCES += core/analysis/origin/recorder.c core/analysis/origin/recorder.h
libcore_a_SOURCES += core/analysis/origin/routines.c core/analysis/origin/routines.h
libcore_a_SOURCES += core/analysis/origin/syscalls.c core/analysis/origin/syscalls.h
libcore_a_SOURCES += core/analysis/origin/watch.c core/analysis/origin/watch.h
libcore_a_SOURCES += core/analysis/origin/frames.c

# The system calls of the machine that the compiler builds for.
BUILT_SOURCES += syscall-names.h
CLEANFILES += syscall-names.h
syscall-names.h:
	$(AM_V_GEN)echo '#include <sys/syscall.h>' | $(CC) $(CPPFLAGS) $(CFLAGS) -E -dM -x c - | \
	  sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/SYSCALL(\1)/p' | LC_ALL=C sort >$@.tmp && mv $@.tmp $@

libcore_a_SOURCES += core/analysis/table/distribution.c core/analysis/table/distribution.h
libcore_a_SOURCES += core/analysis/table/histograms.c
libcore_a_SOURCES += core/analysis/table/keys.c core/analysis/table/keys.h
libcore_a_SOURCES += core/analysis/table/table.c core/analysis/table/table.h

libcore_a_SOURCES += core/analysis/why/blame.c core/analysis/why/blame.h
libcore_a_SOURCES += core/analysis/why/drawing.c core/analysis/why/drawing.h
libcore_a_SOURCES += core/analysis/why/marks.c core/analysis/why/marks.h
libcore_a_SOURCES += core/analysis/why/meaning.c core/analysis/why/meaning.h
libcore_a_SOURCES += core/analysis/why/outline.c core/analysis/why/outline.h
libcore_a_SOURCES += core/analysis/why/routes.c core/analysis/why/routes.h
libcore_a_SOURCES += core/analysis/why/threads.c core/analysis/why/threads.h
libcore_a_SOURCES += core/analysis/why/trails.c core/analysis/why/trails.h
libcore_a_SOURCES += core/analysis/why/verdict.c core/analysis/why/verdict.h
libcore_a_SOURCES += core/analysis/why/why.c core/analysis/why/why.h
