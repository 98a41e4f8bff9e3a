/*
 * A policy ranks the chunks that are on the device: whom to evict, and whether to admit.
 *
 * The pager calls it from one thread at a time. A fault is miss(), then evict() for as long as
 * room is short, then insert(). Only create() may fail.
 */
#ifndef SPILLWAY_POLICY_H
#define SPILLWAY_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#define SPW_NO_CHUNK UINT32_MAX

/* What one lease or prefetch wants of one chunk. */
struct spw_policy_access {
    uint32_t chunk;
    uint64_t volume; /* bytes that would cross the bus if it were served in place */
    bool writes;
    bool movable; /* a miss: the pager is able to make room and move the chunk in */
    bool awaited; /* a hit: the chunk was inserted ahead of this use, so it is no second use */
};

/* Tells which chunks must stay: the leased and the pinned. */
struct spw_policy_holds {
    bool (*held)(const void *context, uint32_t chunk);
    const void *context;
};

struct spw_policy {
    const char *name;

    /* Chunks are numbered from 0 to chunk_count - 1. Returns NULL when out of memory. */
    void *(*create)(uint32_t chunk_count);
    void (*destroy)(void *state);

    /* Optional. The device now has room for this many chunks; the pager evicts any excess. */
    void (*resize)(void *state, uint32_t capacity);

    /* Optional. */
    void (*hit)(void *state, const struct spw_policy_access *access);

    /* Optional. Returns false to have the access served in place. */
    bool (*miss)(void *state, const struct spw_policy_access *access);

    /*
     * Removes and returns a chunk that is not held, or SPW_NO_CHUNK if there is none. `incoming`
     * is the chunk that needs the room, or SPW_NO_CHUNK when the capacity has shrunk.
     */
    uint32_t (*evict)(void *state, uint32_t incoming, const struct spw_policy_holds *holds);

    void (*insert)(void *state, uint32_t chunk);

    /* Drops all that is known of a chunk, whether it is on the device or not. */
    void (*forget)(void *state, uint32_t chunk);
};

#endif
