# libFuzzer targets. They link only in the build that scripts/fuzz makes.
FUZZ_LINK = -fsanitize=fuzzer
EXTRA_PROGRAMS = $(fuzz_targets)
CLEANFILES += $(fuzz_targets)
fuzz_targets =

fuzz_targets += tests/fuzz/fuzz-recording
tests_fuzz_fuzz_recording_SOURCES = tests/fuzz/fuzz-recording.c tests/unit/replayed.c $(replay_sources)
tests_fuzz_fuzz_recording_CPPFLAGS = $(UNIT_CPPFLAGS) $(ZSTD_CFLAGS)
tests_fuzz_fuzz_recording_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_recording_LDADD = libcommon.a $(TRACEEVENT_LIBS) $(ZSTD_LIBS)
EXTRA_DIST += tests/fuzz/seeds

fuzz_targets += tests/fuzz/fuzz-kmod-program
tests_fuzz_fuzz_kmod_program_SOURCES = tests/fuzz/fuzz-kmod-program.c
tests_fuzz_fuzz_kmod_program_SOURCES += plugins/backend-kmod/module/check.c plugins/backend-kmod/module/interpret.c
tests_fuzz_fuzz_kmod_program_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_fuzz_fuzz_kmod_program_LDFLAGS = $(FUZZ_LINK)
fuzz_targets += tests/fuzz/fuzz-where
tests_fuzz_fuzz_where_SOURCES = tests/fuzz/fuzz-where.c tests/unit/sample-event.h
tests_fuzz_fuzz_where_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_fuzz_fuzz_where_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_where_LDADD = $(CORE_LIBS)

fuzz_targets += tests/fuzz/fuzz-texts
tests_fuzz_fuzz_texts_SOURCES = tests/fuzz/fuzz-texts.c plugins/common/field-printer.c \
	plugins/common/print-format.c plugins/common/print-format-parse.c
tests_fuzz_fuzz_texts_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_fuzz_fuzz_texts_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_texts_LDADD = $(CORE_LIBS)

fuzz_targets += tests/fuzz/fuzz-spec
tests_fuzz_fuzz_spec_SOURCES = tests/fuzz/fuzz-spec.c
tests_fuzz_fuzz_spec_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_fuzz_fuzz_spec_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_spec_LDADD = $(CORE_LIBS)

fuzz_targets += tests/fuzz/fuzz-agent
tests_fuzz_fuzz_agent_SOURCES = tests/fuzz/fuzz-agent.c
tests_fuzz_fuzz_agent_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_fuzz_fuzz_agent_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_agent_LDADD = $(CORE_LIBS)

fuzz_targets += tests/fuzz/fuzz-index
tests_fuzz_fuzz_index_SOURCES = tests/fuzz/fuzz-index.c
tests_fuzz_fuzz_index_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_fuzz_fuzz_index_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_index_LDADD = $(CORE_LIBS)
fuzz_targets += tests/fuzz/fuzz-unwind
tests_fuzz_fuzz_unwind_SOURCES = tests/fuzz/fuzz-unwind.c $(plugins_arch_arm_so_SOURCES)
tests_fuzz_fuzz_unwind_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_fuzz_fuzz_unwind_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_unwind_LDADD = $(CORE_LIBS)
