/* The host's loop. It submits a batch's training without waiting, and then prepares the next batch.
 */
#include "kernels/gnn/gnn.h"

#include <stdlib.h>

#include "kernels/gnn/network.h"
#include "kernels/hash.h"
#include "kernels/random.h"

enum purpose { WEIGHTS, SHUFFLES, DRAWS, DROPOUT, SCORING };

struct trainer {
    const struct spw_graph *graph;
    const struct spw_gnn_settings *settings;
    struct spw_gnn_result *result;
    struct spw_topology topology;
    struct spw_shape shape;
    struct spw_target *targets; /* of one part */
    struct spw_verdict *verdicts;

    struct spw_paged_graph paged;
    struct spw_sampler sampler;
    struct spw_network network;
};

static uint64_t seed_for(const struct trainer *trainer, enum purpose purpose, uint64_t place)
{
    return spw_random(spw_random(trainer->settings->seed, purpose), place);
}

static size_t list_targets(struct trainer *trainer, enum spw_part part)
{
    size_t count = 0;

    for (uint32_t node = 0; node < trainer->graph->features.rows; node++) {
        uint32_t id = trainer->topology.given_ids[node];

        if (trainer->graph->parts[id] == part)
            trainer->targets[count++] = (struct spw_target){node, trainer->graph->labels[id]};
    }
    return count;
}

static void shuffle(struct spw_target *targets, size_t count, uint64_t seed)
{
    for (size_t i = count; i > 1; i--) {
        struct spw_target *other = &targets[spw_random_below(seed, i, (uint32_t)i)],
                          last = targets[i - 1];

        targets[i - 1] = *other;
        *other = last;
    }
}

/* An epoch's batches are evened out, so that no step rests on a few nodes. */
static spw_status train(struct trainer *trainer)
{
    const struct spw_gnn_settings *settings = trainer->settings;
    size_t count = list_targets(trainer, SPW_TRAIN),
           batches = spw_divide_up(count, trainer->shape.targets);

    for (size_t step = 0; step < settings->epochs * batches; step++) {
        size_t first = step % batches * count / batches,
               end = (step % batches + 1) * count / batches;
        const struct spw_graph_batch *batch;

        if (first == 0)
            shuffle(trainer->targets, count, seed_for(trainer, SHUFFLES, step));
        SPW_TRY(spw_sampler_next(&trainer->sampler, &trainer->paged, trainer->targets + first,
                                 (uint32_t)(end - first), seed_for(trainer, DRAWS, step), &batch));
        SPW_TRY(spw_network_pass(&trainer->network, batch, (float)settings->dropout,
                                 seed_for(trainer, DROPOUT, step), true));
        SPW_TRY(spw_network_step(&trainer->network, (float)settings->rate, (float)settings->decay));
        trainer->result->counts = trainer->sampler.counts;
        if (settings->progress)
            settings->progress(step + 1, settings->epochs * batches);
    }
    return SPW_OK;
}

static spw_status score(struct trainer *trainer, enum spw_part part)
{
    struct spw_network *network = &trainer->network;
    size_t total = list_targets(trainer, part);

    for (size_t first = 0; first < total; first += trainer->shape.targets) {
        const struct spw_target *targets = trainer->targets + first;
        uint32_t count = (uint32_t)spw_least(trainer->shape.targets, total - first);
        const struct spw_graph_batch *batch;

        SPW_TRY(spw_sampler_next(&trainer->sampler, &trainer->paged, targets, count,
                                 seed_for(trainer, SCORING, first), &batch));
        SPW_TRY(spw_network_pass(network, batch, 0, 0, false));
        SPW_TRY(spw_session_download(network->session, trainer->verdicts, network->layers.verdicts,
                                     count * sizeof *trainer->verdicts));
        for (size_t i = 0; i < count; i++)
            trainer->result->right[part] += trainer->verdicts[i].guess == targets[i].label;
    }
    return SPW_OK;
}

