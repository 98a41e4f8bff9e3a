/*
 * A program for `spillway emulate` to run. It takes MIB of device memory, then breaks a rule
 * and exits with 0, or takes as much again with cuMemCreate, or runs a command and exits as that
 * does.
 *
 * usage: driver-client MIB [misbehave | map | COMMAND]
 */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include <cuda.h>

int main(int argc, char **argv)
{
    CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    CUcontext context;
    CUdeviceptr memory;

    if (argc < 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 1;

    size_t bytes = strtoul(argv[1], NULL, 10) << 20;
    CUresult result = cuMemAlloc(&memory, bytes);

    if (result != CUDA_SUCCESS || argc < 3)
        return (int)result;
    if (strcmp(argv[2], "map") == 0)
        return (int)cuMemCreate(&handle, bytes, &on_device, 0);
    if (strcmp(argv[2], "misbehave") != 0)
        return WEXITSTATUS(system(argv[2]));
    cuMemFree(memory + 1);
    return 0;
}
