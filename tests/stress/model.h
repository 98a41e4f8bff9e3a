/* Random operations on paged memory, and the same on plain byte arrays. The two must agree. */
#ifndef SPW_TESTS_MODEL_H
#define SPW_TESTS_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cuda.h>

enum { BUDGET_CHUNKS = 8, HIGHEST_BUDGET_CHUNKS = 12 };

struct model_plan {
    bool is_preloaded; /* it then allocates and copies as an unmodified program does */
    uint64_t seed;
    size_t host_chunks;
    bool expects_failures; /* otherwise the only error allowed is out of memory, at a limit */
    bool trace_fails;
};

/* Exits with a message, after anything that is wrong. */
#define MUST(condition) ((condition) ? (void)0 : model_fail(#condition, __LINE__))
_Noreturn void model_fail(const char *what, int line);

extern size_t model_chunk;

/* Makes the context, and whatever else is the program's own. */
void model_prepare(struct model_plan plan);

void model_operate(uint64_t count);

/* No call may fail in this. It ends all leases, and compares every byte. */
void model_compare(void);

/* Frees everything, and stops the runtime. */
void model_finish(void);

#endif
