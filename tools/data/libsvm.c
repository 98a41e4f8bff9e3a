#include "tools/data/libsvm.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/trees/model.h"
#include "lib/base/arithmetic.h"
#include "tools/data/numbers.h"
#include "tools/data/spooled_rows.h"

#define BLANKS " \t"

/* The table has no columns until the end, when its width is known. */
struct reader {
    struct records records;
    const struct table_options *options;
    struct table *table;
    struct sparse_entry *entries; /* These are the current row's. */
    size_t count, capacity;
    uint32_t *last_row_with; /* For each feature, this is the last row that had it, plus 1. */
    size_t highest, zero_line;
    bool has_numeric_label, has_missing;
};

/*
 * A file is LIBSVM if an INDEX:VALUE pair follows a blank before any comma, semicolon or quote
 * appears.
 */
bool libsvm_detect(const struct input *input)
{
    bool in_comment = false, after_blank = false;

    for (const unsigned char *at = input->next, *digits = NULL; at < input->end; at++) {
        in_comment = *at == '#' || (in_comment && *at != '\n' && *at != '\r');
        if (in_comment)
            continue;
        if (*at == ',' || *at == ';' || *at == '"')
            return false;
        if (*at == ':' && digits) {
            while (++at < input->end && (isalnum(*at) || strchr("+-.,", *at)))
                continue;
            return at == input->end || *at != ':';
        }
        if ((*at == '\n' || *at == '\r') && input->end - at > 2 && isalpha(input->next[0]) &&
            memchr(input->next, '\t', (size_t)(at - input->next)))
            return false;
        digits = isdigit(*at) && (after_blank || digits) ? at : NULL;
        after_blank = *at == ' ' || *at == '\t';
    }
    return false;
}

static spw_status add_entry(struct reader *reader, struct sparse_entry entry)
{
    SPW_TRY(SPW_GROW(reader->entries, reader->count, reader->capacity));
    reader->entries[reader->count++] = entry;
    return SPW_OK;
}

static spw_status read_pair(struct reader *reader, const char *pair)
{
    uint32_t row = (uint32_t)reader->table->features.rows;
    char *colon;
    size_t index = strtoull(pair, &colon, 10);
    double value;

    if (strncmp(pair, "qid:", 4) == 0)
        return SPW_OK;
    if (!isdigit((unsigned char)*pair) || *colon != ':' || !colon[1] || strchr(colon, ',') ||
        !number_read(colon + 1, &value) || fabs(value) > FLT_MAX)
        return RECORDS_FAIL(&reader->records, "'%.40s' is not an index and a value, as in 3:0.5",
                            pair);
    if (index > SPW_MAX_FEATURES)
        return RECORDS_FAIL(&reader->records, "'%.40s' is past the last feature, %d", pair,
                            SPW_MAX_FEATURES);
    if (reader->last_row_with[index] == row + 1)
        return RECORDS_FAIL(&reader->records, "feature %zu is given twice", index);
    reader->has_missing |= isnan(value) != 0;
    reader->last_row_with[index] = row + 1;
    reader->zero_line = index == 0 && !reader->zero_line ? reader->records.line : reader->zero_line;
    reader->highest = index > reader->highest ? index : reader->highest;
    return add_entry(reader, (struct sparse_entry){(uint32_t)index, (float)value});
}

static spw_status read_label(struct reader *reader, const char *text, double *label)
{
    const struct schema *like = reader->options->like, *own = &reader->table->schema;
    bool is_number = number_read(text, label) && !(like && schema_words(like, like->features));

    if (is_number && isnan(*label))
        return SPW_OK;
    if (strpbrk(text, ":,") || (is_number && !(fabs(*label) <= FLT_MAX)))
        return RECORDS_FAIL(&reader->records, "a line starts with one label, not with '%.40s'",
                            text);
    if (is_number ? schema_words(own, 0) != NULL
                  : reader->has_numeric_label || (like && !schema_words(like, like->features)))
        return RECORDS_FAIL(
            &reader->records,
            "the label '%.40s' is %s, unlike the others; mend it, or put # before a title", text,
            is_number ? "a number" : "a word");
    reader->has_numeric_label |= is_number;
    return is_number ? SPW_OK
                     : table_take_word(reader->table, reader->options, like ? like->features : 0,
                                       text, label);
}

static spw_status read_line(struct reader *reader, char *line)
{
    struct table *table = reader->table;
    double label;
    char *rest;

    line[strcspn(line, "#")] = '\0';

    const char *word = strtok_r(line, BLANKS, &rest);

    if (!word)
        return SPW_OK;
    SPW_TRY(read_label(reader, word, &label));
    if (!table_keeps_row(table, reader->options, label))
        return SPW_OK;
    reader->count = 0;
    while ((word = strtok_r(NULL, BLANKS, &rest)))
        SPW_TRY(read_pair(reader, word));
    SPW_TRY(spooled_rows_add_sparse(&table->features, reader->entries, reader->count));
    return table_add_label(table, label);
}

