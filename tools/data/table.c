#include "tools/data/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/data/numbers.h"

static spw_status read_any(struct input *input, const struct table_options *options,
                           struct table *table)
{
    bool is_idx = !options->is_libsvm && idx_detect(input);

    SPW_TRY(input_check_format(input));
    if (!is_idx && !options->is_libsvm && !libsvm_detect(input))
        return csv_read(input, options, table);
    if (options->label || options->categories)
        return SPW_FAIL(SPW_ERR_INVALID, "%s: --%s does not apply, as %s", input->path,
                        options->label ? "label" : "categories",
                        is_idx ? "IDX has a labels file" : "LIBSVM has no columns to name");
    SPW_TRY(is_idx ? idx_read(input, table) : libsvm_read(input, options, table));
    table->schema.features = table->features.columns;
    return options->like ? schema_check_alike(&table->schema, options->like, input->path) : SPW_OK;
}

static spw_status sort_words(struct table *table, size_t place)
{
    struct spw_matrix *matrix = &table->features;
    float *numbers;

    SPW_TRY(vocabulary_sort(&table->schema.vocabularies[place], &numbers));
    for (size_t row = 0; row < matrix->rows; row++) {
        float *value = matrix->values + row * matrix->columns + place;

        if (place == matrix->columns && !isnan(table->labels[row]))
            table->labels[row] = numbers[(size_t)table->labels[row]];
        else if (place < matrix->columns && !isnan(*value))
            *value = numbers[(size_t)*value];
    }
    free(numbers);
    return SPW_OK;
}

spw_status table_read(const char *path, const struct table_options *options, struct table *table)
{
    struct table read = {0};
    struct input input;

    SPW_TRY(input_open(path, &input));

    spw_status status = read_any(&input, options, &read);

    for (size_t place = 0; place <= read.schema.features && status == SPW_OK; place++)
        status = schema_words(&read.schema, place) ? sort_words(&read, place) : SPW_OK;

    /* A damaged file explains a bad row better than the row does. */
    if (input.next == input.end && input_check(&input) != SPW_OK)
        status = SPW_ERR_FILE;
    input_close(&input);
    if (status == SPW_OK && read.features.rows == 0)
        status = SPW_FAIL(SPW_ERR_FILE, "%s: there are no rows of data", path);
    if (status == SPW_OK && read.unknown_words > 0) {
        spw_error_set(
            "%s: %zu words, such as '%s', are not in the training table, and count as missing",
            path, read.unknown_words, read.first_unknown);
        fprintf(stderr, "spillway: %s\n", spw_last_error());
    }
    if (status == SPW_OK)
        *table = read;
    else
        table_free(&read);
    return status;
}

spw_status table_check_size(size_t rows, size_t columns)
{
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);

    if (rows > TABLE_MOST_ROWS)
        return SPW_FAIL(SPW_ERR_FILE, "a table may have up to %u rows", TABLE_MOST_ROWS);
    if ((double)rows * (double)(columns * sizeof(float) + sizeof(double)) > memory)
        return SPW_FAIL(
            SPW_ERR_NO_MEMORY,
            "%zu rows of %zu features, zeros included, are more than this machine's memory", rows,
            columns);
    return SPW_OK;
}

spw_status table_add_row(struct table *table)
{
    struct spw_matrix *features = &table->features;

    if (features->rows == table->capacity) {
        size_t capacity = table->capacity + table->capacity / 2 + 16;

        SPW_TRY(table_check_size(features->rows + 1, features->columns));
        capacity = capacity < TABLE_MOST_ROWS ? capacity : TABLE_MOST_ROWS;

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

spw_status table_take_word(struct table *table, const struct table_options *options, size_t place,
                           const char *word, double *number)
{
    struct schema *schema = &table->schema;

    if (options->like) {
        *number = vocabulary_find(&options->like->vocabularies[place], word);
        if (isnan(*number) && place < options->like->features && !number_is_missing(word) &&
            table->unknown_words++ == 0)
            snprintf(table->first_unknown, sizeof table->first_unknown, "%s", word);
        *number = isnan(*number) && place == options->like->features ? -1 : *number;
        return SPW_OK;
    }
    if (!schema->vocabularies &&
        !(schema->vocabularies = calloc(schema->features + 1, sizeof *schema->vocabularies)))
        return SPW_FAIL_MALLOC();
    return vocabulary_add(&schema->vocabularies[place], word, number);
}

void table_free(struct table *table)
{
    schema_free(&table->schema);
    free(table->labels);
    free(table->features.values);
    *table = (struct table){0};
}

const struct vocabulary *schema_words(const struct schema *schema, size_t place)
{
    return schema->vocabularies && schema->vocabularies[place].count > 0
               ? &schema->vocabularies[place]
               : NULL;
}

spw_status schema_check_alike(const struct schema *schema, const struct schema *like,
                              const char *path)
{
    if (schema->features != like->features)
        return SPW_FAIL(SPW_ERR_FILE, "%s: it has %zu features, but the training table has %zu",
                        path, schema->features, like->features);
    for (size_t i = 0; i <= like->features && schema->names && like->names; i++) {
        if (schema->names[i] && like->names[i] && strcmp(schema->names[i], like->names[i]) != 0)
            return SPW_FAIL(SPW_ERR_FILE,
                            "%s: it has the column '%s' where the training table has '%s'", path,
                            schema->names[i], like->names[i]);
    }
    return SPW_OK;
}

void schema_free(struct schema *schema)
{
    for (size_t i = 0; schema->names && i <= schema->features; i++)
        free(schema->names[i]);
    for (size_t i = 0; schema->vocabularies && i <= schema->features; i++)
        vocabulary_free(&schema->vocabularies[i]);
    free(schema->vocabularies);
    free(schema->names);
    *schema = (struct schema){0};
}
