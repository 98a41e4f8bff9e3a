noinst_LTLIBRARIES += kernels/libkernels.la
kernels_libkernels_la_SOURCES = \
	kernels/bins.c \
	kernels/bins.h \
	kernels/gbdt.c \
	kernels/gbdt.h \
	kernels/model.c \
	kernels/pages.c \
	kernels/pages.h \
	kernels/probes.h \
	kernels/session.c \
	kernels/session.h \
	kernels/trees.h
nodist_kernels_libkernels_la_SOURCES = kernels/probes.fatbin.c kernels/trees.fatbin.c

kernels/probes.fatbin.c: kernels/probes.h
kernels/trees.fatbin.c: kernels/trees.h
CLEANFILES += $(nodist_kernels_libkernels_la_SOURCES)
EXTRA_DIST += kernels/probes.cu kernels/trees.cu
