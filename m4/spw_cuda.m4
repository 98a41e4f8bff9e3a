# SPW_CHECK_CUDA
#
# Finds nvcc 12.4 or newer. Sets NVCC, BIN2C, CUDA_MAJOR, CUDA_CPPFLAGS, CUDA_LIBDIR, and
# NVCC_GENCODE: machine code for every architecture that it supports from sm_75, and PTX for those
# that come after.
AC_DEFUN([SPW_CHECK_CUDA], [
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [more flags for nvcc])
AC_ARG_VAR([CUDA_ARCHS], [GPU architectures to build for, rising, such as "80 90"])
AC_MSG_CHECKING([for nvcc 12.4 or newer])
AS_IF([NVCC=`NVCC=$NVCC "$srcdir/scripts/find-nvcc"`], [
    AC_MSG_RESULT([$NVCC])
    CUDA_MAJOR=`"$NVCC" --version | sed -n 's/.*release \(@<:@0-9@:>@*\).*/\1/p'`
    AC_PATH_PROG([BIN2C], [bin2c], [], [`dirname "$NVCC"`$PATH_SEPARATOR$PATH])
    AS_IF([test -z "$BIN2C"], [SPW_MISSING([bin2c, which comes with nvcc])])

    AC_MSG_CHECKING([for cuda.h])
    echo '#include <cudaTypedefs.h>' >conftest.cu
    spw_header=`"$NVCC" $NVCCFLAGS -M conftest.cu 2>&AS_MESSAGE_LOG_FD | tr -s ' ' '\n' |
                grep '/cudaTypedefs.h$'`
    rm -f conftest.cu
    AS_IF([test -n "$spw_header"], [
        spw_include=`cd "${spw_header%/*}" && pwd -P`
        test "$spw_include" = /usr/include || CUDA_CPPFLAGS="-isystem $spw_include"
        AC_MSG_RESULT([$spw_include])
        for CUDA_LIBDIR in "$spw_include"/../lib64 "$spw_include"/../lib "$spw_include"/../lib/*-linux-gnu ""; do
            test -f "$CUDA_LIBDIR/libcudart.so.$CUDA_MAJOR" && break
        done
        AS_IF([test -n "$CUDA_LIBDIR"], [CUDA_LIBDIR=`cd "$CUDA_LIBDIR" && pwd`],
              [SPW_MISSING([libcudart.so.$CUDA_MAJOR, beside CUDA's headers])])
    ], [
        AC_MSG_RESULT([no])
        SPW_MISSING([CUDA's headers, or a host compiler that $NVCC accepts (see config.log)])
    ])

    AC_MSG_CHECKING([for GPU architectures])
    spw_archs=`"$NVCC" --list-gpu-code | sed -n 's/^sm_\(@<:@0-9@:>@*\)$/\1/p' | sort -nu |
               awk '$[]1 >= 75'`
    spw_archs=${CUDA_ARCHS:-$spw_archs}
    for spw_arch in $spw_archs; do
        NVCC_GENCODE="$NVCC_GENCODE -gencode arch=compute_$spw_arch,code=sm_$spw_arch"
    done
    NVCC_GENCODE="$NVCC_GENCODE -gencode arch=compute_$spw_arch,code=compute_$spw_arch"
    spw_archs=`echo $spw_archs`
    AC_MSG_RESULT([$spw_archs])
], [
    AC_MSG_RESULT([no])
    SPW_MISSING([nvcc, of CUDA toolkit 12.4 or newer (or set NVCC)])
])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBDIR])
AC_SUBST([CUDA_MAJOR])
AC_SUBST([NVCC_GENCODE])
])
