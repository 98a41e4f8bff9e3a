noinst_LTLIBRARIES += kernels/libkernels.la
kernels_libkernels_la_SOURCES = \
	kernels/bins.c \
	kernels/bins.h \
	kernels/gbdt.c \
	kernels/gbdt.h \
	kernels/model.c \
	kernels/pages.c \
	kernels/pages.h \
	kernels/session.c \
	kernels/session.h \
	kernels/trees.h
nodist_kernels_libkernels_la_SOURCES = kernels/trees.fatbin.c

kernels/trees.fatbin.c: kernels/trees.h
CLEANFILES += kernels/trees.fatbin.c
EXTRA_DIST += kernels/trees.cu