static spw_status hash_weights(struct spw_network *network, uint64_t *hash)
{
    size_t bytes = network->adam.count * sizeof(float);
    float *weights = malloc(bytes);
    spw_status status =
        weights ? spw_session_download(network->session, weights, network->adam.weights, bytes)
                : SPW_FAIL_MALLOC();

    *hash = SPW_HASH_START;
    if (status == SPW_OK)
        spw_hash_bytes(hash, weights, bytes);
    free(weights);
    return status;
}

/* The workspace is made and touched first, so that the graph gets only the room that is left. */
static spw_status run(struct spw_session *session, void *argument)
{
    struct trainer *trainer = argument;
    const struct spw_graph *graph = trainer->graph;

    SPW_TRY(spw_network_create(session, trainer->shape, seed_for(trainer, WEIGHTS, 0),
                               &trainer->network));
    SPW_TRY(spw_sampler_create(session, trainer->shape, graph->features.rows,
                               spw_store_chunks(session, graph, &trainer->topology),
                               &trainer->sampler));
    SPW_TRY(spw_store_upload(session, graph, &trainer->topology, &trainer->paged));
    SPW_TRY(train(trainer));
    SPW_TRY(score(trainer, SPW_VALID));
    SPW_TRY(score(trainer, trainer->result->nodes[SPW_TEST] ? SPW_TEST : SPW_TRAIN));
    trainer->result->counts = trainer->sampler.counts;
    return hash_weights(&trainer->network, &trainer->result->hash);
}

static spw_status check(const struct spw_graph *graph, const struct spw_gnn_settings *settings,
                        const struct spw_gnn_result *result)
{
    size_t sources =
        (size_t)spw_least(settings->batch, result->nodes[SPW_TRAIN]) * (settings->fanout + 1);

    if (result->nodes[SPW_TRAIN] == 0 || graph->classes < 2 || graph->features.columns == 0)
        return SPW_FAIL(SPW_ERR_INVALID,
                        "a graph needs features, two classes and a node to train on");
    if (settings->hidden % SPW_STRIP != 0 || settings->hidden < 1 ||
        settings->hidden > SPW_MAX_HIDDEN)
        return SPW_FAIL(SPW_ERR_INVALID, "the hidden units must be a multiple of %d, up to %d",
                        SPW_STRIP, SPW_MAX_HIDDEN);
    if (settings->batch < 1 || settings->fanout < 1 || settings->fanout > SPW_MAX_FANOUT ||
        sources * spw_most(settings->fanout + 1, settings->hidden) > SPW_MAX_INPUTS)
        return SPW_FAIL(SPW_ERR_INVALID,
                        "a batch is too large for this fan-out and these hidden units");
    return SPW_OK;
}

spw_status spw_gnn_train(const struct spw_graph *graph, const struct spw_gnn_settings *settings,
                         struct spw_gnn_result *result)
{
    size_t nodes = graph->features.rows;

    *result = (struct spw_gnn_result){0};
    for (size_t node = 0; node < nodes; node++)
        result->nodes[graph->parts[node]]++;
    SPW_TRY(check(graph, settings, result));

    uint32_t targets = (uint32_t)spw_least(settings->batch, result->nodes[SPW_TRAIN]);
    struct trainer trainer = {
        .graph = graph,
        .settings = settings,
        .result = result,
        .shape = {targets, settings->fanout + 1, settings->fanout + 1,
                  (uint32_t)graph->features.columns, settings->hidden, graph->classes,
                  (uint32_t)spw_divide_up(graph->classes, SPW_STRIP) * SPW_STRIP},
        .targets = calloc(nodes, sizeof(struct spw_target)),
        .verdicts = calloc(targets, sizeof(struct spw_verdict)),
    };
    spw_status status = trainer.targets && trainer.verdicts
                            ? spw_topology_build(graph, &trainer.topology)
                            : SPW_FAIL_MALLOC();

    if (status == SPW_OK) {
        result->edges = trainer.topology.offsets[nodes] / 2;
        status = spw_session_run(0, run, &trainer);
    }
    spw_store_free(&trainer.paged);
    spw_sampler_free(&trainer.sampler);
    spw_topology_free(&trainer.topology);
    free(trainer.verdicts);
    free(trainer.targets);
    return status;
}
