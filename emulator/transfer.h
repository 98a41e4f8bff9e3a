/* Copies and memsets. */
#ifndef SPW_EMULATOR_TRANSFER_H
#define SPW_EMULATOR_TRANSFER_H

#include "emulator/work.h"

/* Checks a transfer against the mappings of the moment, counts its bytes, and picks its engine. */
CUresult emu_transfer_admit(const struct emu_transfer *transfer, int device,
                            enum emu_engine *engine);

void emu_transfer_run(const struct emu_transfer *transfer);

#endif
