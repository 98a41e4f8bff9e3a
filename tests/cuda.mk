TEST_LIBS = tests/libsupport.la tools/libdata.la kernels/libobjects.la $(RUNTIME_LIBS) $(CHECK_LIBS)

# With the emulator linked, the runtime's dlopen of libcuda.so.1 finds it already loaded.
GPU_TEST_LIBS = tests/libgpu.la $(TEST_LIBS) emulator/libcuda.la

check_LTLIBRARIES += tests/libgpu.la tests/kernels.la
tests_libgpu_la_CPPFLAGS = $(TEST_CPPFLAGS)
tests_libgpu_la_SOURCES = \
	tests/support/gpu.c tests/support/gpu.h \
	tests/support/leases.c tests/support/leases.h
nodist_tests_libgpu_la_SOURCES = tests/support/kernels.fatbin.c
CLEANFILES += tests/support/kernels.fatbin.c
EXTRA_DIST += tests/support/kernels.cu

tests_kernels_la_SOURCES = tests/support/host_kernels.cc
tests_kernels_la_LDFLAGS = $(KERNEL_LIBRARY)

check_PROGRAMS += tests/driver-client
tests_driver_client_SOURCES = tests/support/driver_client.c
tests_driver_client_LDFLAGS = $(LINK_DRIVER)
tests_driver_client_DEPENDENCIES = emulator/libcuda.la

# The client is built once for each kind of default stream. It links the stand-in libcudart, because
# the build has no path to NVIDIA's.
check_SCRIPTS = tests/runtime-client-legacy tests/runtime-client-per-thread
CLEANFILES += $(check_SCRIPTS)
EXTRA_DIST += tests/support/runtime_client.cu
tests/runtime-client-%: tests/support/runtime_client.cu libspillway.la emulator/libcudart.la
	$(AM_V_GEN)$(NVCC) -std=c++17 $(NVCC_WARNINGS) $(NVCCFLAGS) -I$(srcdir)/lib/include -arch sm_75 \
		--default-stream $* -c -o $@.o $< && \
	$(CXX) $(LDFLAGS) -o $@ $@.o emulator/.libs/libcudart.so .libs/libspillway.so \
		-Wl,-rpath,$(abs_builddir)/.libs && rm $@.o

SUITES = tests/test-tools tests/test-bench tests/test-frameworks tests/test-preload \
	tests/test-runtime tests/test-reference tests/test-kernels tests/test-share tests/test-replay \
	tests/test-stress tests/test-emulator tests/test-units
TESTS = $(SUITES) tests/installed
check_PROGRAMS += $(SUITES) tests/test-long
EXTRA_DIST += tests/support/leaks.supp tests/compat tests/layers/check.py tests/python tests/wrapper \
	tests/installed tests/use-installed

tests_test_units_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_units_LDFLAGS = -no-install
tests_test_units_LDADD = $(TEST_LIBS)
tests_test_units_SOURCES = \
	tests/base/locks.c \
	tests/device/caps.c \
	tests/heap/extents.c \
	tests/heap/heap.c \
	tests/pager/ahead.c \
	tests/pager/pager.c \
	tests/policies/policies.c \
	tests/config/settings.c

tests_test_emulator_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_emulator_LDFLAGS = -no-install
tests_test_emulator_LDADD = $(GPU_TEST_LIBS)
tests_test_emulator_SOURCES = \
	tests/emulator/copies.c \
	tests/emulator/cudart.c \
	tests/emulator/execution.c \
	tests/emulator/exports.c \
	tests/emulator/fixture.c tests/emulator/fixture.h \
	tests/emulator/graphs.c \
	tests/emulator/libraries.c \
	tests/emulator/peers.c \
	tests/emulator/pointers.c \
	tests/emulator/pools.c \
	tests/emulator/rules.c \
	tests/emulator/system.c

tests_test_runtime_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_runtime_LDFLAGS = -no-install
tests_test_runtime_LDADD = $(GPU_TEST_LIBS)
tests_test_runtime_SOURCES = \
	tests/runtime/ahead.c \
	tests/runtime/contexts.c \
	tests/runtime/digest.c \
	tests/runtime/failures.c \
	tests/runtime/lease_check.c \
	tests/runtime/managed.c \
	tests/runtime/misuse.c \
	tests/runtime/paging.c \
	tests/runtime/pause.c \
	tests/runtime/peers.c \
	tests/runtime/several_gpus.c \
	tests/runtime/steering.c \
	tests/runtime/system.c \
	tests/runtime/threads.c \
	tests/runtime/zones.c

