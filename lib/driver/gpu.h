/* One GPU: its primary context, and what it can do. */
#ifndef SPW_DRIVER_GPU_H
#define SPW_DRIVER_GPU_H

#include <stdbool.h>

#include "lib/driver/driver.h"

enum { SPW_MAX_GPUS = 64, SPW_MAX_HOST_LOCATIONS = 65 };

/* A set of GPUs is a word with these bits. */
#define SPW_GPU_BIT(gpu) ((uint64_t)1 << (gpu))

struct spw_gpu {
    CUdevice device;   /* also its ordinal */
    CUcontext context; /* NULL while it is not retained */
    size_t total_bytes;
    CUuuid uuid;
    bool has_vmm, can_export;
    bool can_oversubscribe; /* unified memory */
    size_t granularity;     /* suits device and host frames alike */

    uint64_t peers; /* the other GPUs that frames are opened to */

    /* Where host frames may lie, best first: the nearest NUMA node, the others, then anywhere. */
    CUmemLocation host_locations[SPW_MAX_HOST_LOCATIONS];
    size_t host_location_count;
};

/* Retains the primary context. */
spw_status spw_gpu_open(int ordinal, struct spw_gpu *gpu);
void spw_gpu_close(struct spw_gpu *gpu);

spw_status spw_gpu_free_bytes(const struct spw_gpu *gpu, size_t *bytes);

static inline CUmemLocation spw_gpu_location(const struct spw_gpu *gpu)
{
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->device};
}

static inline CUmemAllocationProp spw_frame_properties(CUmemLocation location)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
}

#endif
