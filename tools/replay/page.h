/* The parts of the HTML report. It has no script, and loads nothing. */
#ifndef SPW_TOOLS_REPLAY_PAGE_H
#define SPW_TOOLS_REPLAY_PAGE_H

#include "tools/replay/study.h"

enum measure { MEASURE_MISSES, MEASURE_BYTES, MEASURE_SECONDS };

/* An SVG line for each policy, against the budget. The line's class is p and the policy's index. */
void chart_write(FILE *file, const struct study *study, enum measure measure);

/* Of each kind of cell, as 0xRRGGBB. */
extern const uint32_t picture_colours[MAP_CELL_KINDS];

/* A map as a PNG in a data URL, with a pixel for each cell. */
spw_status picture_write(FILE *file, const struct map *map, const struct map_view *view);

#endif