tests_test_kernels_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_kernels_LDFLAGS = -no-install
tests_test_kernels_LDADD = tests/libgpu.la tests/libsupport.la kernels/libkernels.la libspillway.la \
	emulator/libcuda.la $(CHECK_LIBS) -lm
tests_test_kernels_SOURCES = \
	tests/kernels/bins.c \
	tests/kernels/forest.c \
	tests/kernels/gnn.c \
	tests/kernels/trees.c \
	tools/data/synthetic.c

tests_test_tools_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_tools_LDFLAGS = -no-install
tests_test_tools_LDADD = $(TEST_LIBS)
tests_test_tools_SOURCES = \
	tests/layers/layers.c \
	tests/tools/allocators.c \
	tests/tools/card.c \
	tests/tools/cli.c \
	tests/tools/doctor.c \
	tests/tools/graphs.c \
	tests/tools/limits.c \
	tests/tools/log.c \
	tests/tools/models.c \
	tests/tools/newer.c \
	tests/tools/plugins.c \
	tests/tools/probe.c \
	tests/tools/run.c \
	tests/tools/scores.c \
	tests/tools/summary.c \
	tests/tools/tables.c \
	tests/tools/train.c

tests_test_reference_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_reference_LDFLAGS = -no-install
tests_test_reference_LDADD = $(TEST_LIBS)
tests_test_reference_SOURCES = \
	tests/reference/reference.c \
	tests/reference/reference.h \
	tests/reference/small.c

tests_test_long_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_long_LDFLAGS = -no-install
tests_test_long_LDADD = $(TEST_LIBS)
tests_test_long_SOURCES = \
	tests/reference/long.c \
	tests/reference/reference.c \
	tests/reference/reference.h

# A status of 77 is a skip.
check-long: all
	$(MAKE) check TESTS=
	FULL_STRESS=1 tests/test-stress
	EVERY_ROW=1 tests/test-bench
	$(MAKE) check-bundle
	$(srcdir)/scripts/sanitize address stress
	$(srcdir)/scripts/sanitize thread stress
	tests/test-long || test $$? = 77
.PHONY: check-long

# The preload's tests link the preload first, and so have no runtime of their own.
tests_test_preload_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_preload_LDFLAGS = -no-install -Wl,-rpath,$(abs_builddir)/.libs \
	-Wl,--no-as-needed,.libs/libspillway-preload.so
tests_test_preload_LDADD = tests/libgpu.la tests/libsupport.la $(CHECK_LIBS) emulator/libcuda.la -ldl
EXTRA_tests_test_preload_DEPENDENCIES = libspillway-preload.la
tests_test_preload_SOURCES = \
	tests/preload/allocation.c \
	tests/preload/answers.c \
	tests/preload/callers.c \
	tests/preload/handles.c \
	tests/preload/mapping.c \
	tests/preload/mapping.h \
	tests/preload/capture_room.c \
	tests/preload/card.c \
	tests/preload/clean.c \
	tests/preload/contexts.c \
	tests/preload/copies.c \
	tests/preload/direct.c \
	tests/preload/direct_check.c \
	tests/preload/memory_info.c \
	tests/preload/fixture.c \
	tests/preload/fixture.h \
	tests/preload/gate.c \
	tests/preload/ordered.c \
	tests/preload/prediction.c \
	tests/preload/routes.c \
	tests/preload/signals.c \
	tests/preload/system.c

# The tests run these programs and libraries under the preload.
check_PROGRAMS += tests/paged-client tests/newer-client tests/cudart-spy-shared \
	tests/cudart-spy-static tests/bench-launch
