/*
 * The host's side of training. Trees grow level by level, and each level is one pass over the
 * pages. The trees of several classes share a pass, as far as their histograms stay small.
 */
#include "kernels/gbdt.h"

#include <math.h>
#include <stdlib.h>

#include "kernels/pages.h"

/* Histograms may take this many bytes, or this part of the table's; one tree's take what they must.
 */
enum { HISTOGRAM_BYTES = 4 << 20, HISTOGRAM_SHARE = 6 };

enum { MOST_GROUPS = 65535, GLOBAL_GROUP_FEATURES = 32 };

struct grouping {
    uint32_t start, count; /* in the tables */
    bool shared;
};

struct trainer {
    const struct spw_matrix *matrix;
    const double *labels;
    const struct spw_gbdt_settings *settings;
    struct spw_model *model;
    struct spw_split_rules rules;
    uint32_t cells, trees_at_once;
    struct grouping groupings[SPW_MAX_DEPTH];

    /* In paged memory. */
    struct spw_pages pages;
    uint32_t *tables; /* the features' first cells, then each level's groups */
    size_t table_bytes;
    struct spw_node *nodes; /* this round's trees and the last one's */
    uint32_t *slots;
    struct spw_cell *histograms;

    /* Where the training is. */
    uint32_t round, first_output;
    struct spw_level level;
    size_t passes_done;
};

static uint32_t built_at(uint32_t depth)
{
    return depth == 0 ? 1 : 1U << (depth - 1);
}

static size_t round_nodes(const struct spw_model *model)
{
    return (size_t)model->outputs * model->tree_nodes;
}

static struct spw_node *nodes_of_round(const struct trainer *trainer, uint32_t round)
{
    return trainer->nodes + round % 2 * round_nodes(trainer->model);
}

/* Setting up */

/* Packs features into groups whose histograms fit shared memory. Fails if one alone does not. */
static bool group_for_shared(const uint32_t *first_cells, uint32_t features, uint32_t built,
                             uint32_t *groups, uint32_t *count)
{
    uint32_t room = SPW_SHARED_CELLS / built;

    *count = 0;
    for (uint32_t feature = 0; feature < features; feature++) {
        if (first_cells[feature + 1] - first_cells[feature] > room)
            return false;
        if (*count == 0 || first_cells[feature + 1] - first_cells[groups[*count - 1]] > room)
            groups[(*count)++] = feature;
    }
    return *count <= MOST_GROUPS;
}

/* Returns how many words it has filled. */
static size_t fill_tables(struct trainer *trainer, uint32_t *tables)
{
    uint32_t features = trainer->model->features, end = features + 1;

    for (uint32_t feature = 0; feature < features; feature++)
        tables[feature + 1] = tables[feature] + trainer->model->cuts[feature].count + 2;
    trainer->cells = tables[features];

    for (uint32_t depth = 0; depth < trainer->settings->depth; depth++) {
        uint32_t *groups = tables + end, count;
        bool shared = group_for_shared(tables, features, built_at(depth), groups, &count);

        if (!shared) {
            for (count = 0; count * GLOBAL_GROUP_FEATURES < features; count++)
                groups[count] = count * GLOBAL_GROUP_FEATURES;
        }
        groups[count] = features;
        trainer->groupings[depth] = (struct grouping){end, count, shared};
        end += count + 1;
    }
    return end;
}

static spw_status upload_tables(struct spw_session *session, struct trainer *trainer)
{
    uint32_t *tables = calloc(
        (size_t)(trainer->settings->depth + 1) * (trainer->model->features + 1), sizeof *tables);

    if (!tables)
        return SPW_FAIL_MALLOC();
    trainer->table_bytes = fill_tables(trainer, tables) * sizeof *tables;

    spw_status status = spw_session_allocate(session, &trainer->tables, trainer->table_bytes);

    if (status == SPW_OK)
        status = spw_session_upload(session, trainer->tables, tables, trainer->table_bytes);
    free(tables);
    return status;
}

