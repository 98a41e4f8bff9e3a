/*
 * A program for `spillway emulate` to run. It takes MIB of device memory, then either breaks a rule
 * and exits with 0, or runs a command and exits as that does.
 *
 * usage: driver-client MIB [misbehave | COMMAND]
 */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include <cuda.h>

int main(int argc, char **argv)
{
    CUcontext context;
    CUdeviceptr memory;

    if (argc < 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 1;

    CUresult result = cuMemAlloc(&memory, strtoul(argv[1], NULL, 10) << 20);

    if (result != CUDA_SUCCESS || argc < 3)
        return (int)result;
    if (strcmp(argv[2], "misbehave") != 0)
        return WEXITSTATUS(system(argv[2]));
    cuMemFree(memory + 1);
    return 0;
}
