/* Tables in CSV. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/gbdt.h"
#include "tools/records.h"
#include "tools/table.h"

struct reader {
    struct records records;
    struct table *table;
    size_t label; /* its column */
};

static bool is_missing(const char *text)
{
    static const char *const spellings[] = {"", "?", "NA", "N/A", "#N/A", "NaN", "null", "None"};

    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        if (strcasecmp(text, spellings[i]) == 0)
            return true;
    }
    return false;
}

/* A missing value is NaN. Hexadecimal is left out: such a field is more likely some code. */
static bool read_number(const char *text, double *number)
{
    char *end;

    *number = strtod(text, &end);
    if (*text && !*end && !strpbrk(text, "xX"))
        return true;
    *number = strcasecmp(text, "true") == 0 ? 1 : strcasecmp(text, "false") == 0 ? 0 : NAN;
    return !isnan(*number) || is_missing(text);
}

/* It is if it has text, or counts the columns from 0 as pandas does for unnamed ones. */
static bool is_header(const struct records *records)
{
    bool counts = records->count > 2;
    double number;

    for (size_t i = 0; i < records->count; i++) {
        if (!read_number(records_field(records, i), &number))
            return true;
        counts &= number == (double)i;
    }
    return counts;
}

/* By name; else by number, from 1. Unasked, the column named "label", or else the last. */
static spw_status find_label(struct reader *reader, const char *wanted, bool has_header)
{
    const struct records *records = &reader->records;
    int (*compare)(const char *, const char *) = wanted ? strcmp : strcasecmp;
    size_t matches = 0;
    char *end;

    reader->label = records->count - 1;
    for (size_t i = 0; i < records->count && has_header; i++) {
        if (compare(records_field(records, i), wanted ? wanted : "label") == 0) {
            reader->label = i;
            matches++;
        }
    }
    if (matches > 1)
        return RECORDS_FAIL(records, "%zu columns are named '%s'", matches,
                            records_field(records, reader->label));
    if (matches == 1 || !wanted)
        return SPW_OK;
    reader->label = strtoul(wanted, &end, 10) - 1;
    if (*end || reader->label >= records->count)
        return RECORDS_FAIL(records, "there is no label column '%s' among the %zu%s", wanted,
                            records->count, has_header ? "" : ", and no header to name them");
    return SPW_OK;
}

/* Where a column goes among the names: the features in order, then the label. */
static size_t place_of(const struct reader *reader, size_t column)
{
    return column == reader->label ? reader->table->features.columns
                                   : column - (column > reader->label);
}

static spw_status take_names(struct reader *reader)
{
    const struct records *records = &reader->records;
    char **names = reader->table->names = calloc(records->count, sizeof *names);

    for (size_t i = 0; i < records->count; i++) {
        if (!names || !(names[place_of(reader, i)] = strdup(records_field(records, i))))
            return SPW_FAIL_MALLOC();
    }
    return SPW_OK;
}

static spw_status refuse_field(const struct reader *reader, size_t column, const char *problem)
{
    char **names = reader->table->names;

    return RECORDS_FAIL(&reader->records, "'%.40s' in column %zu%s%.60s%s %s",
                        records_field(&reader->records, column), column + 1, names ? " (" : "",
                        names ? names[place_of(reader, column)] : "", names ? ")" : "", problem);
}

static spw_status read_row(struct reader *reader)
{
    const struct records *records = &reader->records;
    struct table *table = reader->table;
    size_t columns = table->features.columns, row = table->features.rows;

    if (records->count != columns + 1)
        return RECORDS_FAIL(records, "the row has %zu fields, but the first has %zu",
                            records->count, columns + 1);
    SPW_TRY(table_add_row(table));
    for (size_t i = 0; i < records->count; i++) {
        const char *text = records_field(records, i);
        double number;

        if (!read_number(text, &number))
            return refuse_field(reader, i,
                                strchr(text, ',') ? "is not a number; write it like 1234.5"
                                                  : "is not a number");
        if (fabs(number) > FLT_MAX)
            return refuse_field(reader, i, "is too large for a 32-bit float");
        if (i == reader->label && isnan(number))
            return refuse_field(reader, i, "is a missing label");
        if (i == reader->label)
            table->labels[row] = number;
        else
            table->features.values[row * columns + place_of(reader, i)] = (float)number;
    }
    return SPW_OK;
}

/* One wrong value must not turn the first row of data into a header, and so lose it unnoticed. */
static spw_status check_header(const struct records *records)
{
    size_t numbers = 0, texts = 0, text_at = 0;
    double number;

    for (size_t i = 0; i < records->count; i++) {
        const char *text = records_field(records, i);

        if (!read_number(text, &number)) {
            texts++;
            text_at = i;
        } else if (!isnan(number) && number != (double)i && number != (double)i + 1 &&
                   number != (double)i - 1) {
            numbers++;
        }
    }
    if (texts > 0 && numbers >= texts && strcasecmp(records_field(records, text_at), "label") != 0)
        return RECORDS_FAIL(records,
                            "'%.40s' in column %zu is not a number, yet the row is too numeric for "
                            "a header; mend the value, or name the columns in words",
                            records_field(records, text_at), text_at + 1);
    return SPW_OK;
}

static spw_status read_table(struct reader *reader, const char *label)
{
    struct records *records = &reader->records;

    SPW_TRY(records_next(records));
    if (records->count == 0)
        return SPW_OK;
    if (records->count < 2)
        return RECORDS_FAIL(records, "there is only one field; a table starts with its header or "
                                     "first row, separated by commas, tabs or semicolons");
    if (records->count > SPW_MAX_FEATURES + 1)
        return RECORDS_FAIL(records, "there are more than %d features", SPW_MAX_FEATURES);

    bool has_header = is_header(records);

    reader->table->features.columns = records->count - 1;
    SPW_TRY(find_label(reader, label, has_header));
    if (has_header) {
        if (!label || strcmp(records_field(records, reader->label), label) != 0)
            SPW_TRY(check_header(records));
        SPW_TRY(take_names(reader));
        SPW_TRY(records_next(records));
    }
    while (records->count > 0) {
        SPW_TRY(read_row(reader));
        SPW_TRY(records_next(records));
    }
    return SPW_OK;
}

spw_status csv_read(struct input *input, const char *label, struct table *table)
{
    struct reader reader = {.table = table};

    records_open(input, &reader.records);

    spw_status status = read_table(&reader, label);

    records_close(&reader.records);
    return status;
}