static spw_status upload_labels(struct spw_session *session, const struct trainer *trainer)
{
    const struct spw_model *model = trainer->model;
    size_t rows = trainer->matrix->rows;
    float *labels = calloc(rows, sizeof *labels);

    if (!labels)
        return SPW_FAIL_MALLOC();
    for (size_t row = 0; row < rows; row++)
        labels[row] = (float)((trainer->labels[row] - model->label_offset) / model->label_scale);

    spw_status status = spw_session_upload(session, trainer->pages.arrays[SPW_LABELS], labels,
                                           rows * sizeof *labels);

    free(labels);
    return status;
}

static spw_status allocate_workspace(struct spw_session *session, struct trainer *trainer)
{
    const struct spw_model *model = trainer->model;
    size_t tree_bytes = sizeof(struct spw_cell) * trainer->cells << (trainer->settings->depth - 1);
    size_t share = trainer->matrix->rows * trainer->matrix->columns / HISTOGRAM_SHARE;

    /* Each tree also has a gradient and a position for every row. */
    size_t row_bytes = trainer->matrix->rows * (sizeof(struct spw_gradient) + sizeof(uint16_t));
    size_t fit = (share > HISTOGRAM_BYTES ? share : HISTOGRAM_BYTES) / (tree_bytes + row_bytes);
    size_t batches = spw_divide_up(model->outputs, fit ? fit : 1);
    size_t trees = spw_divide_up(model->outputs, batches);

    trainer->trees_at_once = (uint32_t)trees;
    SPW_TRY(spw_session_allocate(session, &trainer->histograms, trees * tree_bytes));
    SPW_TRY(spw_session_allocate(session, &trainer->slots,
                                 trees * model->tree_nodes * sizeof *trainer->slots));
    return spw_session_allocate(session, &trainer->nodes,
                                2 * round_nodes(model) * sizeof *trainer->nodes);
}

/* One level */

/* The first pass of a round brings the margins up to date, which saves a pass of its own. */
static bool starts_round(const struct trainer *trainer)
{
    return trainer->first_output == 0 && trainer->level.depth == 0;
}

static spw_status update_margins(struct spw_session *session, const struct trainer *trainer,
                                 struct spw_page page)
{
    const struct spw_model *model = trainer->model;
    struct spw_ensemble last_round = {
        .nodes = nodes_of_round(trainer, trainer->round + 1),
        .rounds = trainer->round > 0,
        .outputs = model->outputs,
        .tree_nodes = model->tree_nodes,
        .restart = trainer->round == 0,
        .base_margin = model->base_margin,
    };

    return SPW_LAUNCH(session, predict, spw_grid_over(page.rows, model->outputs, 1), &page,
                      &last_round);
}

static spw_status add_page(struct spw_session *session, struct spw_page page, void *argument)
{
    struct trainer *trainer = argument;
    struct spw_level *level = &trainer->level;
    struct grouping grouping = trainer->groupings[level->depth];
    struct spw_grid rows = spw_grid_over(page.rows, level->trees, 1);
    struct spw_grid tiles = {spw_divide_up(page.rows, SPW_TILE_ROWS), grouping.count, level->trees,
                             SPW_BLOCK_THREADS};

    if (starts_round(trainer))
        SPW_TRY(update_margins(session, trainer, page));
    if (level->depth == 0)
        SPW_TRY(SPW_LAUNCH(session, gradients, rows, &page, &trainer->model->loss,
                           &trainer->model->outputs, &trainer->first_output));
    else
        SPW_TRY(SPW_LAUNCH(session, route, rows, &page, level));
    return grouping.shared ? SPW_LAUNCH(session, histogram_shared, tiles, &page, level)
                           : SPW_LAUNCH(session, histogram_global, tiles, &page, level);
}

static spw_range use(const void *address, size_t size, spw_access access)
{
    return (spw_range){address, size, access, SPW_REUSE, 0};
}

static size_t slot_cells(const struct spw_level *level)
{
    return (size_t)level->trees * level->cells;
}

