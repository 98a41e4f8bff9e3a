/* Rows of numeric features, each with a label. */
#ifndef SPW_TOOLS_TABLE_H
#define SPW_TOOLS_TABLE_H

#include <stdbool.h>

#include "kernels/bins.h"
#include "tools/input.h"

/* Empty when zeroed. */
struct table {
    struct spw_matrix features;
    double *labels;
    char **names; /* of the features, and last of the label; NULL without a header */
    size_t capacity;
};

/* Reads CSV or IDX, whichever the file is. `label` is a column's name or number, or NULL. */
spw_status table_read(const char *path, const char *label, struct table *table);

/* Moves the rows whose index, modulo `every`, is `every` - 1 to an empty table. */
spw_status table_hold_out(struct table *table, size_t every, struct table *held_out);

/* Checks that another file's table has the same features, in the same order. */
spw_status table_check_alike(const struct table *table, const struct table *other,
                             const char *other_path);

void table_free(struct table *table);

/* For the readers. A new row is the last, and is not filled in. */
spw_status table_add_row(struct table *table);
spw_status csv_read(struct input *input, const char *label, struct table *table);
bool idx_detect(const struct input *input);
spw_status idx_read(struct input *input, struct table *table);

#endif
