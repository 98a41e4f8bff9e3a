/* These helpers run an emulated GPU in the test's own process. */
#ifndef SPW_TESTS_GPU_H
#define SPW_TESTS_GPU_H

#include "emulator/machine/control.h"
#include "tests/support/test.h"

#define CU(call) EXPECT((call) == CUDA_SUCCESS)

/* CHUNK is both the allocation granularity and the chunk size. It is small, to keep tests quick. */
#define CHUNK (64 * KIB)
#define WORDS(bytes) ((bytes) / sizeof(uint32_t))

#define EXPECT_NO_VIOLATION() ck_assert_str_eq(spw_emu_violation(), "")

extern CUcontext context;

/* Sets the variable SPILLWAY_EMULATOR_<name>. Call it before gpu_start. */
void gpu_configure(const char *name, uint64_t value);

/* Starts the emulator, and makes GPU 0's primary context current. */
void gpu_start(size_t memory, int seed);

/* The emulator is of its header's version, and an earlier driver has no log of errors. */
#define LOGS_FAULTS (CUDA_VERSION >= 12090)

/* Makes a context on the first GPU that is not its primary one, and makes it current. */
CUcontext new_context(void);

CUstream new_stream(void);

/* Loads the tests' module into the current context, and returns one of its kernels. */
CUfunction find_kernel(const char *name);

/* launch_fill sets word i to first + i, and launch_check counts the words that differ from that. */
void launch_fill(CUstream stream, void *words, size_t bytes, uint32_t first);
void launch_add(CUstream stream, void *words, size_t bytes, uint32_t amount);
void launch_check(CUstream stream, const void *words, size_t bytes, uint32_t first);

/* Keeps a stream busy for long enough that the emulator lets its host go on meanwhile. */
enum { DELAY_MS = 70 };
void delay_stream(CUstream stream);

/* Keeps a stream busy until unblock_stream, even if the stream is destroyed meanwhile. */
void block_stream(CUstream stream);
void unblock_stream(void);

/* Synchronises the context, and returns how many wrong words launch_check has found so far. */
uint32_t wrong_words(void);

/* This is the pinned memory of launch_check's counter, which the emulator's counts include. */
extern size_t own_pinned_bytes;

#endif
