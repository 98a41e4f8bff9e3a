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
