# Collects all that is missing, so that one run of configure names it all.

# SPW_MISSING(WHAT)
AC_DEFUN([SPW_MISSING], [spw_missing="$spw_missing
  - $1"])

AC_DEFUN([SPW_REPORT_MISSING], [
AS_IF([test -n "$spw_missing"], [AC_MSG_ERROR([these are missing:$spw_missing
On Debian and Ubuntu, ./quickstart build installs them.])])
])

# SPW_CHECK_LIBRARY(PREFIX, PKG-CONFIG NAME, [DEBIAN PACKAGE])
#
# Sets PREFIX_CFLAGS and PREFIX_LIBS. Without a package to name, the library is optional.
# It runs pkg-config itself: with pkg.m4, a machine without
# pkg-config could not even make the configure script that says so.
AC_DEFUN([SPW_CHECK_LIBRARY], [
AC_REQUIRE([SPW_CHECK_PKG_CONFIG])
AC_MSG_CHECKING([for $2])
AS_IF([test -n "$PKG_CONFIG" && "$PKG_CONFIG" --exists $2],
      [$1_CFLAGS=`"$PKG_CONFIG" --cflags $2`
       $1_LIBS=`"$PKG_CONFIG" --libs $2`
       AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       m4_ifval([$3], [SPW_MISSING([the $2 library (package $3)])])])
AC_SUBST([$1_CFLAGS])
AC_SUBST([$1_LIBS])
])

AC_DEFUN([SPW_CHECK_PKG_CONFIG], [
AC_ARG_VAR([PKG_CONFIG], [the pkg-config program])
AC_PATH_PROGS([PKG_CONFIG], [pkg-config pkgconf])
AS_IF([test -z "$PKG_CONFIG"], [SPW_MISSING([pkg-config])])
])

AC_DEFUN([SPW_CHECK_CXX17], [
AC_MSG_CHECKING([whether $CXX compiles C++17])
AS_IF([$CXX -std=c++17 -include string_view -fsyntax-only -x c++ /dev/null 2>&AS_MESSAGE_LOG_FD],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       SPW_MISSING([a C++17 compiler, for nvcc and the emulator's kernels (package g++)])])
])
