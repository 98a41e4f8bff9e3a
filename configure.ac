AC_PREREQ([2.69])
AC_INIT([Spillway], [0.1.0], [], [spillway])
AC_CONFIG_SRCDIR([lib/include/spillway.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AM_PROG_AS
LT_INIT([disable-static pic-only])

AS_CASE([$host], [x86_64-*-linux* | aarch64-*-linux*], [],
        [AC_MSG_ERROR([Spillway needs Linux on x86-64 or aarch64])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AM_CONDITIONAL([WERROR], [test "x$enable_werror" = xyes])

SPW_CHECK_CXX17
SPW_CHECK_CUDA
SPW_CHECK_JEMALLOC
SPW_CHECK_LIBRARY([ZLIB], [zlib], [zlib1g-dev])
SPW_CHECK_LIBRARY([ZSTD], [libzstd], [libzstd-dev])
SPW_CHECK_LIBRARY([JANSSON], [jansson], [libjansson-dev])
SPW_CHECK_LIBRARY([CHECK], [check], [check])
SPW_REPORT_MISSING

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
