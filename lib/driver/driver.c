#include "lib/driver/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

struct spw_driver spw_cuda;

static PFN_cuGetProcAddress_v12000 resolve;

static const struct entry {
    const char *name;
    int version;
    void *slot;
} entries[] = {
#define ENTRY(name, version) {"cu" #name, version, &spw_cuda.name},
    SPW_DRIVER_ENTRIES(ENTRY)
#undef ENTRY
};

static const char *error_name(CUresult result)
{
    const char *name = NULL;

    return spw_cuda.GetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

spw_status spw_driver_fail(const char *call, CUresult result)
{
    spw_error_set("%s failed: %s (%d)", call, error_name(result), (int)result);
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return SPW_ERR_NO_MEMORY;
    case CUDA_ERROR_NOT_SUPPORTED:
        return SPW_ERR_UNSUPPORTED;
    default:
        return SPW_ERR_DRIVER;
    }
}

spw_status spw_driver_find(const char *name, int version, void *slot)
{
    CUdriverProcAddressQueryResult found;
    void *address = NULL;
    CUresult result = resolve(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found);

    if (result == CUDA_ERROR_STUB_LIBRARY)
        return SPW_FAIL(SPW_ERR_NO_GPU, "no GPU: libcuda.so.1 is only the toolkit's stub");
    if (result != CUDA_SUCCESS || !address)
        return SPW_FAIL(SPW_ERR_UNSUPPORTED, "the NVIDIA driver lacks %s of CUDA %d.%d", name,
                        version / 1000, version % 1000 / 10);
    memcpy(slot, &address, sizeof address);
    return SPW_OK;
}

static spw_status resolve_entries(void *library)
{
    void *address = dlsym(library, "cuGetProcAddress_v2");

    if (!address)
        return SPW_FAIL(SPW_ERR_UNSUPPORTED, "the NVIDIA driver is older than CUDA 12");
    memcpy(&resolve, &address, sizeof resolve);
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        SPW_TRY(spw_driver_find(entries[i].name, entries[i].version, entries[i].slot));
    return SPW_OK;
}

static spw_status load(void)
{
    /* Never closed: the driver starts threads and registers exit handlers. */
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);

    if (!library)
        return SPW_FAIL(SPW_ERR_NO_GPU, "no GPU: cannot load the NVIDIA driver (%s)", dlerror());
    SPW_TRY(resolve_entries(library));
    if (SPW_CUDA(Init, 0) != SPW_OK)
        return SPW_FAIL(SPW_ERR_NO_GPU, "no GPU: %s", spw_last_error());
    return SPW_OK;
}

spw_status spw_driver_open(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;

    pthread_mutex_lock(&lock);
    spw_status status = loaded ? SPW_OK : load();
    loaded = status == SPW_OK;
    pthread_mutex_unlock(&lock);
    return status;
}
