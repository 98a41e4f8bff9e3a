noinst_LTLIBRARIES += kernels/libkernels.la
kernels_libkernels_la_SOURCES = \
	kernels/apply.c \
	kernels/bagging.h \
	kernels/bins.c \
	kernels/bins.h \
	kernels/device.h \
	kernels/forest.c \
	kernels/forest.h \
	kernels/gbdt.c \
	kernels/gbdt.h \
	kernels/gnn/gnn.c \
	kernels/gnn/gnn.h \
	kernels/gnn/graph.c \
	kernels/gnn/graph.h \
	kernels/gnn/network.c \
	kernels/gnn/network.h \
	kernels/gnn/sage.h \
	kernels/gnn/sampler.c \
	kernels/gnn/sampler.h \
	kernels/gnn/store.c \
	kernels/gnn/store.h \
	kernels/gnn/team.c \
	kernels/gnn/team.h \
	kernels/model.c \
	kernels/model.h \
	kernels/pages.c \
	kernels/pages.h \
	kernels/patterns.h \
	kernels/probes.h \
	kernels/random.h \
	kernels/rows.h \
	kernels/sapling.c \
	kernels/sapling.h \
	kernels/session.c \
	kernels/session.h \
	kernels/trees.h

KERNEL_SOURCES = \
	kernels/bagging.cu \
	kernels/clear.cu \
	kernels/gnn/sage.cu \
	kernels/patterns.cu \
	kernels/probes.cu \
	kernels/trees.cu
nodist_kernels_libkernels_la_SOURCES = $(KERNEL_SOURCES:.cu=.fatbin.c)

$(nodist_kernels_libkernels_la_SOURCES): kernels/bagging.h kernels/device.h kernels/gnn/sage.h \
	kernels/probes.h kernels/random.h kernels/rows.h kernels/trees.h
CLEANFILES += $(nodist_kernels_libkernels_la_SOURCES)
EXTRA_DIST += $(KERNEL_SOURCES)

# What each kernel needs of a GPU. Any build warns of one that spills registers.
kernel-report:
	@for file in $(KERNEL_SOURCES); do \
		$(NVCC) $(AM_NVCCFLAGS) $(NVCCFLAGS) --threads 0 --resource-usage \
			--fatbin -o /dev/null $(srcdir)/$$file || exit; \
	done
.PHONY: kernel-report
