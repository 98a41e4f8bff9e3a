/* Modules and libraries. Any image is accepted, and a kernel is found by its name alone. */
#ifndef SPW_EMULATOR_MODULE_H
#define SPW_EMULATOR_MODULE_H

#include "emulator/context.h"
#include "emulator/work.h"

/* A CUkernel is one of these too, with another tag and no context. */
struct CUfunc_st {
    struct emu_object object;
    const struct spw_emu_kernel *kernel;
    struct spw_emu_thread *(*this_thread)(void);
    CUmodule module;
    CUfunction next;
};

#endif
