/* Taking turns at a device's pager and mover. */
#include "lib/runtime/runtime.h"

/* How long to live with fewer frames than the budget before asking the driver again. */
#define SQUEEZE_TIME (1000 * SPW_MILLISECOND)

static spw_time next_deadline(void)
{
    return spw_now() + spw_runtime.settings.deadline_ms * SPW_MILLISECOND;
}

bool spw_device_tell(struct spw_device *device, enum spw_event_kind kind,
                     const struct spw_span *spans, size_t count)
{
    struct spw_event event = {.kind = kind, .spans = spans, .span_count = count};
    struct spw_plan none;

    return spw_pager_tell(device->pager, &event, &none);
}

bool spw_device_is_moving(const struct spw_device *device, const struct spw_span *span)
{
    if (spw_turn_is_free(device))
        return false;
    EACH_CHUNK (id, span, device->mover.chunk_bytes) {
        if (device->moving[id])
            return true;
    }
    return false;
}

static void pass_turn(struct spw_device *device)
{
    device->tickets_served++;
    pthread_cond_broadcast(&spw_runtime.turn_ended);
}

spw_status spw_turn_take(struct spw_device *device)
{
    uint64_t ticket = device->tickets_given++;

    while (device->tickets_served != ticket)
        pthread_cond_wait(&spw_runtime.turn_ended, &spw_runtime.lock);

    spw_status status = spw_context_enter(device->gpu.context, &device->turn_scope);

    if (status != SPW_OK)
        pass_turn(device);
    return status;
}

void spw_turn_end(struct spw_device *device)
{
    spw_context_leave(&device->turn_scope);
    pass_turn(device);
}

static void mark_moving(struct spw_device *device, struct spw_plan plan, bool moving)
{
    for (size_t i = 0; i < plan.count; i++) {
        if (spw_move_remaps(&plan.moves[i]))
            device->moving[plan.moves[i].chunk] = moving;
    }
}

/* Something else has taken memory that the budget counted on: page within what there is. */
static void notice_refusal(struct spw_device *device)
{
    struct spw_frames *frames = &device->mover.device;

    if (frames->refused) {
        device->squeezed_frames = frames->count;
        device->squeezed_until = spw_now() + SQUEEZE_TIME;
    }
    frames->refused = false;
}

static spw_status carry_out(struct spw_device *device, struct spw_plan plan, bool is_fallback)
{
    struct spw_event abandon = {.kind = SPW_EVENT_ABANDON, .for_good = is_fallback};

    if (plan.count == 0)
        return SPW_OK;

    spw_time deadline = next_deadline();

    mark_moving(device, plan, true);
    pthread_mutex_unlock(&spw_runtime.lock);
    spw_status status = spw_mover_carry_out(&device->mover, plan, deadline, &abandon.moves_made);
    pthread_mutex_lock(&spw_runtime.lock);
    mark_moving(device, plan, false);
    notice_refusal(device);

    if (status != SPW_OK) {
        spw_pager_tell(device->pager, &abandon, &plan);

        spw_status fallback = carry_out(device, plan, true);

        status = fallback != SPW_OK ? fallback : status;
    }
    return status;
}

bool spw_turn_page(struct spw_device *device, const struct spw_event *event, spw_status *moved)
{
    struct spw_plan plan;

    if (!spw_pager_tell(device->pager, event, &plan))
        return false;

    spw_status status = carry_out(device, plan, false);

    if (moved)
        *moved = status;
    return true;
}

/* Limits */

static struct spw_limits wanted_limits(const struct spw_device *device)
{
    struct spw_limits limits = {device->sizing.budget_frames, device->host_share};

    if (device->squeezed_frames > 0 && device->squeezed_frames < limits.device_frames &&
        spw_now() < device->squeezed_until)
        limits.device_frames = device->squeezed_frames;
    return limits;
}

static bool holds_too_much(const struct spw_device *device, struct spw_limits limits)
{
    const struct spw_mover *mover = &device->mover;

    return mover->device.gauge.bytes > limits.device_frames * mover->chunk_bytes ||
           mover->host.gauge.bytes > limits.host_frames * mover->chunk_bytes;
}

bool spw_device_limits_pending(const struct spw_device *device)
{
    struct spw_limits wanted = wanted_limits(device), told = spw_pager_limits(device->pager);

    return wanted.device_frames != told.device_frames || wanted.host_frames != told.host_frames ||
           holds_too_much(device, wanted);
}

bool spw_turn_apply_limits(struct spw_device *device)
{
    struct spw_mover *mover = &device->mover;
    struct spw_event event = {.kind = SPW_EVENT_LIMITS, .limits = wanted_limits(device)};
    struct spw_plan plan;

    if (!spw_pager_tell(device->pager, &event, &plan)) {
        /* What has been promised outweighs a squeeze: the rest is served in place. */
        device->squeezed_frames = 0;
        event.limits = wanted_limits(device);
        if (!spw_pager_tell(device->pager, &event, &plan))
            return false;
    }
    mover->device.limit = event.limits.device_frames;
    mover->host.limit = event.limits.host_frames;
    mover->device.resting = mover->host.resting = spw_limits_spare_frames(event.limits);
    carry_out(device, plan, false);

    if (holds_too_much(device, event.limits)) {
        spw_time deadline = next_deadline();

        pthread_mutex_unlock(&spw_runtime.lock);
        spw_frames_trim(&mover->device, mover->device.limit, deadline);
        spw_frames_trim(&mover->host, mover->host.limit, deadline);
        pthread_mutex_lock(&spw_runtime.lock);
    }
    return true;
}