static spw_status build_histograms(struct spw_session *session, struct trainer *trainer)
{
    const struct spw_level *level = &trainer->level;
    struct spw_cell *built =
        level->histograms + (level->depth ? level->built : 0) * slot_cells(level);
    const spw_range shared[] = {
        use(built, level->built * slot_cells(level) * sizeof *built, SPW_WRITE),
        use(trainer->nodes, 2 * round_nodes(trainer->model) * sizeof *trainer->nodes, SPW_READ),
        use(trainer->tables, trainer->table_bytes, SPW_READ),
    };
    bool root = level->depth == 0;
    struct spw_scan scan = {
        .arrays[SPW_BINS] = {.access = SPW_READ, .pattern = SPW_STREAM},
        .arrays[SPW_GRADIENTS].access = root ? SPW_OVERWRITE : SPW_READ,
        .arrays[SPW_POSITIONS].access = root ? SPW_OVERWRITE : SPW_WRITE,
        .shared = shared,
        .shared_count = sizeof shared / sizeof *shared,
        .launch = add_page,
        .argument = trainer,
        .repeats = true,
    };

    if (root) {
        scan.arrays[SPW_LABELS] = (spw_range){.access = SPW_READ, .pattern = SPW_STREAM};
        scan.arrays[SPW_MARGINS] = (spw_range){
            .access = starts_round(trainer) ? SPW_WRITE : SPW_READ, .pattern = SPW_STREAM};
    }
    SPW_TRY(spw_session_clear(session, built, shared[0].size));
    return spw_pages_scan(session, &trainer->pages, &scan);
}

static spw_status find_splits(struct spw_session *session, struct trainer *trainer)
{
    struct spw_level *level = &trainer->level;
    size_t width = (size_t)1 << level->depth, nodes = (size_t)level->trees * level->tree_nodes;
    const spw_range ranges[] = {
        use(level->histograms, width * slot_cells(level) * sizeof(struct spw_cell), SPW_WRITE),
        use(level->nodes, nodes * sizeof *level->nodes, SPW_WRITE),
        use(level->slots, nodes * sizeof *level->slots, SPW_WRITE),
        use(trainer->tables, trainer->table_bytes, SPW_READ),
    };
    struct spw_grid grid = {width, level->trees, 1, 32};
    spw_status status = SPW_OK;
    spw_lease lease;

    while (grid.threads < level->features && grid.threads < SPW_SPLIT_THREADS)
        grid.threads *= 2;
    SPW_TRY(spw_acquire(ranges, sizeof ranges / sizeof *ranges, session->stream, &lease));
    if (level->depth > 0)
        status = SPW_LAUNCH(session, subtract,
                            spw_grid_over(level->cells, level->built, level->trees), level);
    if (status == SPW_OK)
        status = SPW_LAUNCH(session, split, grid, level, &trainer->rules);
    return spw_session_release(lease, status);
}

/* Rounds */

static spw_status grow_trees(struct spw_session *session, struct trainer *trainer)
{
    const struct spw_gbdt_settings *settings = trainer->settings;
    const struct spw_model *model = trainer->model;
    uint32_t left = model->outputs - trainer->first_output;
    size_t passes = spw_divide_up(model->outputs, trainer->trees_at_once) * settings->depth;
    struct spw_level *level = &trainer->level;

    *level = (struct spw_level){
        .nodes = nodes_of_round(trainer, trainer->round) +
                 (size_t)trainer->first_output * model->tree_nodes,
        .slots = trainer->slots,
        .histograms = trainer->histograms,
        .first_cells = trainer->tables,
        .trees = left < trainer->trees_at_once ? left : trainer->trees_at_once,
        .tree_nodes = model->tree_nodes,
        .features = model->features,
        .cells = trainer->cells,
    };
    for (; level->depth < settings->depth; level->depth++) {
        level->built = built_at(level->depth);
        level->groups = trainer->tables + trainer->groupings[level->depth].start;
        SPW_TRY(build_histograms(session, trainer));
        SPW_TRY(find_splits(session, trainer));
        if (settings->progress)
            settings->progress(++trainer->passes_done, passes * settings->rounds);
    }
    return spw_discard(level->histograms, slot_cells(level) * sizeof(struct spw_cell)
                                              << (settings->depth - 1));
}

