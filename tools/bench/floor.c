/*
 * Between two uses, a chunk either stays on the device, or the second use costs at least the less
 * of its volume and a fetch. The device offers only so many chunks for so long, and the floor
 * spends that on the gaps that save most for their length: PFOO-L, of Berger, Beckmann and
 * Harchol-Balter (SIGMETRICS 2018). It leaves out write-backs and spare frames, so it may be out of
 * reach.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/trace/reader.h"
#include "tools/bench/bench.h"

struct gap {
    double length, cost;
};

struct chunk {
    uint64_t last_use; /* from 1; 0 if it holds nothing that matters */
    uint64_t last_event;
};

struct survey {
    uint64_t chunk_bytes, first_use, end_use, uses, events;
    struct chunk *chunks;
    struct gap *gaps;
    size_t chunk_count, gap_count;
};

static spw_status reach(struct survey *survey, uint32_t id)
{
    if (id < survey->chunk_count)
        return SPW_OK;

    size_t count = 2 * (size_t)id + 1;
    struct chunk *chunks = reallocarray(survey->chunks, count, sizeof *chunks);

    if (!chunks)
        return SPW_FAIL_MALLOC();
    memset(chunks + survey->chunk_count, 0, (count - survey->chunk_count) * sizeof *chunks);
    survey->chunks = chunks;
    survey->chunk_count = count;
    return SPW_OK;
}

static void note(struct survey *survey, enum spw_event_kind kind, const struct spw_span *span,
                 uint32_t id)
{
    struct chunk *chunk = &survey->chunks[id];
    uint64_t bytes = spw_span_overlap(span, id, survey->chunk_bytes),
             volume = spw_span_volume(span, bytes);
    uint64_t since = chunk->last_use > survey->first_use ? chunk->last_use : survey->first_use;

    if (kind == SPW_EVENT_DISCARD ||
        (span->access == SPW_OVERWRITE && bytes == survey->chunk_bytes))
        chunk->last_use = 0;
    if (kind != SPW_EVENT_ACCESS || chunk->last_event == survey->events)
        return;
    if (++survey->uses > survey->first_use && survey->uses <= survey->end_use && chunk->last_use)
        survey->gaps[survey->gap_count++] =
            (struct gap){(double)(survey->uses - since),
                         (double)(volume < survey->chunk_bytes ? volume : survey->chunk_bytes)};
    *chunk = (struct chunk){survey->uses, survey->events};
}

static spw_status take_line(struct survey *survey, char *text, struct spw_trace_line *line)
{
    const struct spw_event *event = &line->event;

    text[strcspn(text, "\n")] = '\0';
    SPW_TRY(spw_trace_read_line(text, line));
    survey->events++;
    for (size_t i = 0; line->kind == SPW_LINE_EVENT && i < event->span_count; i++) {
        EACH_CHUNK (id, &event->spans[i], survey->chunk_bytes) {
            SPW_TRY(reach(survey, id));
            note(survey, event->kind, &event->spans[i], id);
        }
    }
    return SPW_OK;
}

static int by_falling_worth(const void *a, const void *b)
{
    const struct gap *one = a, *other = b;
    double difference = other->cost * one->length - one->cost * other->length;

    return (difference > 0) - (difference < 0);
}

static double least_cost(struct survey *survey, uint64_t capacity)
{
    double room = (double)capacity * (double)(survey->end_use - survey->first_use), cost = 0;

    qsort(survey->gaps, survey->gap_count, sizeof *survey->gaps, by_falling_worth);
    for (const struct gap *gap = survey->gaps; gap < survey->gaps + survey->gap_count; gap++) {
        cost += room >= gap->length ? 0 : gap->cost * (1 - room / gap->length);
        room = room > gap->length ? room - gap->length : 0;
    }
    return cost;
}

spw_status floor_find(const char *trace_path, struct sizes sizes, uint64_t first_use,
                      uint64_t end_use, uint64_t *bytes)
{
    struct survey survey = {sizes.chunk_bytes, first_use, end_use,
                            .gaps = calloc(end_use - first_use + 1, sizeof(struct gap))};
    struct spw_trace_line line = {0};
    FILE *file = fopen(trace_path, "re");
    spw_status status = !file ? SPW_FAIL(SPW_ERR_FILE, "%s: %s", trace_path, strerror(errno))
                        : survey.gaps ? SPW_OK
                                      : SPW_FAIL_MALLOC();
    char *text = NULL;

    for (size_t room = 0; status == SPW_OK && getline(&text, &room, file) > 0;)
        status = take_line(&survey, text, &line);
    if (status == SPW_OK)
        *bytes = (uint64_t)least_cost(&survey, sizes.budget_bytes / sizes.chunk_bytes);
    free(text);
    free(line.spans);
    free(survey.chunks);
    free(survey.gaps);
    if (file)
        fclose(file);
    return status;
}
