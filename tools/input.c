/* zlib reads the file and passes through what is not gzip. If that is zstd, it is unpacked here. */
#include "tools/input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

struct unpacker {
    ZSTD_DCtx *context;
    ZSTD_inBuffer packed;
    size_t result; /* the last that did anything: 0 between frames, or an error */
    unsigned char buffer[sizeof((struct input *)NULL)->buffer];
};

static size_t read_file(struct input *input, unsigned char *buffer)
{
    int count = gzread(input->file, buffer, sizeof input->buffer);

    return count > 0 ? (size_t)count : 0;
}

static size_t unpack(struct input *input)
{
    struct unpacker *unpacker = input->unpacker;
    ZSTD_outBuffer out = {input->buffer, sizeof input->buffer, 0};

    while (out.pos < out.size && !ZSTD_isError(unpacker->result)) {
        if (unpacker->packed.pos == unpacker->packed.size)
            unpacker->packed =
                (ZSTD_inBuffer){unpacker->buffer, read_file(input, unpacker->buffer), 0};

        size_t before = out.pos,
               result = ZSTD_decompressStream(unpacker->context, &out, &unpacker->packed);

        if (unpacker->packed.size == 0 && out.pos == before)
            break;
        unpacker->result = result;
    }
    return out.pos;
}

size_t input_refill(struct input *input)
{
    size_t count = input->unpacker ? unpack(input) : read_file(input, input->buffer);

    input->next = input->buffer;
    input->end = input->buffer + count;
    return count;
}

bool input_is_cut_short(struct input *input)
{
    int error;

    gzerror(input->file, &error);
    return error == Z_BUF_ERROR ||
           (error == Z_OK && input->unpacker && input->unpacker->result != 0 &&
            !ZSTD_isError(input->unpacker->result));
}

spw_status input_check(struct input *input)
{
    int error;
    const char *message = gzerror(input->file, &error), *cause = strrchr(message, ':');

    if (input_is_cut_short(input)) {
        long long place = input->unpacker ? gztell(input->file) : gzoffset(input->file);

        /* zlib cannot tell its place in a pipe. */
        return SPW_FAIL(SPW_ERR_FILE, "%s: the compressed data is cut short at byte %lld%s",
                        input->path, place < 0 ? (long long)gztell(input->file) : place,
                        place < 0 ? " of its contents" : "");
    }
    if (input->unpacker && ZSTD_isError(input->unpacker->result))
        return SPW_FAIL(SPW_ERR_FILE, "%s: the compressed data is damaged: %s", input->path,
                        ZSTD_getErrorName(input->unpacker->result));
    if (error == Z_OK)
        return SPW_OK;
    return SPW_FAIL(SPW_ERR_FILE, "%s: %s%s", input->path,
                    error == Z_DATA_ERROR ? "the compressed data is damaged: " : "",
                    cause ? cause + 2 : message);
}

/* pzstd starts a file with a frame to skip. */
static bool is_zstd(const struct input *input)
{
    return input->end - input->next >= 4 && (memcmp(input->next, "\x28\xb5\x2f\xfd", 4) == 0 ||
                                             memcmp(input->next, "\x50\x2a\x4d\x18", 4) == 0);
}

static spw_status start(struct input *input)
{
    size_t count = input_refill(input);

    if (is_zstd(input)) {
        struct unpacker *unpacker = input->unpacker = malloc(sizeof *unpacker);

        if (!unpacker || !(unpacker->context = ZSTD_createDCtx()))
            return SPW_FAIL_MALLOC();

        /* As `zstd --long=31` writes. */
        ZSTD_DCtx_setParameter(unpacker->context, ZSTD_d_windowLogMax, 31);
        unpacker->packed =
            (ZSTD_inBuffer){memcpy(unpacker->buffer, input->buffer, count), count, 0};
        unpacker->result = 0;
        count = input_refill(input);
    }
    if (count > 0)
        return SPW_OK;
    SPW_TRY(input_check(input));
    return SPW_FAIL(SPW_ERR_FILE, "%s: the file is empty", input->path);
}

spw_status input_open(const char *path, struct input *input)
{
    input->path = path;
    input->unpacker = NULL;
    input->file = strcmp(path, "-") == 0 ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (!input->file)
        return SPW_FAIL(SPW_ERR_FILE, "%s: %s", path, strerror(errno));

    spw_status status = start(input);

    if (status != SPW_OK)
        input_close(input);
    return status;
}

void input_close(struct input *input)
{
    if (input->unpacker)
        ZSTD_freeDCtx(input->unpacker->context);
    free(input->unpacker);
    gzclose(input->file);
}