static spw_status train(struct spw_session *session, void *argument)
{
    struct trainer *trainer = argument;
    const struct spw_model *model = trainer->model;
    size_t round_bytes = round_nodes(model) * sizeof *model->nodes;

    SPW_TRY(upload_tables(session, trainer));
    SPW_TRY(allocate_workspace(session, trainer));
    SPW_TRY(spw_pages_create(session, trainer->matrix, model->cuts, model->outputs,
                             trainer->trees_at_once, &trainer->pages));
    SPW_TRY(upload_labels(session, trainer));
    for (; trainer->round < model->rounds; trainer->round++) {
        struct spw_node *nodes = nodes_of_round(trainer, trainer->round);

        SPW_TRY(spw_session_clear(session, nodes, round_bytes));
        for (trainer->first_output = 0; trainer->first_output < model->outputs;
             trainer->first_output += trainer->trees_at_once)
            SPW_TRY(grow_trees(session, trainer));
        SPW_TRY(spw_session_download(session, model->nodes + trainer->round * round_nodes(model),
                                     nodes, round_bytes));
    }
    return SPW_OK;
}

/* Boosting starts from the best constant. Numeric labels are scaled to within 1, for SPW_UNIT. */
static void choose_start(struct spw_model *model, const double *labels, size_t rows)
{
    double mean = 0, widest = 0;
    int exponent;

    for (size_t row = 0; row < rows; row++)
        mean += labels[row];
    mean /= (double)rows;
    model->label_scale = 1;
    if (model->loss == SPW_LOGISTIC)
        model->base_margin = (float)fmax(-16, fmin(16, log(mean / (1 - mean))));
    if (model->loss != SPW_SQUARED)
        return;
    for (size_t row = 0; row < rows; row++)
        widest = fmax(widest, fabs(labels[row] - mean));
    frexp(widest, &exponent);
    model->label_offset = mean;
    model->label_scale = ldexp(1, exponent);
}

static spw_status check(const struct spw_matrix *matrix, const struct spw_gbdt_settings *settings)
{
    if (matrix->rows < 1 || matrix->rows > UINT32_MAX)
        return SPW_FAIL(SPW_ERR_INVALID, "training needs 1 to %u rows", UINT32_MAX);
    if (matrix->columns < 1 || matrix->columns > SPW_MAX_FEATURES)
        return SPW_FAIL(SPW_ERR_INVALID, "training needs 1 to %d features", SPW_MAX_FEATURES);
    if (settings->classes == 1 || settings->classes > SPW_MAX_CLASSES || settings->rounds < 1 ||
        settings->depth < 1 || settings->depth > SPW_MAX_DEPTH || settings->bins < 2)
        return SPW_FAIL(SPW_ERR_INVALID, "the classes, rounds, depth or bins are out of range");
    return SPW_OK;
}

spw_status spw_gbdt_train(const struct spw_matrix *matrix, const double *labels,
                          const struct spw_gbdt_settings *settings, struct spw_model *trained)
{
    SPW_TRY(check(matrix, settings));

    unsigned classes = settings->classes;
    struct spw_model model = {
        .loss = classes == 0   ? SPW_SQUARED
                : classes == 2 ? SPW_LOGISTIC
                               : SPW_SOFTMAX,
        .features = (uint32_t)matrix->columns,
        .outputs = classes > 2 ? classes : 1,
        .rounds = settings->rounds,
        .tree_nodes = 2U << settings->depth,
    };

    /* XGBoost's defaults. Its least gain would depend on the scale of numeric labels. */
    struct trainer trainer = {
        .matrix = matrix,
        .labels = labels,
        .settings = settings,
        .model = &model,
        .rules = {settings->eta, .lambda = 1, .min_child_weight = 1,
                  .min_gain = classes ? 1e-6 : 0},
    };

    choose_start(&model, labels, matrix->rows);
    model.nodes = calloc(model.rounds * round_nodes(&model), sizeof *model.nodes);

    spw_status status =
        model.nodes ? spw_cuts_find(matrix, settings->bins, &model.cuts) : SPW_FAIL_MALLOC();

    if (status == SPW_OK)
        status = spw_session_run(train, &trainer);
    if (status == SPW_OK)
        *trained = model;
    else
        spw_model_free(&model);
    return status;
}
