/*
 * The pager decides where each chunk of one GPU lies. All that it learns comes in through
 * spw_pager_tell, and it has no CUDA, threads or clock: the same events give the same plans.
 *
 * It takes a plan as done the moment that it makes it. Until the plan has been carried out or
 * abandoned, tell it only of allocations, releases, and of hits and discards on chunks that the
 * plan does not remap. None of these makes a plan.
 */
#ifndef SPW_PAGER_H
#define SPW_PAGER_H

#include <spillway.h>
#include <spillway/policy.h>

#include "lib/pager/plan.h"

/* Bytes of the GPU's address range, never empty. Only accesses and prefetches need the hints. */
struct spw_span {
    uint64_t offset, size;
    spw_access access;
    spw_pattern pattern;
    float fraction;
    bool predicted; /* and not declared */
};

/* How many of its bytes are in a chunk that it overlaps. */
static inline uint64_t spw_span_overlap(const struct spw_span *span, uint32_t chunk,
                                        uint64_t chunk_bytes)
{
    uint64_t start = chunk * chunk_bytes, end = start + chunk_bytes;
    uint64_t span_end = span->offset + span->size;

    return (end < span_end ? end : span_end) - (start > span->offset ? start : span->offset);
}

/* For estimates, "many times" is this many. */
enum { SPW_REUSE_PASSES = 4 };

/* What some of its bytes would send over the bus, if they were served in place. */
static inline uint64_t spw_span_volume(const struct spw_span *span, uint64_t bytes)
{

    if (span->pattern == SPW_SPARSE)
        return (uint64_t)((double)bytes * span->fraction);
    return span->pattern == SPW_REUSE ? bytes * SPW_REUSE_PASSES : bytes;
}

struct spw_limits {
    uint32_t device_frames, host_frames;
};

enum spw_event_kind {
    SPW_EVENT_ALLOCATE, /* one span; refused past the limits */
    SPW_EVENT_FREE,     /* one span */
    SPW_EVENT_ACCESS,   /* a lease begins */
    SPW_EVENT_RELEASE,  /* and ends, with the same spans */
    SPW_EVENT_PREFETCH,
    SPW_EVENT_EVICT,
    SPW_EVENT_PIN, /* one span; refused if the pinned chunks would not fit the device */
    SPW_EVENT_UNPIN,
    SPW_EVENT_DISCARD,
    SPW_EVENT_LIMITS,  /* refused if what is allocated or pinned would not fit */
    SPW_EVENT_ABANDON, /* the last plan stopped short; the answer backs what still lacks a frame */

    /*
     * One span, just allocated, is gated: any work may read or write it at any time. It gets frames
     * at once, on the device while they last, and evicts nothing.
     */
    SPW_EVENT_BACK
};

struct spw_event {
    enum spw_event_kind kind;
    const struct spw_span *spans;
    size_t span_count;
    bool in_place;            /* SPW_EVENT_ACCESS: no chunk can move now */
    struct spw_limits limits; /* SPW_EVENT_LIMITS */
    bool imposed;      /* SPW_EVENT_LIMITS: there are no more frames, whatever was promised */
    size_t moves_made; /* SPW_EVENT_ABANDON */
    bool for_good;     /* SPW_EVENT_ABANDON: plan nothing further */
};

struct spw_pager_counts {
    uint64_t allocated_bytes, peak_allocated_bytes;
    uint64_t hits, misses, prefetches, evictions, abandoned_moves;
    uint64_t bytes_to_device, bytes_to_host, bytes_in_place;
};

struct spw_pager;

/* Its limits start at zero. Returns NULL when out of memory. */
struct spw_pager *spw_pager_create(const struct spw_policy *policy, uint64_t chunk_bytes,
                                   uint32_t chunk_count);
void spw_pager_destroy(struct spw_pager *pager);

/*
 * Returns false if the event is refused, which changes nothing. Otherwise `plan` is what to do,
 * often nothing; its moves last until the next plan that has any.
 */
bool spw_pager_tell(struct spw_pager *pager, const struct spw_event *event, struct spw_plan *plan);

const struct spw_pager_counts *spw_pager_counts(const struct spw_pager *pager);
struct spw_limits spw_pager_limits(const struct spw_pager *pager);
enum spw_place spw_pager_place(const struct spw_pager *pager, uint32_t chunk);

uint64_t spw_pager_resident_bytes(const struct spw_pager *pager, const struct spw_span *span);
bool spw_pager_is_leased(const struct spw_pager *pager, uint32_t chunk);
bool spw_pager_is_gated(const struct spw_pager *pager, uint32_t chunk);
uint32_t spw_pager_allocated_chunks(const struct spw_pager *pager);
uint32_t spw_pager_chunks_on_host(const struct spw_pager *pager);

/* How many chunks may have allocations in them under such limits. */
uint64_t spw_limits_chunks(struct spw_limits limits);

/* How many of the device frames are left spare while paging, to keep both copy streams busy. */
uint32_t spw_limits_spare_frames(struct spw_limits limits);

/* The lowest host limit that would be accepted, were `extra_chunks` more allocated. */
uint64_t spw_pager_host_frames_needed(const struct spw_pager *pager, uint64_t extra_chunks);

/* Loops over the numbers of the chunks that a span overlaps. */
#define EACH_CHUNK(chunk, span, chunk_bytes)                                                       \
    for (uint32_t chunk = (uint32_t)((span)->offset / (chunk_bytes));                              \
         (uint64_t)(chunk) * (chunk_bytes) < (span)->offset + (span)->size; (chunk)++)

#endif
