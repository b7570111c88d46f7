AC_PREREQ([2.69])
AC_INIT([tapline], [1.0.0])
AC_CONFIG_SRCDIR([core/include/tapline/plugin.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl Autoconf runs "rm -f core" after its checks, and would complain each time of our folder core/.
rm () {
  for tapline_word; do
    shift
    test "x$tapline_word" = xcore || set -- "$[]@" "$tapline_word"
  done
  command rm "$[]@"
}

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

dnl TAPLINE_REQUIRE(PREFIX, MODULES, DEBIAN-PACKAGE)
AC_DEFUN([TAPLINE_REQUIRE],
  [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing: install $3])])])

dnl TAPLINE_OPTIONAL(PREFIX, MODULES, DEBIAN-PACKAGE, WHAT-IT-ADDS)
dnl Defines HAVE_PREFIX, for C and for make.
AC_DEFUN([TAPLINE_OPTIONAL],
  [PKG_CHECK_MODULES([$1], [$2],
     [have_$1=yes; AC_DEFINE([HAVE_$1], [1], [Whether $2 is there.])],
     [AC_MSG_WARN([building without $4: install $3])])
   AM_CONDITIONAL([HAVE_$1], [test "x$have_$1" = xyes])])

AC_ARG_ENABLE([agent-only],
  [AS_HELP_STRING([--enable-agent-only], [build only tapline-agent and its plugins, which need no libdw or inih])])
AM_CONDITIONAL([AGENT_ONLY], [test "x$enable_agent_only" = xyes])
AS_IF([test "x$enable_agent_only" != xyes],
  [TAPLINE_REQUIRE([DW], [libdw libelf], [libdw-dev])
   TAPLINE_REQUIRE([INIH], [inih], [libinih-dev])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_CHECK_FUNCS([closefrom])
AH_BOTTOM([#ifndef HAVE_CLOSEFROM
void closefrom(int lowest);
#endif])

TAPLINE_OPTIONAL([TRACEEVENT], [libtraceevent], [libtraceevent-dev], [static tracepoints])
PKG_CHECK_EXISTS([libtraceevent < 1.3],
  [AC_DEFINE([tep_set_loglevel(level)], [((void)0)], [libtraceevent has log levels only from 1.3 on.])])
TAPLINE_OPTIONAL([ZSTD], [libzstd], [libzstd-dev], [compressed recordings])
TAPLINE_OPTIONAL([BPF], [libbpf], [libbpf-dev], [BTF and the bpf backend])
TAPLINE_OPTIONAL([CMOCKA], [cmocka], [libcmocka-dev], [unit tests])

AC_ARG_VAR([PYTEST], [pytest, for the command-line tests])
AC_PATH_PROGS([PYTEST], [pytest-3 pytest])
AS_IF([test -n "$PYTEST" && "$PYTEST" --version --version 2>&1 | grep -q xdist], [PYTEST_PARALLEL='-n auto'])
AC_SUBST([PYTEST_PARALLEL])
AM_CONDITIONAL([RUN_PYTEST], [test -n "$PYTEST" && test "x$cross_compiling" != xyes])

AC_ARG_WITH([kernel],
  [AS_HELP_STRING([--with-kernel=DIR],
     [also build tapline.ko, for the kernel whose headers or build tree are in DIR (without DIR: the running one)])],
  [], [with_kernel=no])
AC_ARG_VAR([KERNEL_MAKE_FLAGS], [arguments for the kernel's make, such as ARCH=arm or LLVM=1])
AS_IF([test "x$with_kernel" = xyes], [with_kernel=/lib/modules/`uname -r`/build])
AS_IF([test "x$with_kernel" != xno],
  [AS_IF([test -f "$with_kernel/include/config/auto.conf"], [],
     [AC_MSG_ERROR([$with_kernel holds no configured kernel: install linux-headers-RELEASE, or leave out --with-kernel])])
   AS_IF([grep -q '^CONFIG_KPROBES=y' "$with_kernel/include/config/auto.conf"], [],
     [AC_MSG_ERROR([the kernel in $with_kernel lacks CONFIG_KPROBES, which the module needs])])
   KERNEL_DIR=`cd "$with_kernel" && pwd`
   AS_IF([test "x$cross_compiling" = xyes], [KERNEL_MAKE_FLAGS="CROSS_COMPILE=$host_alias- $KERNEL_MAKE_FLAGS"])])
AC_SUBST([KERNEL_DIR])
AM_CONDITIONAL([WITH_KERNEL], [test "x$with_kernel" != xno])

AC_CONFIG_FILES([plugins/backend-kmod/dkms.conf])
AC_CONFIG_FILES([Makefile packaging/tapline.pc])
AC_OUTPUT