tests_paged_client_SOURCES = tests/support/paged_client.c
nodist_tests_paged_client_SOURCES = tests/support/kernels.fatbin.c
tests_paged_client_CPPFLAGS = $(AM_CPPFLAGS)
tests_paged_client_LDFLAGS = $(LINK_DRIVER)
tests_paged_client_DEPENDENCIES = emulator/libcuda.la
tests_newer_client_SOURCES = tests/support/newer_client.c
tests_newer_client_LDADD = -ldl
tests_cudart_spy_shared_SOURCES = tests/support/cudart_spy.c
tests_cudart_spy_shared_LDFLAGS = $(LINK_CUDART)
tests_cudart_spy_shared_LDADD = -ldl
tests_cudart_spy_static_SOURCES = tests/support/cudart_spy.c
tests_cudart_spy_static_LDADD = -L$(CUDA_LIBDIR) -lcudart_static -lstdc++ -ldl -lrt
EXTRA_DIST += tests/support/bindings_client.py tests/support/recount.py tests/support/xgboost_client.py

# The tests that use these build them.
EXTRA_DIST += tests/support/deep_plugin.c
EXTRA_DIST += tests/support/racing_client.c

# tests/tools/newer.c builds these with the header of CUDA 13.5.
EXTRA_DIST += tests/support/newer_calls.c tests/support/newer_entries.c \
	tests/support/newer_entries.h tests/support/newer_program.c

check_LTLIBRARIES += tests/versioned.la tests/newer/libcuda.la
tests_versioned_la_SOURCES = tests/support/versioned.c
tests_versioned_la_LDFLAGS = $(KERNEL_LIBRARY) -Wl,--default-symver
tests_newer_libcuda_la_SOURCES = tests/support/newer_driver.c
tests_newer_libcuda_la_LDFLAGS = -version-info 1:0:0 -rpath $(abs_builddir) -Wl,--default-symver,-Bsymbolic

tests_bench_launch_SOURCES = tests/bench/launch.c
nodist_tests_bench_launch_SOURCES = tests/support/kernels.fatbin.c
tests_bench_launch_CPPFLAGS = $(AM_CPPFLAGS)
tests_bench_launch_LDFLAGS = $(LINK_DRIVER)
tests_bench_launch_LDADD = -ldl
tests_bench_launch_DEPENDENCIES = emulator/libcuda.la
bench-launch: all tests/bench-launch$(EXEEXT) tests/kernels.la
	@./spillway emulate --memory 64M --kernels tests/.libs/kernels.so --fail cuLaunchKernel:1+:1 -- \
		./spillway run --quiet --mover vmm --chunk 2M -- tests/bench-launch
.PHONY: bench-launch

check_PROGRAMS += tests/bench-large
tests_bench_large_SOURCES = tests/bench/large.c
nodist_tests_bench_large_SOURCES = tests/support/kernels.fatbin.c
tests_bench_large_CPPFLAGS = $(AM_CPPFLAGS)
tests_bench_large_LDFLAGS = $(LINK_DRIVER)
tests_bench_large_LDADD = -ldl
tests_bench_large_DEPENDENCIES = emulator/libcuda.la
bench-large: all tests/bench-large$(EXEEXT) tests/kernels.la
	@./spillway emulate --memory 256M --granularity 64K --kernels tests/.libs/kernels.so \
		--fail cuLaunchKernel:1+:1,cuGraphLaunch:1+:1 -- \
		./spillway run --quiet --mover vmm --chunk 64K --budget 160M -- tests/bench-large
.PHONY: bench-large

check_PROGRAMS += tests/bench-calls
tests_bench_calls_SOURCES = tests/bench/calls.c
tests_bench_calls_LDADD = $(RUNTIME_LIBS)
bench-calls: all tests/bench-calls$(EXEEXT)
	@./spillway emulate --memory 1G -- tests/bench-calls
.PHONY: bench-calls

EXTRA_DIST += tests/bench/replay.py tests/bench/traces
bench-replay: all
	@$(srcdir)/scripts/install-wheels bench wheels
	@PYTHONPATH=wheels/bench python3 $(srcdir)/tests/bench/replay.py ./spillway
.PHONY: bench-replay

tests_test_replay_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_replay_LDFLAGS = -no-install
tests_test_replay_LDADD = $(TEST_LIBS)
tests_test_replay_SOURCES = \
	$(REPLAY_TESTS) \
	tests/replay/quality.c \
	tests/replay/recorded.c

tests_test_bench_CPPFLAGS = $(TEST_CPPFLAGS) $(JANSSON_CFLAGS)
tests_test_bench_LDFLAGS = -no-install
tests_test_bench_LDADD = $(TEST_LIBS)
tests_test_bench_SOURCES = \
	tests/tools/bench.c \
	tests/tools/workloads.c \
	tools/bench/workload/layout.c \
	tools/bench/workload/reference.c \
	tools/bench/workload/touches.c \
	tools/bench/workload/workload.c

