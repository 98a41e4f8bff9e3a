/* What CUDA does not promise, as checks. One list serves every GPU, real or not. */
#ifndef SPW_TOOLS_DOCTOR_CHECKS_H
#define SPW_TOOLS_DOCTOR_CHECKS_H

#include "tools/doctor/rig.h"

enum check_role {
    CHECK_INFORMS,     /* Spillway avoids depending on it */
    CHECK_ENABLES_VMM, /* one of these must work for that mover */
    CHECK_ENABLES_MANAGED,
    CHECK_NEEDED_BY_VMM /* results may be wrong if it fails */
};

struct check {
    const char *name;
    spw_status (*run)(struct rig *rig, int variant);
    int variant;
    enum check_role role;
    const char *unit; /* of a measurement; NULL for a check */
};

/* Ends at a NULL name. */
extern const struct check checks[];

enum check_library { CHECK_CUBLAS, CHECK_CUDNN };
enum check_cost { COST_TO_DEVICE, COST_TO_HOST, COST_IN_PLACE, COST_REMAP_IN, COST_REMAP_OUT };

spw_status check_context_event(struct rig *rig, int library);
spw_status measure_cost(struct rig *rig, int cost);

#endif
