# One makefile for the whole tree. Each folder's Makefile.inc adds to the lists below.

AM_CPPFLAGS = -include config.h -I$(srcdir)/core/include
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes $(WERROR)
ARFLAGS = cr

# The core, as a library for the command and the tests.
CORE_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/core $(DW_CFLAGS) $(INIH_CFLAGS)
CORE_LIBS = libcore.a $(DW_LIBS) $(INIH_LIBS)
noinst_LIBRARIES = libcore.a
libcore_a_CPPFLAGS = $(CORE_CPPFLAGS)
libcore_a_SOURCES =

# Plugins are linked as programs with -shared: that needs no libtool, and no wrapper in the build
# tree. They see the SDK, lib and plugins/common, and nothing of the core.
plugindir = $(pkglibdir)
PLUGIN_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins
PLUGIN_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
PLUGIN_LINK = -shared -Wl,--as-needed -Wl,--exclude-libs,ALL
plugin_PROGRAMS =

UNIT_CPPFLAGS = $(CORE_CPPFLAGS) -I$(srcdir)/plugins -I$(srcdir)/tests $(CMOCKA_CFLAGS)
UNIT_LIBS = $(CORE_LIBS) $(CMOCKA_LIBS)
unit_tests =

bin_PROGRAMS =
check_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE
EXTRA_DIST += examples/backend-thread/Makefile examples/backend-thread/thread.c
EXTRA_DIST += examples/output-logfmt/Makefile examples/output-logfmt/logfmt.c

install_places = -DINSTALL_PREFIX='"$(prefix)"' -DINSTALL_BINDIR='"$(bindir)"' \
	-DINSTALL_PLUGINDIR='"$(plugindir)"' -DINSTALL_SYSCONFDIR='"$(sysconfdir)"'

# What tapline-agent needs.
include core/base/Makefile.inc
include core/host/Makefile.inc
include core/system/Makefile.inc
include core/remote/Makefile.inc
include core/agent/Makefile.inc

include plugins/common/Makefile.inc
include plugins/common/tracefs/Makefile.inc
include lib/Makefile.inc
include plugins/arch-arm/Makefile.inc
include plugins/arch-x86/Makefile.inc
include plugins/backend-bpf/Makefile.inc
include plugins/backend-kmod/Makefile.inc
include plugins/backend-tracefs/Makefile.inc

if !AGENT_ONLY
pkginclude_HEADERS = \
	core/include/tapline/arch.h \
	core/include/tapline/backend.h \
	core/include/tapline/cursor.h \
	core/include/tapline/error.h \
	core/include/tapline/event.h \
	core/include/tapline/expression.h \
	core/include/tapline/output.h \
	core/include/tapline/plugin.h \
	core/include/tapline/record.h \
	core/include/tapline/site.h \
	core/include/tapline/utf8.h

include core/spec/Makefile.inc
include core/object/Makefile.inc
include core/debug/Makefile.inc
include core/syntax/Makefile.inc
include core/plan/Makefile.inc
include core/symbolize/Makefile.inc
include core/unwind/Makefile.inc
include core/stream/Makefile.inc
include core/filter/Makefile.inc
include core/analysis/Makefile.inc
include core/run/Makefile.inc
include core/cli/Makefile.inc

include plugins/backend-replay/Makefile.inc
include plugins/output-chrome/Makefile.inc
include plugins/output-csv/Makefile.inc
include plugins/output-flamegraph/Makefile.inc
include plugins/output-folded/Makefile.inc
include plugins/output-json/Makefile.inc
include plugins/output-perfdata/Makefile.inc
include plugins/output-text/Makefile.inc
include plugins/output-tree/Makefile.inc

include bench/Makefile.inc
include conf/Makefile.inc
include packaging/Makefile.inc
include tests/Makefile.inc
include tests/cli/Makefile.inc
include tests/fuzz/Makefile.inc

if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
endif
endif !AGENT_ONLY