/*
 * XGBoost's own reader takes the indices as they are, and scikit-learn's takes 1 from each if none
 * is 0. A model does not record which read its data. But the first leaves feature 0 unused, and
 * makes the model one feature wider than the highest index.
 */
static spw_status match_first_index(const struct reader *reader, bool *from_zero)
{
    const struct schema *like = reader->options->like;

    *from_zero = !like->splits_on_first;
    if (reader->highest + *from_zero == like->features || reader->highest > like->features)
        return SPW_OK;
    return SPW_FAIL(
        SPW_ERR_FILE,
        "%s: its features run up to %zu with no 0, and the model has %zu, so they could "
        "count from either; say --first-index 0 if XGBoost itself read the training "
        "file, or --first-index 1",
        reader->records.input->path, reader->highest, like->features);
}

static spw_status find_first_index(struct reader *reader, bool *from_zero)
{
    const struct schema *like = reader->options->like;
    const char *given = reader->options->first_index;

    if (given && strcmp(given, "0") != 0 && strcmp(given, "1") != 0)
        return SPW_FAIL(SPW_ERR_INVALID, "--first-index: '%s' is neither 0 nor 1", given);
    *from_zero = given                        ? *given == '0'
                 : like && !like->is_xgboosts ? like->counts_from_zero
                                              : reader->zero_line != 0;
    reader->records.line = reader->zero_line;
    if (reader->zero_line && !*from_zero)
        return RECORDS_FAIL(&reader->records, "there is a feature 0, but %s from 1",
                            given ? "--first-index counts" : "those of the training table count");
    if (!like || !like->is_xgboosts)
        return SPW_OK;
    if (!given && !reader->zero_line)
        SPW_TRY(match_first_index(reader, from_zero));
    if (reader->highest + *from_zero > like->features)
        return SPW_FAIL(SPW_ERR_FILE,
                        "%s: there is a feature %zu, but XGBoost's model has only %zu, from %d on",
                        reader->records.input->path, reader->highest, like->features, !*from_zero);
    return SPW_OK;
}

/* Features past the training table's last are dropped, since its model cannot use them. */
static spw_status set_width(struct reader *reader)
{
    const struct schema *like = reader->options->like;
    struct schema *schema = &reader->table->schema;
    struct spw_matrix *matrix = &reader->table->features;
    struct spooled_rows *rows = matrix->source;
    bool from_zero;

    SPW_TRY(find_first_index(reader, &from_zero));

    size_t columns = like ? like->features : reader->highest + from_zero;

    if (columns == 0 && (matrix->rows > 0 || reader->table->unlabelled_rows == 0))
        return SPW_FAIL(SPW_ERR_FILE, "%s: no line has a feature", reader->records.input->path);

    if (table_check_size(matrix->rows, columns) != SPW_OK)
        return SPW_FAIL(SPW_ERR_FILE, "%s: %s", reader->records.input->path, spw_last_error());

    struct vocabulary *words = schema->vocabularies ? calloc(columns + 1, sizeof *words) : NULL;

    if (schema->vocabularies && !words)
        return SPW_FAIL_MALLOC();
    if (words)
        words[columns] = schema->vocabularies[0];
    free(schema->vocabularies);
    *schema = (struct schema){columns, .vocabularies = words, .counts_from_zero = from_zero,
                              .has_only_zeros_absent = !reader->has_missing};
    rows->first_index = !from_zero;
    rows->absent = like && like->is_xgboosts ? NAN : 0;
    matrix->columns = columns;
    return SPW_OK;
}

static spw_status read_lines(struct reader *reader)
{
    for (;;) {
        SPW_TRY(records_next(&reader->records));
        if (reader->records.count == 0)
            return set_width(reader);
        SPW_TRY(read_line(reader, reader->records.text));
    }
}

spw_status libsvm_read(struct input *input, const struct table_options *options,
                       struct table *table)
{
    struct reader reader = {.options = options,
                            .table = table,
                            .last_row_with = calloc(SPW_MAX_FEATURES + 1, sizeof(uint32_t))};

    records_open(input, &reader.records);
    reader.records.separator = RECORDS_WHOLE_LINES;

    spw_status status = reader.last_row_with ? read_lines(&reader) : SPW_FAIL_MALLOC();

    free(reader.last_row_with);
    free(reader.entries);
    records_close(&reader.records);
    return status;
}
