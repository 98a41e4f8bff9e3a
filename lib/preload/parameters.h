/* Finding what may be pointers among a kernel's parameters. Call these with the runtime's lock. */
#ifndef SPW_PRELOAD_PARAMETERS_H
#define SPW_PRELOAD_PARAMETERS_H

#include "lib/preload/predict.h"

/* `function` may be a CUkernel. The parameters are as for cuLaunchKernel, and may be wrong. */
void spw_parameters_scan(CUfunction function, void **values, void **extra, struct spw_hints *hints);

/* A module has gone, and its functions' handles may come back as others. */
void spw_parameters_forget(void);

#endif
