libcore_a_SOURCES += core/unwind/backtrace.h
libcore_a_SOURCES += core/unwind/cfi.c core/unwind/cfi.h
libcore_a_SOURCES += core/unwind/cfi-expression.c core/unwind/cfi-expression.h
libcore_a_SOURCES += core/unwind/cursor.c core/unwind/cursor.h
libcore_a_SOURCES += core/unwind/evidence.c core/unwind/evidence.h
libcore_a_SOURCES += core/unwind/inlined-calls.c core/unwind/inlined-calls.h
libcore_a_SOURCES += core/unwind/kernel.c
libcore_a_SOURCES += core/unwind/kernel-copy.c core/unwind/kernel-copy.h
libcore_a_SOURCES += core/unwind/skipped.c core/unwind/skipped.h
libcore_a_SOURCES += core/unwind/tail-calls.c core/unwind/tail-calls.h
libcore_a_SOURCES += core/unwind/unwinder.c core/unwind/unwinder.h
libcore_a_SOURCES += core/unwind/user.c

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
