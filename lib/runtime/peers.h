/*
 * Other GPUs' spare memory, as a tier before the host. To the pager, a chunk there is on the host,
 * and is charged to the host limit: so it can always make way when its lender is needed.
 */
#ifndef SPW_RUNTIME_PEERS_H
#define SPW_RUNTIME_PEERS_H

#include "lib/runtime/device.h"

/* With the turn, and no lock: finds room on peers for what a plan evicts, as far as there is any.
 */
void spw_peers_make_room(struct spw_device *device, struct spw_plan plan);

/* With the turn and the lock: moves on whatever a lender can no longer spare. */
void spw_peers_give_way(struct spw_device *device);

/* With the lock and no turn: this process stops borrowing from a GPU for now. False if no frame
 * went. */
bool spw_peers_repay(int gpu);

/* The same for good, before that GPU's primary context is reset. */
void spw_peers_leave(int gpu);

/* Once the mover is closed. */
void spw_peers_close(struct spw_device *device);

void spw_peers_disown(struct spw_device *device);

/* Without the turn: opens the device's frames to another GPU. */
spw_status spw_peers_admit(struct spw_device *device, int gpu);

#endif
