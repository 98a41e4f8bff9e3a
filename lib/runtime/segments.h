/* The segments that this process has open. Call everything here with the runtime's lock held. */
#ifndef SPW_RUNTIME_SEGMENTS_H
#define SPW_RUNTIME_SEGMENTS_H

#include "lib/runtime/device.h"
#include "lib/share/segment.h"

struct spw_open_segment {
    struct spw_segment segment;
    struct spw_device *device;
    struct spw_segment_entry *entry; /* in the ledger */
    pthread_t opener;
    bool is_busy;                     /* it is being made, sealed or closed */
    struct spw_allocation allocation; /* for leases to count themselves in */
    struct spw_uses uses;             /* under released leases */
    struct spw_open_segment *next;    /* of the device */
    LIST_ENTRY(spw_open_segment) all;
};

/* The one that an address is in, or NULL. */
struct spw_open_segment *spw_segments_find(const void *address);

/* Whether it may be used so. */
spw_status spw_segments_check(const struct spw_open_segment *open, const spw_range *range);

static inline struct spw_open_segment *spw_segments_owner(struct spw_allocation *allocation)
{
    return (struct spw_open_segment *)((char *)allocation -
                                       offsetof(struct spw_open_segment, allocation));
}

void spw_segments_add_stats(const struct spw_device *device, spw_stats *stats);

spw_status spw_segments_regrant(const struct spw_device *device);

/* With the device's context entered. */
void spw_segments_close_all(struct spw_device *device);

/* For spw_shutdown under the preload, where the device lives on. It takes NULL too. */
spw_status spw_segments_close_each(struct spw_device *device);

/* At exit, before the driver goes: the other members are left to answer. */
void spw_segments_withdraw(struct spw_device *device);

/* In a forked child. */
void spw_segments_disown(void);

#endif
