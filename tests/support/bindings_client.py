"""Fills three times the GPU's memory through NVIDIA's cuda-bindings, and reads it back."""

import random

from cuda.bindings import driver

PARTS = 12


def call(function, *arguments):
    error, *results = function(*arguments)
    if error != driver.CUresult.CUDA_SUCCESS:
        raise SystemExit(f"{function.__name__}: {error.name}")
    return results[0] if len(results) == 1 else results


call(driver.cuInit, 0)
call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, 0))
_, total = call(driver.cuMemGetInfo)
size = 3 * total // PARTS
parts = [call(driver.cuMemAlloc, size) for _ in range(PARTS)]
for seed, part in enumerate(parts):
    call(driver.cuMemcpyHtoD, part, random.Random(seed).randbytes(size), size)
for seed, part in enumerate(parts):
    back = bytearray(size)
    call(driver.cuMemcpyDtoH, back, part, size)
    if back != random.Random(seed).randbytes(size):
        raise SystemExit(f"part {seed} is wrong")
    call(driver.cuMemFree, part)
print(f"{PARTS * size // total} times the GPU read back")
