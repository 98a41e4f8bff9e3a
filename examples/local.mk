noinst_PROGRAMS += examples/lease
examples_lease_SOURCES = examples/lease.c
nodist_examples_lease_SOURCES = examples/scale.fatbin.c
examples_lease_LDFLAGS = -no-install $(LINK_DRIVER)
examples_lease_LDADD = libspillway.la
examples_lease_DEPENDENCIES = libspillway.la emulator/libcuda.la
CLEANFILES += examples/scale.fatbin.c
EXTRA_DIST += examples/scale.cu

noinst_LTLIBRARIES += examples/scale.la
examples_scale_la_SOURCES = examples/scale_host.cc
examples_scale_la_LDFLAGS = $(KERNEL_LIBRARY)

# Built as any CUDA program is, with NVIDIA's shared runtime.
noinst_SCRIPTS = examples/plain
CLEANFILES += examples/plain
EXTRA_DIST += examples/plain.cu
examples/plain: examples/plain.cu
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(AM_NVCCFLAGS) $(NVCCFLAGS) -O2 --threads 0 -c -o $@.o $< && \
	$(CXX) $(LDFLAGS) -pthread -o $@ $@.o $(LINK_CUDART) && rm $@.o

noinst_LTLIBRARIES += examples/plain.la
examples_plain_la_SOURCES = examples/plain_host.cc
examples_plain_la_LDFLAGS = $(KERNEL_LIBRARY)

noinst_LTLIBRARIES += examples/mru.la
examples_mru_la_SOURCES = examples/mru.c
examples_mru_la_LDFLAGS = $(KERNEL_LIBRARY)
EXTRA_DIST += examples/gbdt.trace.gz
