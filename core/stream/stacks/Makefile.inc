libcore_a_SOURCES += core/stream/stacks.c core/stream/stacks.h
libcore_a_SOURCES += core/stream/stacks/backtrace.h
libcore_a_SOURCES += core/stream/stacks/binaries.c
libcore_a_SOURCES += core/stream/stacks/binaries.h
libcore_a_SOURCES += core/stream/stacks/callers.c
libcore_a_SOURCES += core/stream/stacks/callers.h
libcore_a_SOURCES += core/stream/stacks/expression.c
libcore_a_SOURCES += core/stream/stacks/expression.h
libcore_a_SOURCES += core/stream/stacks/inlined-calls.c
libcore_a_SOURCES += core/stream/stacks/inlined-calls.h
libcore_a_SOURCES += core/stream/stacks/kernel-copy.c
libcore_a_SOURCES += core/stream/stacks/kernel-copy.h
libcore_a_SOURCES += core/stream/stacks/kernel.c
libcore_a_SOURCES += core/stream/stacks/reach.c
libcore_a_SOURCES += core/stream/stacks/reach.h
libcore_a_SOURCES += core/stream/stacks/rules.c
libcore_a_SOURCES += core/stream/stacks/rules.h
libcore_a_SOURCES += core/stream/stacks/landmarks.c
libcore_a_SOURCES += core/stream/stacks/landmarks.h
libcore_a_SOURCES += core/stream/stacks/skipped.c
libcore_a_SOURCES += core/stream/stacks/skipped.h
libcore_a_SOURCES += core/stream/stacks/survey.c
libcore_a_SOURCES += core/stream/stacks/survey.h
libcore_a_SOURCES += core/stream/stacks/tail-calls.c
libcore_a_SOURCES += core/stream/stacks/tail-calls.h
libcore_a_SOURCES += core/stream/stacks/tasks.c
libcore_a_SOURCES += core/stream/stacks/tasks.h
libcore_a_SOURCES += core/stream/stacks/user.c
libcore_a_SOURCES += core/stream/stacks/view.c
libcore_a_SOURCES += core/stream/stacks/view.h

unit_tests += tests/unit/test-arch
tests_unit_test_arch_SOURCES = tests/unit/test-arch.c tests/unit/arches.h
tests_unit_test_arch_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_arch_LDADD = $(UNIT_LIBS)

unit_tests += tests/unit/test-walkers
tests_unit_test_walkers_SOURCES = tests/unit/test-walkers.c tests/unit/arches.h tests/unit/made-up-memory.h
tests_unit_test_walkers_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_walkers_LDADD = $(UNIT_LIBS)

unit_tests += tests/unit/test-stacks
tests_unit_test_stacks_SOURCES = tests/unit/test-stacks.c tests/unit/arches.h
tests_unit_test_stacks_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_stacks_LDADD = $(UNIT_LIBS)

EXTRA_DIST += examples/arch-riscv64/Makefile examples/arch-riscv64/riscv64.c
