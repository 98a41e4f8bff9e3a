#include "tests/support/test.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 600, SKIPPED = 77 };

static Suite *suite;
static bool has_skipped;
static _Thread_local uint64_t random_state;

void random_seed(uint64_t seed)
{
    random_state = seed * 0x9e3779b97f4a7c15U;
}

uint32_t random_below(uint32_t limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((random_state >> 32) * limit >> 32);
}

void write_bytes(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "w");

    EXPECT(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

static void enter_own_folder(void)
{
    char name[] = "XXXXXX";

    EXPECT(mkdtemp(name) && chdir(name) == 0);
}

/* Each test is a case of its own, so that CK_RUN_CASE=name runs one. */
void test_register(const TTest *test, int cases, const char *skip_reason)
{
    const char *only = getenv("CK_RUN_CASE");

    if (!suite)
        suite = suite_create(program_invocation_short_name);
    if (skip_reason && (!only || strcmp(only, test->name) == 0)) {
        fprintf(stderr, "Skipped %s: %s\n", test->name, skip_reason);
        has_skipped = true;
    }
    if (skip_reason)
        return;

    TCase *own = tcase_create(test->name);

    tcase_set_timeout(own, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(own, enter_own_folder, NULL);
    tcase_add_loop_test(own, test, 0, cases);
    suite_add_tcase(suite, own);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

/* The user's own settings must not reach the tests. */
static void clear_settings(void)
{
    for (char **entry = environ; *entry;) {
        char *name = strndup(*entry, strcspn(*entry, "="));

        entry = strncmp(name, "SPILLWAY_", 9) == 0 && unsetenv(name) == 0 ? environ : entry + 1;
        free(name);
    }
}

int main(void)
{
    const char *temporary = getenv("TMPDIR");
    char scratch[PATH_MAX];

    snprintf(scratch, sizeof scratch, "%s/spillway-test-XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    if (test_skips_all && test_skips_all())
        return SKIPPED;
    if (!mkdtemp(scratch) || chdir(scratch) != 0) {
        perror(scratch);
        return EXIT_FAILURE;
    }
    clear_settings();

    SRunner *runner = srunner_create(suite);

    srunner_run_all(runner, CK_ENV);

    int status = srunner_ntests_failed(runner) > 0 ? EXIT_FAILURE
                 : srunner_ntests_run(runner) > 0  ? EXIT_SUCCESS
                 : has_skipped                     ? SKIPPED
                                                   : EXIT_FAILURE;

    srunner_free(runner);
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return status;
}
