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

    /* Counted among the fields of a record. The table is those from `first` to before `end`. */
    size_t fields, first, end, label;

    size_t grouped_line;    /* the first with a number such as 77.516 */
    bool has_decimal_point; /* some number's point can be nothing else */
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

/* Leaves out an unnamed first column, a data frame's index, and what trailing separators add. */
static void find_columns(struct reader *reader, bool has_header, bool label_is_last)
{
    const struct records *records = &reader->records;

    reader->fields = reader->end = records->count;
    reader->first = has_header && !*records_field(records, 0);
    while ((has_header || label_is_last) && !*records_field(records, reader->end - 1))
        reader->end--;
}

/* By name; else by number, from 1. Unasked, the column named "label", or else the last. */
static spw_status find_label(struct reader *reader, const char *wanted, bool has_header)
{
    const struct records *records = &reader->records;
    int (*compare)(const char *, const char *) = wanted ? strcmp : strcasecmp;
    size_t matches = 0;
    char *end;

    reader->label = reader->end - 1;
    for (size_t i = reader->first; i < reader->end && has_header; i++) {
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
    if (*end || reader->label < reader->first || reader->label >= reader->end)
        return RECORDS_FAIL(records, "there is no label column '%s' among the %zu%s", wanted,
                            records->count, has_header ? "" : ", and no header to name them");
    return SPW_OK;
}

/* Where a column goes among the names: the features in order, then the label. */
static size_t place_of(const struct reader *reader, size_t column)
{
    return column == reader->label ? reader->table->features.columns
                                   : column - reader->first - (column > reader->label);
}

static spw_status take_names(struct reader *reader)
{
    char **names = reader->table->names = calloc(reader->end - reader->first, sizeof *names);

    for (size_t i = reader->first; i < reader->end; i++) {
        if (!names || !(names[place_of(reader, i)] = strdup(records_field(&reader->records, i))))
            return SPW_FAIL_MALLOC();
    }
    return SPW_OK;
}

static spw_status refuse_field(const struct reader *reader, size_t column, const char *problem)
{
    char **names = column < reader->end ? reader->table->names : NULL;

    return RECORDS_FAIL(&reader->records, "'%.40s' in column %zu%s%.60s%s %s",
                        records_field(&reader->records, column), column + 1, names ? " (" : "",
                        names ? names[place_of(reader, column)] : "", names ? ")" : "", problem);
}

/* Where semicolons separate, a point may well group thousands. */
static void note_point(struct reader *reader, const char *text)
{
    const char *digits = text + strspn(text, "+-"), *point = strchr(digits, '.');

    if (!point)
        return;
    if (*digits == '0' || point == digits || point - digits > 3 || strlen(point) != 4)
        reader->has_decimal_point = true;
    else if (!reader->grouped_line)
        reader->grouped_line = reader->records.line;
}

static spw_status read_value(struct reader *reader, size_t column, double *number)
{
    const char *text = records_field(&reader->records, column);

    if (!read_number(text, number))
        return refuse_field(
            reader, column,
            strchr(text, ',') ? "is not a number; write it like 1234.5"
            : reader->table->features.rows == 1
                ? "is not a number, and only one header row may come before the data"
                : "is not a number");
    if (fabs(*number) > FLT_MAX)
        return refuse_field(reader, column, "is too large for a 32-bit float");
    if (column == reader->label && isnan(*number))
        return refuse_field(reader, column, "is a missing label");
    if (reader->records.separator == ';')
        note_point(reader, text);
    return SPW_OK;
}

static spw_status read_row(struct reader *reader)
{
    const struct records *records = &reader->records;
    struct table *table = reader->table;
    size_t columns = table->features.columns, row = table->features.rows;
    double number;

    if (records->count < reader->end || records->count > reader->fields)
        return RECORDS_FAIL(records, "the row has %zu fields, but the first has %zu",
                            records->count, reader->fields);
    for (size_t i = reader->end; i < records->count; i++) {
        if (*records_field(records, i))
            return refuse_field(reader, i, "is under an empty field of the first row");
    }
    SPW_TRY(table_add_row(table));
    for (size_t i = reader->first; i < reader->end; i++) {
        SPW_TRY(read_value(reader, i, &number));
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
        if (!read_number(records_field(records, i), &number)) {
            texts++;
            text_at = i;
        } else if (fabs(number - (double)i) > 1) { /* more than a column's own number */
            numbers++;
        }
    }
    if (texts > 0 && numbers >= texts && strcasecmp(records_field(records, text_at), "label") != 0)
        return RECORDS_FAIL(records,
                            "'%.40s' in column %zu is not a number, yet the row is too numeric for "
                            "a header; mend the value, or name the label column with --label",
                            records_field(records, text_at), text_at + 1);
    return SPW_OK;
}

/* Leaves the first row of data as the current record. */
static spw_status read_head(struct reader *reader, const char *label)
{
    struct records *records = &reader->records;
    bool has_header = is_header(records);

    find_columns(reader, has_header, !label);
    if (reader->end - reader->first < 2)
        return RECORDS_FAIL(records, "there is only one field; a table starts with its header or "
                                     "first row, separated by commas, tabs or semicolons");
    if (records->count > SPW_MAX_FEATURES + 1)
        return RECORDS_FAIL(records, "there are more than %d features", SPW_MAX_FEATURES);
    reader->table->features.columns = reader->end - reader->first - 1;
    SPW_TRY(find_label(reader, label, has_header));
    if (!has_header)
        return SPW_OK;
    if (!label || strcmp(records_field(records, reader->label), label) != 0)
        SPW_TRY(check_header(records));
    SPW_TRY(take_names(reader));
    return records_next(records);
}

static spw_status read_table(struct reader *reader, const char *label)
{
    struct records *records = &reader->records;

    SPW_TRY(records_next(records));
    if (records->count > 0)
        SPW_TRY(read_head(reader, label));
    while (records->count > 0) {
        SPW_TRY(read_row(reader));
        SPW_TRY(records_next(records));
    }
    records->line = reader->grouped_line;
    if (reader->grouped_line && !reader->has_decimal_point)
        return RECORDS_FAIL(records, "every point in the file could be grouping thousands; remove "
                                     "the points if so, or else separate the fields with commas");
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
