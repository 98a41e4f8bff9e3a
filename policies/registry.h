/* The built-in policies. */
#ifndef SPW_POLICIES_REGISTRY_H
#define SPW_POLICIES_REGISTRY_H

#include <spillway/policy.h>

/* All but the baselines. Ends at NULL. */
extern const struct spw_policy *const spw_policies[];

/* Each name after a space, for messages. */
extern const char spw_policy_names[];

/* Ignores case. Returns NULL for an unknown name. */
const struct spw_policy *spw_policy_find(const char *name);

#endif
