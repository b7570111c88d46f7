plugin_PROGRAMS += plugins/backend-kmod.so
plugins_backend_kmod_so_SOURCES =
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/compile.c
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/compile.h
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/device.c
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/device.h
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/load.c
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/load.h
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/module/check.c
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/plugin.c
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/reader.c
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/reader.h
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/sample.c
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/sample.h
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/side.c
plugins_backend_kmod_so_SOURCES += plugins/backend-kmod/side.h
plugins_backend_kmod_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_backend_kmod_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_backend_kmod_so_LDFLAGS = $(PLUGIN_LINK)
plugins_backend_kmod_so_LDADD = libtracefs-engine.a libcommon.a

# The module's source is installed where DKMS looks, if the prefix is /usr.
if AGENT_ONLY
module_sourcedir =
else
module_sourcedir = $(prefix)/src/$(PACKAGE)-$(VERSION)
endif
dist_module_source_DATA =
dist_module_source_DATA += plugins/backend-kmod/module/Kbuild
dist_module_source_DATA += plugins/backend-kmod/module/abi.h
dist_module_source_DATA += plugins/backend-kmod/module/check.c
dist_module_source_DATA += plugins/backend-kmod/module/device.c
dist_module_source_DATA += plugins/backend-kmod/module/hit.c
dist_module_source_DATA += plugins/backend-kmod/module/interpret.c
dist_module_source_DATA += plugins/backend-kmod/module/memory.c
dist_module_source_DATA += plugins/backend-kmod/module/modules.c
dist_module_source_DATA += plugins/backend-kmod/module/program.h
dist_module_source_DATA += plugins/backend-kmod/module/ring.c
dist_module_source_DATA += plugins/backend-kmod/module/scope.c
dist_module_source_DATA += plugins/backend-kmod/module/site.c
dist_module_source_DATA += plugins/backend-kmod/module/stack.c
dist_module_source_DATA += plugins/backend-kmod/module/thread.c
dist_module_source_DATA += plugins/backend-kmod/module/trace.h
dist_module_source_DATA += plugins/backend-kmod/module/unwind.c
dist_module_source_DATA += plugins/backend-kmod/module/uprobe.c
module_source_DATA = plugins/backend-kmod/dkms.conf

if WITH_KERNEL
plugin_DATA = plugins/tapline.ko
endif
CLEANFILES += plugins/tapline.ko

# Kbuild writes beside the source, so it gets a copy. MAKEFLAGS would force our CC and CFLAGS on it.
plugins/tapline.ko: $(dist_module_source_DATA)
	$(AM_V_GEN)rm -rf $@.build && $(MKDIR_P) $@.build && \
	for file in $(dist_module_source_DATA); do cp $(srcdir)/$$file $@.build || exit; done && \
	MAKEFLAGS= $(MAKE) -s -C '$(KERNEL_DIR)' M='$(abs_builddir)/$@.build' $(KERNEL_MAKE_FLAGS) modules && \
	mv $@.build/tapline.ko $@ && rm -rf $@.build

unit_tests += tests/unit/test-kmod-program
tests_unit_test_kmod_program_SOURCES = tests/unit/test-kmod-program.c
tests_unit_test_kmod_program_SOURCES += plugins/backend-kmod/compile.c
tests_unit_test_kmod_program_SOURCES += plugins/backend-kmod/module/check.c
tests_unit_test_kmod_program_SOURCES += plugins/backend-kmod/module/interpret.c
tests_unit_test_kmod_program_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_kmod_program_LDADD = $(CMOCKA_LIBS)

unit_tests += tests/unit/test-kmod-reader
tests_unit_test_kmod_reader_SOURCES = tests/unit/test-kmod-reader.c
tests_unit_test_kmod_reader_SOURCES += plugins/backend-kmod/device.c
tests_unit_test_kmod_reader_SOURCES += plugins/backend-kmod/load.c
tests_unit_test_kmod_reader_SOURCES += plugins/backend-kmod/reader.c
tests_unit_test_kmod_reader_SOURCES += plugins/backend-kmod/sample.c
tests_unit_test_kmod_reader_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_test_kmod_reader_LDADD = $(CMOCKA_LIBS)

EXTRA_DIST += tests/conformance
