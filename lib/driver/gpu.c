#include "lib/driver/gpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/driver/context.h"

/* By number, since older toolkits lack their names. */
enum {
    ATTRIBUTE_HOST_NUMA_FRAMES = 141,
    ATTRIBUTE_HOST_FRAMES = 145
};

enum {
    LARGE_PAGE = 2 << 20
};

/* An older driver rejects an attribute that it does not know, though it may have the feature. */
static int attribute_or(const struct spw_gpu *gpu, int attribute, int unknown)
{
    int value;
    CUresult result =
        spw_cuda.DeviceGetAttribute(&value, (CUdevice_attribute)attribute, gpu->device);

    return result == CUDA_SUCCESS ? value : unknown;
}

static spw_status get_granularity(CUmemLocation location, size_t *granularity)
{
    CUmemAllocationProp properties = spw_frame_properties(location);

    return SPW_CUDA(MemGetAllocationGranularity, granularity, &properties,
                    CU_MEM_ALLOC_GRANULARITY_MINIMUM);
}

static void offer_host_location(struct spw_gpu *gpu, CUmemLocationType type, int node)
{
    CUmemLocation location = {.type = type, .id = node};
    size_t granularity;

    if (gpu->host_location_count == SPW_MAX_HOST_LOCATIONS ||
        get_granularity(location, &granularity) != SPW_OK || granularity == 0)
        return;
    gpu->host_locations[gpu->host_location_count++] = location;

    size_t common = gpu->granularity;

    while (common % granularity != 0)
        common += gpu->granularity;
    gpu->granularity = common;
}

/* The driver rejects nodes without a CPU. Linux lists the others as, for instance, "0-1,4". */
static void offer_other_nodes(struct spw_gpu *gpu, int nearest)
{
    char list[256] = "";
    FILE *file = fopen("/sys/devices/system/node/has_cpu", "re");

    if (!file)
        return;
    for (char *at = fgets(list, sizeof list, file); at && *at >= '0' && *at <= '9';) {
        long first = strtol(at, &at, 10);
        long last = *at == '-' ? strtol(at + 1, &at, 10) : first;

        for (long node = first; node <= last; node++) {
            if (node != nearest)
                offer_host_location(gpu, CU_MEM_LOCATION_TYPE_HOST_NUMA, (int)node);
        }
        at += *at == ',';
    }
    fclose(file);
}

static void find_host_locations(struct spw_gpu *gpu)
{
    if (attribute_or(gpu, ATTRIBUTE_HOST_NUMA_FRAMES, 1)) {
        int nearest = attribute_or(gpu, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, 0);

        /* Without NUMA the attribute is -1, yet cuMemCreate wants 0. */
        nearest = nearest < 0 ? 0 : nearest;
        offer_host_location(gpu, CU_MEM_LOCATION_TYPE_HOST_NUMA, nearest);
        offer_other_nodes(gpu, nearest);
    }
    if (attribute_or(gpu, ATTRIBUTE_HOST_FRAMES, 1))
        offer_host_location(gpu, CU_MEM_LOCATION_TYPE_HOST, 0);
}

static spw_status describe(struct spw_gpu *gpu)
{
    size_t free_bytes;

    SPW_TRY(SPW_CUDA(MemGetInfo, &free_bytes, &gpu->total_bytes));
    gpu->can_oversubscribe = attribute_or(gpu, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0);
    gpu->has_vmm = attribute_or(gpu, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1);
    gpu->granularity = LARGE_PAGE;
    if (!gpu->has_vmm)
        return SPW_OK;
    SPW_TRY(get_granularity(spw_gpu_location(gpu), &gpu->granularity));
    find_host_locations(gpu);
    return SPW_OK;
}

spw_status spw_gpu_open(int ordinal, struct spw_gpu *gpu)
{
    struct spw_gpu opened = {0};
    struct spw_scope scope;

    SPW_TRY(SPW_CUDA(DeviceGet, &opened.device, ordinal));
    SPW_TRY(SPW_CUDA(DevicePrimaryCtxRetain, &opened.context, opened.device));

    spw_status status = spw_context_enter(opened.context, &scope);

    if (status == SPW_OK) {
        status = describe(&opened);
        spw_context_leave(&scope);
    }
    if (status == SPW_OK)
        *gpu = opened;
    else
        spw_gpu_close(&opened);
    return status;
}

void spw_gpu_close(struct spw_gpu *gpu)
{
    spw_cuda.DevicePrimaryCtxRelease(gpu->device);
}

spw_status spw_gpu_free_bytes(const struct spw_gpu *gpu, size_t *bytes)
{
    struct spw_scope scope;
    size_t total;

    SPW_TRY(spw_context_enter(gpu->context, &scope));

    spw_status status = SPW_CUDA(MemGetInfo, bytes, &total);

    spw_context_leave(&scope);
    return status;
}
