libcore_a_SOURCES += core/debug/btf.h
if HAVE_BPF
libcore_a_SOURCES += core/debug/btf.c core/debug/btf-private.h core/debug/btf-type.c
else
libcore_a_SOURCES += core/debug/btf-absent.c
endif
libcore_a_SOURCES += core/debug/call-sites.c core/debug/call-sites.h
libcore_a_SOURCES += core/debug/debug.h
libcore_a_SOURCES += core/debug/die.c core/debug/die.h
libcore_a_SOURCES += core/debug/function.c core/debug/function.h
libcore_a_SOURCES += core/debug/index-build.c
libcore_a_SOURCES += core/debug/index-format.h
libcore_a_SOURCES += core/debug/index.c core/debug/index.h
libcore_a_SOURCES += core/debug/rows.c
libcore_a_SOURCES += core/debug/scan-files.c
libcore_a_SOURCES += core/debug/scan.c core/debug/scan.h
libcore_a_SOURCES += core/debug/unit.c core/debug/unit.h
libcore_a_SOURCES += core/debug/containers.c core/debug/containers.h
libcore_a_SOURCES += core/debug/constants.c core/debug/constants.h
libcore_a_SOURCES += core/debug/convention.c core/debug/convention.h
libcore_a_SOURCES += core/debug/evaluate.c
libcore_a_SOURCES += core/debug/global.c core/debug/global.h
libcore_a_SOURCES += core/debug/go.c core/debug/go.h
libcore_a_SOURCES += core/debug/rust.c core/debug/rust.h
libcore_a_SOURCES += core/debug/long-number.c core/debug/long-number.h
libcore_a_SOURCES += core/debug/per-cpu.c core/debug/per-cpu.h
libcore_a_SOURCES += core/debug/position.c core/debug/position.h
libcore_a_SOURCES += core/debug/storage.c core/debug/storage.h
libcore_a_SOURCES += core/debug/term.c core/debug/term.h
libcore_a_SOURCES += core/debug/type-dwarf.c core/debug/type-dwarf.h
libcore_a_SOURCES += core/debug/type.c core/debug/type.h
libcore_a_SOURCES += core/debug/variable.c core/debug/variable.h
libcore_a_SOURCES += core/debug/source.c core/debug/source.h
libcore_a_SOURCES += core/debug/unit-headers.c core/debug/unit-headers.h
libcore_a_SOURCES += core/debug/index-read.c
libcore_a_SOURCES += core/debug/code.c core/debug/code.h
libcore_a_SOURCES += core/debug/floats.c core/debug/floats.h
libcore_a_SOURCES += core/debug/thread-local.c core/debug/thread-local.h
