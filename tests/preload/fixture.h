/* These tests link the preload ahead of the emulator, which is what LD_PRELOAD comes to. */
#ifndef SPW_TESTS_PRELOAD_FIXTURE_H
#define SPW_TESTS_PRELOAD_FIXTURE_H

#include "tests/support/gpu.h"

/* The GPU, and the default budget on it. The host limit is eight times the GPU. */
#define GPU_BYTES (32 * CHUNK)
#define BUDGET (28 * CHUNK)

#define AT(address) ((void *)(uintptr_t)(address))

/* Before start(), unless the test has set that variable itself. The name follows SPILLWAY_. */
void set(const char *name, const char *value);

/* The vmm mover, with standard error kept for said(). It must come before any call to the driver.
 */
void configure(void);

/* Does that, and makes a context current. */
void start(int seed);

/* What has been written to standard error. */
const char *said(void);
int times_said(const char *part);

CUdeviceptr allocate(size_t bytes);

/* Word i of it is first + i. */
CUdeviceptr allocate_filled(size_t bytes, uint32_t first);

/* By a kernel, and by a copy to the host. */
void expect_words(CUdeviceptr address, size_t bytes, uint32_t first);

/* By the driver's own account. */
size_t bytes_on_device(CUdeviceptr address, size_t bytes);

/* Evicts every other chunk. */
void stripe(CUdeviceptr address, size_t bytes);

/* The driver's own function. */
void *unhooked(const char *symbol);

spw_stats stats(void);

/* A stream's work does not start until a moment after this. */
void stall_briefly(CUstream stream);

#endif
