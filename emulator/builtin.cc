/* The project's own kernels, built for the host. */
#include <spillway/emu_cuda.h>

#include "kernels/probes.cu"
#include "kernels/trees.cu"
#include "lib/preload/box.cu"

#define PROBE(name) SPW_EMU_KERNEL(spw_probe_##name),
#define TREES(name) SPW_EMU_KERNEL(spw_trees_##name),

SPW_EMU_KERNELS(SPW_PROBE_KERNELS(PROBE) SPW_TREE_KERNELS(TREES) SPW_EMU_KERNEL(spw_box_transfer))
