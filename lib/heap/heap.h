/*
 * Hands out the addresses of one GPU, and finds the allocation that an address is in. It never
 * touches the memory, which has no frames yet. Not thread-safe.
 */
#ifndef SPW_HEAP_H
#define SPW_HEAP_H

#include <stdbool.h>

#include "lib/status/counts.h"
#include "lib/status/status.h"

enum { SPW_ALIGNMENT = 256 };

struct spw_allocation {
    uintptr_t address;
    size_t size;

    /* For the runtime. A new allocation has them zeroed. */
    uint32_t leases;
    bool freed; /* by the program, though its work may still run */
    bool is_scratch;
    void *context; /* that a gated one dies with, or NULL */
    void *notes;   /* the preload's. The heap frees them with it. */
};

struct spw_heap;

/* How many chunks of addresses a heap wants, to hold `chunks` of allocations despite the gaps. */
uint64_t spw_heap_chunks_for(uint64_t chunks);

/* The alignment is SPW_ALIGNMENT, or twice that. */
spw_status spw_heap_create(uintptr_t base, size_t chunk_bytes, uint32_t chunk_count,
                           size_t alignment, struct spw_heap **heap);
void spw_heap_destroy(struct spw_heap *heap);

/* Returns NULL when out of addresses or host memory. */
struct spw_allocation *spw_heap_allocate(struct spw_heap *heap, size_t size);
void spw_heap_free(struct spw_heap *heap, struct spw_allocation *allocation);

/* Takes any address. Returns NULL if it is in no allocation. */
struct spw_allocation *spw_heap_find(const struct spw_heap *heap, uintptr_t address);

/* The lowest allocation that starts at or above an address, or NULL. */
struct spw_allocation *spw_heap_next(const struct spw_heap *heap, uintptr_t address);

/* In order of address. The body may free the allocation. */
#define EACH_ALLOCATION(each, heap)                                                                \
    for (struct spw_allocation * (each) = spw_heap_next(heap, 0), *next_;                          \
         (each) && (next_ = spw_heap_next(heap, (each)->address + 1), true); (each) = next_)

#endif
