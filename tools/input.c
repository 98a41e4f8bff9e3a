#include "tools/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

size_t input_refill(struct input *input)
{
    int count = gzread(input->file, input->buffer, sizeof input->buffer);

    input->next = input->buffer;
    input->end = input->buffer + (count > 0 ? count : 0);
    return (size_t)(input->end - input->next);
}

spw_status input_check(struct input *input)
{
    int error;
    const char *message = gzerror(input->file, &error), *cause = strrchr(message, ':');

    if (error == Z_OK)
        return SPW_OK;
    if (error == Z_BUF_ERROR)
        return SPW_FAIL(SPW_ERR_FILE, "%s: the compressed data is cut short", input->path);
    return SPW_FAIL(SPW_ERR_FILE, "%s: %s%s", input->path,
                    error == Z_DATA_ERROR ? "the compressed data is damaged: " : "",
                    cause ? cause + 2 : message);
}

spw_status input_open(const char *path, struct input *input)
{
    input->path = path;
    input->file = strcmp(path, "-") == 0 ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (!input->file)
        return SPW_FAIL(SPW_ERR_FILE, "%s: %s", path, strerror(errno));
    if (input_refill(input) > 0)
        return SPW_OK;

    spw_status status = input_check(input);

    input_close(input);
    return status != SPW_OK ? status : SPW_FAIL(SPW_ERR_FILE, "%s: the file is empty", path);
}

void input_close(struct input *input)
{
    gzclose(input->file);
}
