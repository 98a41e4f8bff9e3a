/* It uses no stdio stream: a forked child's exit would write out that stream's buffer again. */
#include "lib/trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/trace/format.h"

enum { LONGEST_WORDS = 256 };

struct spw_trace_writer {
    int file, error;
    locale_t plain; /* the program's own may write a decimal comma */
    size_t used;
    char buffer[16384];
    char path[PATH_MAX + 16];
};

static void flush(struct spw_trace_writer *writer)
{
    for (size_t done = 0; done < writer->used && !writer->error;) {
        ssize_t count = write(writer->file, writer->buffer + done, writer->used - done);

        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            writer->error = errno;
    }
    writer->used = 0;
}

__attribute__((format(printf, 2, 3))) static void put(struct spw_trace_writer *writer,
                                                      const char *format, ...)
{
    va_list arguments;

    if (writer->used + LONGEST_WORDS > sizeof writer->buffer)
        flush(writer);

    locale_t programs = uselocale(writer->plain);

    va_start(arguments, format);
    writer->used +=
        (size_t)vsnprintf(writer->buffer + writer->used, LONGEST_WORDS, format, arguments);
    va_end(arguments);
    uselocale(programs);
}

static void open_file(struct spw_trace_writer *writer)
{
    struct stat status;

    writer->file = open(writer->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    writer->error = writer->file < 0 ? errno : 0;
    if (writer->error || fstat(writer->file, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    if (flock(writer->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        writer->error = EWOULDBLOCK;
    else if (ftruncate(writer->file, 0) != 0)
        writer->error = errno;
}

/* Frees the writer. */
static spw_status conclude(struct spw_trace_writer *writer)
{
    spw_status status = SPW_OK;

    if (writer->file >= 0 && close(writer->file) != 0 && !writer->error)
        writer->error = errno;
    if (writer->error)
        status =
            SPW_FAIL(SPW_ERR_FILE, "cannot write %s: %s", writer->path, strerror(writer->error));
    if (writer->plain)
        freelocale(writer->plain);
    free(writer);
    return status;
}

spw_status spw_trace_open(const char *path, struct spw_trace_writer **opened)
{
    struct spw_trace_writer *writer = calloc(1, sizeof *writer);

    if (!writer)
        return SPW_FAIL_MALLOC();
    writer->plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    snprintf(writer->path, sizeof writer->path, "%s", path);
    open_file(writer);
    if (writer->error == EWOULDBLOCK) {
        close(writer->file);
        snprintf(writer->path, sizeof writer->path, "%s.%d", path, (int)getpid());
        open_file(writer);
    }
    put(writer, SPW_TRACE_MAGIC " %d\n", SPW_TRACE_VERSION);
    flush(writer);
    if (writer->error)
        return conclude(writer);
    *opened = writer;
    return SPW_OK;
}

void spw_trace_begin(struct spw_trace_writer *writer, int gpu, uint64_t chunk_bytes,
                     const char *policy)
{
    if (writer)
        put(writer, "gpu %d %" PRIu64 " %.64s\n", gpu, chunk_bytes, policy);
}

static void put_span(struct spw_trace_writer *writer, const struct spw_span *span, bool with_hints)
{
    put(writer, " %" PRIu64 "+%" PRIu64, span->offset, span->size);
    if (!with_hints)
        return;
    put(writer, ",%s,%s", spw_access_words[span->access], spw_pattern_words[span->pattern]);
    if (span->pattern == SPW_SPARSE)
        put(writer, "=%.9g", span->fraction);
    if (span->predicted)
        put(writer, ",predicted");
}

void spw_trace_write(struct spw_trace_writer *writer, int gpu, uint64_t chunk_bytes,
                     const struct spw_event *event)
{
    if (!writer || writer->error)
        return;

    int error = errno;

    put(writer, "%s %d%s", spw_event_words[event->kind], gpu, event->in_place ? " in-place" : "");
    if (event->kind == SPW_EVENT_LIMITS)
        put(writer, " %" PRIu64 " %" PRIu64 "%s", event->limits.device_frames * chunk_bytes,
            event->limits.host_frames * chunk_bytes, event->imposed ? " imposed" : "");
    if (event->kind == SPW_EVENT_ABANDON)
        put(writer, " %zu%s", event->moves_made, event->for_good ? " for-good" : "");
    for (size_t i = 0; i < event->span_count; i++)
        put_span(writer, &event->spans[i], spw_event_has_hints(event->kind));
    put(writer, "\n");

    /* A crash loses nothing that changes a count. */
    if (event->kind != SPW_EVENT_RELEASE)
        flush(writer);
    errno = error;
}

spw_status spw_trace_close(struct spw_trace_writer *writer)
{
    if (!writer)
        return SPW_OK;
    put(writer, "end\n");
    flush(writer);
    return conclude(writer);
}

void spw_trace_disown(struct spw_trace_writer *writer)
{
    if (writer && !writer->error) {
        close(writer->file);
        writer->file = -1;
        writer->error = EBADF;
    }
}
