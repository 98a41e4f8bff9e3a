/* Statistics as JSON, the same in a --stats file and in a tool's output. */
#ifndef SPW_RUNTIME_STATS_H
#define SPW_RUNTIME_STATS_H

#include <stdio.h>

#include <spillway.h>

/* Writes one object, with `margin` before each line but the first, and no newline after it. */
void spw_stats_print_json(FILE *file, const spw_stats *stats, const char *margin);

#endif
