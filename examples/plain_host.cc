/* The kernels of plain.cu, built for `spillway emulate --kernels`. */
#include <spillway/emu_cuda.h>

#include "examples/plain.cu"

SPW_EMU_KERNELS(SPW_EMU_KERNEL(stir), SPW_EMU_KERNEL(blend))
