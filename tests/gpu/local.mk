EXTRA_DIST += tests/gpu/frameworks.py tests/gpu/pack tests/gpu/run
CLEANFILES += gpu-check.tar.gz gpu-check-report.txt

GPU_CHECK_CLIENTS = tests/actor tests/paged-client tests/stress-client

gpu-check.tar.gz: all
	$(MAKE) $(GPU_CHECK_CLIENTS) tests/kernels.la
	MAKE='$(MAKE)' $(srcdir)/tests/gpu/pack $@ '$(prefix)' $(GPU_CHECK_CLIENTS)

# It runs what was packed, away from the build. A status of 77 means that there is no GPU here.
gpu-check: gpu-check.tar.gz
	@folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && tar -xf $< -C "$$folder" && \
	{ "$$folder/gpu-check/run" $(GPU_CHECK_FLAGS) || test $$? = 77; }
.PHONY: gpu-check
