/* Stream capture, and the graphs that it makes. */
#ifndef SPW_EMULATOR_GRAPH_H
#define SPW_EMULATOR_GRAPH_H

#include "emulator/work.h"

struct emu_capture;

/* Takes over the work if it succeeds. */
CUresult emu_capture_add(CUstream stream, struct emu_work *work);

/* Invalidates a capture, reports why, and returns `result`. */
CUresult emu_capture_break(struct emu_capture *capture, CUresult result, const char *why);

/* For a potentially unsafe call: breaks the captures that bar this thread from it. */
CUresult emu_capture_check_unsafe(void);

/* For a call that waits for a whole context: breaks every capture in it. */
CUresult emu_capture_forbid_in(CUcontext context);

/* For a stream that is destroyed. */
void emu_capture_abort(CUstream stream);

#endif