tests_test_share_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_share_LDFLAGS = -no-install
tests_test_share_LDADD = $(TEST_LIBS)
tests_test_share_SOURCES = \
	tests/share/budgets.c \
	tests/share/ipc.c \
	tests/share/neighbours.c \
	tests/share/runners.c \
	tests/share/segments.c \
	tests/share/streams.c \
	tests/share/fixture.h

# Slurm's packages enable daemons, so nothing here installs them. A status of 77 is a skip.
EXTRA_DIST += tests/share/slurm
check-long: check-slurm
check-slurm: all
	$(srcdir)/tests/share/slurm $(abs_builddir) || test $$? = 77
.PHONY: check-slurm

check_PROGRAMS += tests/actor
tests_actor_SOURCES = tests/support/actor.c
nodist_tests_actor_SOURCES = tests/support/kernels.fatbin.c
tests_actor_CPPFLAGS = $(AM_CPPFLAGS)
tests_actor_LDFLAGS = -no-install $(LINK_DRIVER)
tests_actor_LDADD = libspillway.la
EXTRA_tests_actor_DEPENDENCIES = emulator/libcuda.la

check_PROGRAMS += tests/ipc-client
tests_ipc_client_SOURCES = tests/support/ipc_client.c
nodist_tests_ipc_client_SOURCES = tests/support/kernels.fatbin.c
tests_ipc_client_CPPFLAGS = $(AM_CPPFLAGS)
tests_ipc_client_LDFLAGS = $(LINK_DRIVER)
tests_ipc_client_DEPENDENCIES = emulator/libcuda.la

check_PROGRAMS += tests/tenant
tests_tenant_SOURCES = tests/support/tenant.c
nodist_tests_tenant_SOURCES = tests/support/kernels.fatbin.c
tests_tenant_CPPFLAGS = $(AM_CPPFLAGS)
tests_tenant_LDFLAGS = $(LINK_DRIVER)
tests_tenant_LDADD = -ldl
tests_tenant_DEPENDENCIES = emulator/libcuda.la

check_PROGRAMS += tests/harm-client
tests_harm_client_SOURCES = tests/stress/harm.c
nodist_tests_harm_client_SOURCES = tests/support/kernels.fatbin.c
tests_harm_client_CPPFLAGS = $(AM_CPPFLAGS)
tests_harm_client_LDFLAGS = $(LINK_DRIVER)
tests_harm_client_LDADD = -ldl
tests_harm_client_DEPENDENCIES = emulator/libcuda.la

tests_test_stress_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_stress_LDFLAGS = -no-install
tests_test_stress_LDADD = $(TEST_LIBS)
tests_test_stress_SOURCES = tests/stress/harmless.c tests/stress/runs.c

# stress-client also runs on a real GPU, so it finds the library and the driver as any program does.
check_PROGRAMS += tests/stress-client
tests_stress_client_CPPFLAGS = $(AM_CPPFLAGS)
tests_stress_client_LDFLAGS = -no-install $(LINK_DRIVER)
tests_stress_client_LDADD = libspillway.la
EXTRA_tests_stress_client_DEPENDENCIES = emulator/libcuda.la
nodist_tests_stress_client_SOURCES = tests/support/kernels.fatbin.c
tests_stress_client_SOURCES = tests/stress/model.c tests/stress/model.h tests/stress/sweep.c \
	tests/stress/mappings.c tests/stress/mappings.h

EXTRA_DIST += tests/check-bundle
check-bundle: gpu-check.tar.gz
	$(srcdir)/tests/check-bundle $<
.PHONY: check-bundle

EXTRA_DIST += tests/bench/scaling.py tests/fuzz tests/break-invariants tests/check-packages
bench-scaling: all tests/bench-calls$(EXEEXT)
	@python3 $(srcdir)/tests/bench/scaling.py .
check-invariants check-packages: dist
	$(srcdir)/tests/$(@:check-invariants=break-invariants) $(distdir).tar.gz "$$(realpath $(JEMALLOC_DIR))"
.PHONY: bench-scaling check-invariants check-packages
