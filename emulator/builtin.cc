/* The project's own kernels, built for the host. */
#include <spillway/emu_cuda.h>

#include "kernels/trees.cu"

#define ENTRY(name) SPW_EMU_KERNEL(spw_trees_##name),

SPW_EMU_KERNELS(SPW_TREE_KERNELS(ENTRY) spw_emu_kernel{})
