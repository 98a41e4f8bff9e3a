/* Using a trained model. */
#include <math.h>
#include <stdlib.h>

#include "kernels/gbdt.h"
#include "kernels/pages.h"

struct prediction {
    const struct spw_model *model;
    const struct spw_matrix *matrix;
    double *results;
};

static spw_status predict_page(struct spw_session *session, struct spw_page page, void *argument)
{
    struct spw_ensemble *ensemble = argument;

    return SPW_LAUNCH(session, predict, spw_grid_over(page.rows, ensemble->outputs, 1), &page,
                      ensemble);
}

static double decide(const struct spw_model *model, const float *margins, size_t stride)
{
    size_t best = 0;

    if (model->loss == SPW_SQUARED)
        return model->label_offset + model->label_scale * margins[0];
    if (model->loss == SPW_LOGISTIC)
        return margins[0] > 0;
    for (size_t output = 1; output < model->outputs; output++)
        best = margins[output * stride] > margins[best * stride] ? output : best;
    return (double)best;
}

static spw_status collect(struct spw_session *session, const struct spw_pages *pages,
                          const struct prediction *prediction)
{
    size_t bytes = pages->page_rows * pages->row_bytes[SPW_MARGINS];
    float *margins = malloc(bytes);
    double *result = prediction->results;
    spw_status status = margins ? SPW_OK : SPW_FAIL_MALLOC();

    for (size_t number = 0; number < pages->count && status == SPW_OK; number++) {
        struct spw_page page = spw_pages_at(pages, number);

        status = spw_session_download(session, margins, page.margins, bytes);
        for (size_t row = 0; row < page.rows && status == SPW_OK; row++)
            *result++ = decide(prediction->model, margins + row, page.stride);
    }
    free(margins);
    return status;
}

static size_t tree_count(const struct spw_model *model)
{
    return (size_t)model->rounds * model->outputs;
}

static spw_status predict(struct spw_session *session, void *argument)
{
    const struct prediction *prediction = argument;
    const struct spw_model *model = prediction->model;
    size_t bytes = tree_count(model) * model->tree_nodes * sizeof *model->nodes;
    struct spw_node *nodes;
    struct spw_pages pages;

    SPW_TRY(spw_session_allocate(session, &nodes, bytes));
    SPW_TRY(spw_session_upload(session, nodes, model->nodes, bytes));
    SPW_TRY(spw_pages_create(session, prediction->matrix, model->cuts, model->outputs, 0, &pages));

    struct spw_ensemble ensemble = {nodes,           model->rounds,
                                    model->outputs,  model->tree_nodes,
                                    .restart = true, model->base_margin};
    const spw_range trees = {nodes, bytes, SPW_READ, SPW_REUSE, 0};
    const struct spw_scan scan = {
        .arrays[SPW_BINS].access = SPW_READ,
        .arrays[SPW_MARGINS] = {.access = SPW_OVERWRITE, .pattern = SPW_STREAM},
        .shared = &trees,
        .shared_count = 1,
        .launch = predict_page,
        .argument = &ensemble,
    };

    SPW_TRY(spw_pages_scan(session, &pages, &scan));
    return collect(session, &pages, prediction);
}

spw_status spw_model_predict(const struct spw_model *model, const struct spw_matrix *matrix,
                             double *predictions)
{
    struct prediction prediction = {model, matrix, NULL};

    if (matrix->columns != model->features || matrix->rows == 0)
        return SPW_FAIL(SPW_ERR_INVALID, "the model needs rows of %u features", model->features);
    prediction.results = predictions;
    return spw_session_run(predict, &prediction);
}

/* FNV-1a */
static void mix(uint64_t *hash, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *hash = (*hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
}

#define MIX(hash, value) mix(hash, &(value), sizeof(value))

static void mix_tree(uint64_t *hash, const struct spw_model *model, const struct spw_node *tree,
                     size_t number)
{
    const struct spw_node *node = &tree[number];

    MIX(hash, node->splits);
    if (!node->splits) {
        MIX(hash, node->value);
        return;
    }

    const struct spw_cuts *cuts = &model->cuts[node->feature];
    float cut = node->last_left_bin < cuts->count ? cuts->values[node->last_left_bin] : INFINITY;

    MIX(hash, node->feature);
    MIX(hash, cut);
    MIX(hash, node->missing_left);
    mix_tree(hash, model, tree, 2 * number);
    mix_tree(hash, model, tree, 2 * number + 1);
}

uint64_t spw_model_hash(const struct spw_model *model)
{
    uint64_t hash = 0xcbf29ce484222325U;

    MIX(&hash, model->loss);
    MIX(&hash, model->outputs);
    MIX(&hash, model->base_margin);
    MIX(&hash, model->label_offset);
    MIX(&hash, model->label_scale);
    for (size_t tree = 0; tree < tree_count(model); tree++)
        mix_tree(&hash, model, model->nodes + tree * model->tree_nodes, 1);
    return hash;
}

void spw_model_free(struct spw_model *model)
{
    free(model->nodes);
    free(model->cuts);
    *model = (struct spw_model){0};
}
