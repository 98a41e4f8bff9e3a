#include "policies/registry.h"

#include <stddef.h>
#include <strings.h>

#define POLICIES(X)                                                                                \
    X(fifo, "fifo")                                                                                \
    X(lru, "lru") X(lfu, "lfu") X(arc, "arc") X(lfu_aging, "lfu-aging") X(auto, "auto")

#define DECLARE(name, text) extern const struct spw_policy spw_policy_##name;
#define ADDRESS(name, text) &spw_policy_##name,
#define NAME(name, text) " " text

POLICIES(DECLARE)

const struct spw_policy *const spw_policies[] = {POLICIES(ADDRESS) NULL};
const char spw_policy_names[] = POLICIES(NAME);

const struct spw_policy *spw_policy_find(const char *name)
{
    for (size_t i = 0; spw_policies[i]; i++) {
        if (strcasecmp(name, spw_policies[i]->name) == 0)
            return spw_policies[i];
    }
    return NULL;
}
