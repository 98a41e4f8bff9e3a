tests_test_frameworks_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_frameworks_LDFLAGS = -no-install
tests_test_frameworks_LDADD = $(TEST_LIBS)
tests_test_frameworks_SOURCES = tests/frameworks/dry_runs.c
EXTRA_DIST += \
	tests/frameworks/core.py \
	tests/frameworks/late_graph.py \
	tests/frameworks/lengths.py \
	tests/frameworks/modules.py \
	tests/frameworks/operations.py \
	tests/frameworks/ranks.py \
	tests/frameworks/retries.py \
	tests/frameworks/takes_arrays.py \
	tests/frameworks/train.py

EXTRA_DIST += tests/frameworks/record-models
check-long: check-models
check-models:
	$(srcdir)/tests/frameworks/record-models wheels
.PHONY: check-models
