#include "lib/driver/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/driver/context.h"

/* By number, since older toolkits lack their names. */
enum { ATTRIBUTE_HOST_NUMA_FRAMES = 141, ATTRIBUTE_HOST_FRAMES = 145 };

enum { LARGE_PAGE = 2 << 20, MOST_NODES = SPW_MAX_HOST_LOCATIONS - 1 };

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

    if (get_granularity(location, &granularity) != SPW_OK || granularity == 0)
        return;
    gpu->host_locations[gpu->host_location_count++] = location;

    size_t common = gpu->granularity;

    while (common % granularity != 0)
        common += gpu->granularity;
    gpu->granularity = common;
}

/* The nodes in a list such as "0-1,4", on a file's line that starts with `key`. */
static uint64_t read_nodes(const char *path, const char *key, uint64_t missing)
{
    FILE *file = fopen(path, "re");
    uint64_t nodes = 0;
    char line[256], *at = NULL;

    while (file && !at && fgets(line, sizeof line, file))
        at = strncmp(line, key, strlen(key)) == 0 ? line + strlen(key) : NULL;
    if (file)
        fclose(file);
    if (!at)
        return missing;
    for (; *at >= '0' && *at <= '9'; at += *at == ',') {
        long first = strtol(at, &at, 10);
        long last = *at == '-' ? strtol(at + 1, &at, 10) : first;

        for (long node = first; node <= last && node < MOST_NODES; node++)
            nodes |= (uint64_t)1 << node;
    }
    return nodes;
}

/* The driver rejects a node without a CPU, and has crashed on one without memory. */
static void offer_nodes(struct spw_gpu *gpu)
{
    uint64_t usable = read_nodes("/sys/devices/system/node/has_cpu", "", 1) &
                      read_nodes("/sys/devices/system/node/has_memory", "", UINT64_MAX) &
                      read_nodes("/proc/self/status", "Mems_allowed_list:\t", UINT64_MAX);
    int nearest = attribute_or(gpu, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, 0);

    /* Without NUMA the attribute is -1, yet cuMemCreate wants 0. */
    for (int i = 0; i < MOST_NODES; i++) {
        int node = ((nearest < 0 ? 0 : nearest) + i) % MOST_NODES;

        if (usable >> node & 1)
            offer_host_location(gpu, CU_MEM_LOCATION_TYPE_HOST_NUMA, node);
    }
}

static void find_host_locations(struct spw_gpu *gpu)
{
    if (attribute_or(gpu, ATTRIBUTE_HOST_NUMA_FRAMES, 1))
        offer_nodes(gpu);
    if (attribute_or(gpu, ATTRIBUTE_HOST_FRAMES, 1))
        offer_host_location(gpu, CU_MEM_LOCATION_TYPE_HOST, 0);
}

static spw_status describe(struct spw_gpu *gpu)
{
    size_t free_bytes;

    SPW_TRY(SPW_CUDA(MemGetInfo, &free_bytes, &gpu->total_bytes));
    gpu->can_oversubscribe = attribute_or(gpu, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0);
    gpu->has_vmm = attribute_or(gpu, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1);
    gpu->can_export =
        gpu->has_vmm &&
        attribute_or(gpu, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1);
    SPW_TRY(SPW_CUDA(DeviceGetUuid, &gpu->uuid, gpu->device));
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
    if (gpu->context)
        SPW_INSIST(DevicePrimaryCtxRelease, gpu->device);
    gpu->context = NULL;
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
