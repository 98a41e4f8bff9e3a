#include "tools/replay/spool.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *folder(void)
{
    const char *named = getenv("TMPDIR");

    return named && *named ? named : "/tmp";
}

static spw_status fail(void)
{
    return SPW_FAIL(SPW_ERR_FILE,
                    "cannot write a temporary file in %s: %s; TMPDIR names another folder",
                    folder(), strerror(errno));
}

spw_status spool_open(struct spool *spool)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/spillway-XXXXXX", folder());

    int file = mkstemp(path);

    if (file < 0)
        return fail();
    unlink(path);
    *spool = (struct spool){fdopen(file, "w"), 0};
    if (spool->file)
        return SPW_OK;
    close(file);
    return SPW_FAIL_MALLOC();
}

void spool_close(struct spool *spool)
{
    if (spool->file)
        fclose(spool->file);
}

spw_status spool_write(struct spool *spool, const void *bytes, size_t size)
{
    return size == 0 || fwrite_unlocked(bytes, 1, size, spool->file) == size ? SPW_OK : fail();
}

spw_status spool_finish(struct spool *spool)
{
    return fflush(spool->file) == 0 ? SPW_OK : fail();
}

void cursor_start(const struct spool *spool, struct cursor *cursor)
{
    cursor->file = fileno(spool->file);
    cursor->position = spool->start;
    cursor->failed = false;
    cursor->next = cursor->end = 0;
}

size_t cursor_next_block(struct cursor *cursor)
{
    ssize_t count =
        pread(cursor->file, cursor->buffer, sizeof cursor->buffer, (off_t)cursor->position);

    cursor->failed |= count < 0;
    cursor->next = 0;
    cursor->end = count > 0 ? (size_t)count : 0;
    cursor->position += cursor->end;
    return cursor->end;
}

bool cursor_read(struct cursor *cursor, void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        if (cursor->next == cursor->end && cursor_next_block(cursor) == 0)
            return false;
        part = cursor->end - cursor->next < size - done ? cursor->end - cursor->next : size - done;
        memcpy((char *)bytes + done, cursor->buffer + cursor->next, part);
        cursor->next += part;
    }
    return true;
}

spw_status cursor_check(const struct cursor *cursor)
{
    return cursor->failed ? SPW_FAIL(SPW_ERR_FILE, "cannot read the temporary file back") : SPW_OK;
}
