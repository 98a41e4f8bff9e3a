#include "tools/table.h"

#include <stdlib.h>
#include <string.h>

/* What people mistake for a table that can be read. */
static const struct {
    const char *start, *what;
} foreign_formats[] = {
    {"PK\3\4", "a zip archive or a spreadsheet"},
    {"PAR1", "Parquet"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd"},
    {"\xfd\x37zXZ", "compressed with xz"},
    {"BZh9", "compressed with bzip2"},
    {"\x93NUMPY", "a NumPy array"},
    {"\xff\xfe", "UTF-16 text"},
    {"\xfe\xff", "UTF-16 text"},
};

static spw_status read_any(struct input *input, const char *label, struct table *table)
{
    for (size_t i = 0; i < sizeof foreign_formats / sizeof *foreign_formats; i++) {
        size_t length = strlen(foreign_formats[i].start);

        if ((size_t)(input->end - input->next) >= length &&
            memcmp(input->next, foreign_formats[i].start, length) == 0)
            return SPW_FAIL(SPW_ERR_FILE, "%s: it is %s; use UTF-8 CSV or IDX, plain or gzip",
                            input->path, foreign_formats[i].what);
    }
    if (!idx_detect(input))
        return csv_read(input, label, table);
    if (label)
        return SPW_FAIL(SPW_ERR_INVALID, "%s: --label does not apply, as IDX has a labels file",
                        input->path);
    return idx_read(input, table);
}

spw_status table_read(const char *path, const char *label, struct table *table)
{
    struct table read = {0};
    struct input input;

    SPW_TRY(input_open(path, &input));

    spw_status status = read_any(&input, label, &read);

    /* A damaged file explains a bad row better than the row does. */
    if (input.next == input.end && input_check(&input) != SPW_OK)
        status = SPW_ERR_FILE;
    input_close(&input);
    if (status == SPW_OK && read.features.rows == 0)
        status = SPW_FAIL(SPW_ERR_FILE, "%s: there are no rows of data", path);
    if (status == SPW_OK)
        *table = read;
    else
        table_free(&read);
    return status;
}

spw_status table_add_row(struct table *table)
{
    struct spw_matrix *features = &table->features;

    if (features->rows == table->capacity) {
        size_t capacity = table->capacity + table->capacity / 2 + 16;
        float *values =
            reallocarray(features->values, capacity, features->columns * sizeof *values);

        if (!values)
            return SPW_FAIL_MALLOC();
        features->values = values;

        double *labels = reallocarray(table->labels, capacity, sizeof *labels);

        if (!labels)
            return SPW_FAIL_MALLOC();
        table->labels = labels;
        table->capacity = capacity;
    }
    features->rows++;
    return SPW_OK;
}

spw_status table_hold_out(struct table *table, size_t every, struct table *held_out)
{
    size_t columns = table->features.columns, rows = table->features.rows;

    if (rows < every)
        return SPW_FAIL(SPW_ERR_INVALID, "--test-every %zu holds out none of the %zu rows", every,
                        rows);
    held_out->features.columns = columns;
    table->features.rows = 0;
    for (size_t row = 0; row < rows; row++) {
        struct table *to = row % every == every - 1 ? held_out : table;

        SPW_TRY(table_add_row(to));

        size_t last = to->features.rows - 1;

        memmove(to->features.values + last * columns, table->features.values + row * columns,
                columns * sizeof(float));
        to->labels[last] = table->labels[row];
    }
    return SPW_OK;
}

spw_status table_check_alike(const struct table *table, const struct table *other,
                             const char *other_path)
{
    size_t columns = table->features.columns;

    if (other->features.columns != columns)
        return SPW_FAIL(SPW_ERR_FILE, "%s: it has %zu features, but the training table has %zu",
                        other_path, other->features.columns, columns);
    for (size_t i = 0; i <= columns && table->names && other->names; i++) {
        if (strcmp(table->names[i], other->names[i]) != 0)
            return SPW_FAIL(SPW_ERR_FILE,
                            "%s: it has the column '%s' where the training table has '%s'",
                            other_path, other->names[i], table->names[i]);
    }
    return SPW_OK;
}

void table_free(struct table *table)
{
    for (size_t i = 0; table->names && i <= table->features.columns; i++)
        free(table->names[i]);
    free(table->names);
    free(table->labels);
    free(table->features.values);
    *table = (struct table){0};
}
