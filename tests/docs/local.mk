EXTRA_DIST += tests/docs/commands.py tests/docs/files

# DOCS_FLAGS may name pages, or be --slow or --builds.
check-docs: all
	MAKE='$(MAKE)' NVCC='$(NVCC)' python3 -B $(srcdir)/tests/docs/commands.py '$(prefix)' $(DOCS_FLAGS)

check-docs-slow: all
	$(srcdir)/scripts/install-packages spark
	$(srcdir)/scripts/install-wheels spark wheels
	$(srcdir)/scripts/install-wheels numba wheels
	$(MAKE) check-docs DOCS_FLAGS=--slow
	$(MAKE) check-docs DOCS_FLAGS=--builds
check-long: check-docs-slow
.PHONY: check-docs check-docs-slow
