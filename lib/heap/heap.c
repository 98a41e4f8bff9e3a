/* The first quarter of the addresses is for small allocations, and the rest for large ones. */
#include "lib/heap/heap.h"

#include <stdlib.h>

#include "lib/heap/large.h"
#include "lib/heap/small.h"

enum { PARTS = 4, SMALL_LIMIT = 256 * 1024 };

struct spw_heap {
    struct spw_small small;
    struct spw_large large;
    uintptr_t border;
    size_t small_limit;
};

uint64_t spw_heap_chunks_for(uint64_t chunks)
{
    return PARTS * chunks;
}

spw_status spw_heap_create(uintptr_t base, size_t chunk_bytes, uint32_t chunk_count,
                           size_t alignment, struct spw_heap **created)
{
    struct spw_heap *heap = calloc(1, sizeof *heap);

    if (!heap)
        return SPW_FAIL_MALLOC();
    heap->border = base + chunk_count / PARTS * chunk_bytes;
    heap->small_limit = chunk_bytes / 2 < SMALL_LIMIT ? chunk_bytes / 2 : SMALL_LIMIT;
    spw_large_init(&heap->large, heap->border, base + chunk_count * chunk_bytes, chunk_bytes,
                   alignment);

    spw_status status = spw_small_init(&heap->small, base, heap->border, alignment);

    if (status == SPW_OK)
        *created = heap;
    else
        free(heap);
    return status;
}

void spw_heap_destroy(struct spw_heap *heap)
{
    if (!heap)
        return;
    EACH_ALLOCATION (each, heap)
        free(each->notes);
    spw_small_destroy(&heap->small);
    spw_large_destroy(&heap->large);
    free(heap);
}

struct spw_allocation *spw_heap_allocate(struct spw_heap *heap, size_t size)
{
    struct spw_allocation *small =
        size <= heap->small_limit ? spw_small_allocate(&heap->small, size) : NULL;

    return small ? small : spw_large_allocate(&heap->large, size);
}

void spw_heap_free(struct spw_heap *heap, struct spw_allocation *allocation)
{
    free(allocation->notes);
    if (allocation->address < heap->border)
        spw_small_free(&heap->small, allocation);
    else
        spw_large_free(&heap->large, allocation);
}

struct spw_allocation *spw_heap_find(const struct spw_heap *heap, uintptr_t address)
{
    struct spw_allocation *near = address < heap->border ? spw_small_find(&heap->small, address)
                                                         : spw_large_find(&heap->large, address);

    return near && address - near->address < near->size ? near : NULL;
}

struct spw_allocation *spw_heap_next(const struct spw_heap *heap, uintptr_t address)
{
    struct spw_allocation *small = spw_small_next(&heap->small, address);

    return small ? small : spw_large_next(&heap->large, address);
}
