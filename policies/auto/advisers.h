/* The policies that auto tries out. Each keeps what it has learnt of a chunk that leaves. */
#ifndef SPW_POLICIES_AUTO_ADVISERS_H
#define SPW_POLICIES_AUTO_ADVISERS_H

#include <spillway/policy.h>

extern const struct spw_policy spw_adviser_rhythm, spw_adviser_odds, spw_adviser_steady;
extern const struct spw_policy spw_policy_arc;

/* Whether rhythm's recent predictions have held, or nothing speaks against them yet. */
bool spw_rhythm_is_regular(const void *state);

#endif
