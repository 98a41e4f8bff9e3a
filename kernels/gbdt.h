/* Gradient-boosted trees, trained and applied on the GPU in paged memory. */
#ifndef SPW_KERNELS_GBDT_H
#define SPW_KERNELS_GBDT_H

#include "kernels/bins.h"

enum { SPW_MAX_CLASSES = 1024, SPW_MAX_FEATURES = 1 << 20 };

struct spw_gbdt_settings {
    unsigned classes; /* 0 for regression */
    unsigned rounds, depth, bins;
    double eta;

    /* Optional. Called as passes over the table are submitted; the GPU is at most a round behind.
     */
    void (*progress)(size_t done, size_t total);
};

struct spw_model {
    enum spw_loss loss;
    uint32_t features, outputs, rounds, tree_nodes;
    float base_margin;
    double label_offset, label_scale; /* a regression is of (label - offset) / scale */
    struct spw_cuts *cuts;
    struct spw_node *nodes; /* by round, output and node */
};

/* Labels are numbers, or classes counted from 0. */
spw_status spw_gbdt_train(const struct spw_matrix *matrix, const double *labels,
                          const struct spw_gbdt_settings *settings, struct spw_model *model);

/* One number or class for each row. */
spw_status spw_model_predict(const struct spw_model *model, const struct spw_matrix *matrix,
                             double *predictions);

/* Of all that decides a prediction. */
uint64_t spw_model_hash(const struct spw_model *model);

void spw_model_free(struct spw_model *model);

#endif
