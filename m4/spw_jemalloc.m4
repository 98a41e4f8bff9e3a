# SPW_CHECK_JEMALLOC
#
# Sets JEMALLOC_DIR, the place of the private jemalloc. If it is not there yet, make builds it.
AC_DEFUN([SPW_CHECK_JEMALLOC], [
AC_ARG_VAR([JEMALLOC_TARBALL], [jemalloc-5.3.0.tar.bz2, so that make need not download it])
AC_ARG_WITH([jemalloc],
    [AS_HELP_STRING([--with-jemalloc=DIR], [where scripts/build-jemalloc has put, or may put, it])],
    [JEMALLOC_DIR=$withval],
    [AS_IF([test -f "$srcdir/build/jemalloc/lib/libjemalloc_pic.a"],
           [JEMALLOC_DIR=$srcdir/build/jemalloc], [JEMALLOC_DIR=jemalloc])])
AC_MSG_CHECKING([for the private jemalloc])
AS_IF([test -f "$JEMALLOC_DIR/lib/libjemalloc_pic.a"], [AC_MSG_RESULT([$JEMALLOC_DIR])], [
    AC_MSG_RESULT([to be built in $JEMALLOC_DIR])
    command -v bzip2 >/dev/null || SPW_MISSING([bzip2, to unpack jemalloc])
    AS_IF([test -n "$JEMALLOC_TARBALL" || command -v apt-get >/dev/null ||
           command -v curl >/dev/null], [],
          [SPW_MISSING([jemalloc's source: install curl, or set JEMALLOC_TARBALL])])
])
AC_SUBST([JEMALLOC_DIR])
])
