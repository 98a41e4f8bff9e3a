/* Modules and launches. Any image is accepted, and a kernel is found by its name alone. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "emulator/grid.h"
#include "emulator/stream.h"

enum { MOST_BLOCK_Z = 64, MOST_GRID_YZ = 65535, MOST_SHARED_BYTES = 48 * 1024 };

struct library {
    const struct spw_emu_kernel *kernels;
    struct spw_emu_thread *(*this_thread)(void);
    struct library *next;
};

struct CUmod_st {
    struct emu_object object;
    CUfunction functions;
};

struct CUfunc_st {
    CUmodule module;
    const struct spw_emu_kernel *kernel;
    const struct library *library;
    CUfunction next;
};

static struct library *add_library(const char *path, struct library *next)
{
    struct library *library = emu_allocate(sizeof *library);
    void *opened = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    if (!opened || !(library->kernels = dlsym(opened, "spw_emu_kernels")))
        emu_die("--kernels: %s", dlerror());

    void *this_thread = dlsym(opened, "spw_emu_this_thread");

    memcpy(&library->this_thread, &this_thread, sizeof this_thread);
    library->next = next;
    return library;
}

/* The last one named comes first, and the project's own last. */
static const struct library *libraries(void)
{
    static struct library built_in = {spw_emu_kernels, spw_emu_this_thread, NULL}, *first;

    if (!first) {
        const char *paths = getenv(EMU_VARIABLE("KERNELS"));
        char *copy = strdup(paths ? paths : ""), *rest;

        first = &built_in;
        for (char *path = strtok_r(copy, ":", &rest); path; path = strtok_r(NULL, ":", &rest))
            first = add_library(path, first);
        free(copy);
    }
    return first;
}

static CUresult load(CUmodule *module, const void *image)
{
    EMU_REQUIRE(image, "the image is NULL");
    EMU_OUTPUT(module, emu_allocate(sizeof **module));
    (*module)->object = emu_object_make(EMU_MODULE_TAG, emu_context_current());
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    EMU_CALL(ModuleLoadData, EMU_CONTEXT);
    return load(module, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *fatCubin)
{
    EMU_CALL(ModuleLoadFatBinary, EMU_CONTEXT);
    return load(module, fatCubin);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    EMU_CALL(ModuleLoad, EMU_CONTEXT);
    return fname && access(fname, R_OK) != 0 ? CUDA_ERROR_FILE_NOT_FOUND : load(module, fname);
}

CUresult cuModuleUnload(CUmodule hmod)
{
    EMU_CALL(ModuleUnload, EMU_CONTEXT);
    EMU_TRY(emu_object_check(hmod, EMU_MODULE_TAG));
    hmod->object.tag = 0;
    return CUDA_SUCCESS;
}

/* Under its symbol, or for a plain C++ function under its name: "_Z5scalePfj" is "scale". */
static bool is_named(const struct spw_emu_kernel *kernel, const char *symbol)
{
    char *name;

    if (strcmp(kernel->name, symbol) == 0)
        return true;
    if (strncmp(symbol, "_Z", 2) != 0)
        return false;

    size_t length = strtoul(symbol + 2 + (symbol[2] == 'L'), &name, 10);

    /* An "I" starts a template's arguments, and each instance is a kernel of its own. */
    return length == strlen(kernel->name) && strncmp(name, kernel->name, length) == 0 &&
           name[length] != 'I';
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    EMU_CALL(ModuleGetFunction, EMU_CONTEXT);
    EMU_TRY(emu_object_check(hmod, EMU_MODULE_TAG));
    EMU_REQUIRE(hfunc && name, "it needs an output and a name");
    for (CUfunction known = hmod->functions; known; known = known->next) {
        if (is_named(known->kernel, name)) {
            *hfunc = known;
            return CUDA_SUCCESS;
        }
    }
    for (const struct library *library = libraries(); library; library = library->next) {
        for (const struct spw_emu_kernel *kernel = library->kernels; kernel->name; kernel++) {
            if (is_named(kernel, name)) {
                *hfunc = emu_allocate(sizeof **hfunc);
                **hfunc = (struct CUfunc_st){hmod, kernel, library, hmod->functions};
                hmod->functions = *hfunc;
                return CUDA_SUCCESS;
            }
        }
    }
    fprintf(stderr, "spillway emulate: there is no host build of kernel %s; see --kernels\n", name);
    return CUDA_ERROR_NOT_FOUND;
}

static CUresult check_function(CUfunction function)
{
    return emu_object_check(function ? function->module : NULL, EMU_MODULE_TAG);
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize)
{
    EMU_CALL(FuncGetParamInfo, EMU_INIT);
    EMU_TRY(check_function(func));

    /* No violation: it is how a program finds the last parameter. */
    if (paramIndex >= func->kernel->param_count)
        return CUDA_ERROR_INVALID_VALUE;
    EMU_OUTPUT(paramOffset, func->kernel->params[paramIndex].offset);
    if (paramSize)
        *paramSize = func->kernel->params[paramIndex].size;
    return CUDA_SUCCESS;
}

static CUresult find_buffer(void **extra, size_t needed, const void **buffer)
{
    const size_t *size = NULL;

    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            *buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return EMU_VIOLATION(CUDA_ERROR_INVALID_VALUE, "`extra` has an unknown key");
    }
    EMU_REQUIRE(needed == 0 || (*buffer && size && *size >= needed),
                "`extra` lacks a buffer of %zu bytes", needed);
    return CUDA_SUCCESS;
}

static CUresult pack_parameters(struct emu_launch *launch, void **values, void **extra)
{
    const struct spw_emu_param *params = launch->kernel->params;
    size_t count = launch->kernel->param_count;
    const void *buffer = NULL;

    launch->parameter_bytes = count ? params[count - 1].offset + params[count - 1].size : 0;
    EMU_REQUIRE(!values || !extra, "both kernelParams and `extra` are given");
    EMU_REQUIRE(values || extra || count == 0, "the parameters are missing");
    if (extra)
        EMU_TRY(find_buffer(extra, launch->parameter_bytes, &buffer));
    launch->parameters = emu_allocate(launch->parameter_bytes);
    if (buffer)
        memcpy(launch->parameters, buffer, launch->parameter_bytes);
    for (size_t i = 0; values && i < count; i++)
        memcpy(launch->parameters + params[i].offset, values[i], params[i].size);
    return CUDA_SUCCESS;
}

static CUresult launch(CUfunction function, const CUlaunchConfig *config, void **values,
                       void **extra)
{
    struct spw_emu_dim grid = {config->gridDimX, config->gridDimY, config->gridDimZ};
    struct spw_emu_dim block = {config->blockDimX, config->blockDimY, config->blockDimZ};
    double threads = (double)block.x * block.y * block.z;
    CUstream stream = config->hStream;

    EMU_TRY(check_function(function));
    EMU_TRY(emu_stream_resolve(&stream));
    if (function->module->object.context != stream->object.context)
        return EMU_VIOLATION(CUDA_ERROR_INVALID_HANDLE, "the stream is of another context");
    EMU_REQUIRE(threads >= 1 && threads <= EMU_MAX_BLOCK_THREADS && block.z <= MOST_BLOCK_Z,
                "a block cannot be %u by %u by %u", block.x, block.y, block.z);
    EMU_REQUIRE(grid.x - 1 < INT32_MAX && grid.y - 1 < MOST_GRID_YZ && grid.z - 1 < MOST_GRID_YZ,
                "a grid cannot be %u by %u by %u", grid.x, grid.y, grid.z);
    EMU_REQUIRE(config->sharedMemBytes <= MOST_SHARED_BYTES, "%u bytes is too much shared memory",
                config->sharedMemBytes);

    struct emu_launch asked = {
        function->kernel, function->library->this_thread, grid, block, NULL, 0};

    EMU_TRY(pack_parameters(&asked, values, extra));

    struct emu_work *work = emu_allocate(sizeof *work);

    *work = (struct emu_work){.kind = EMU_KERNEL, .launch = asked};
    return emu_stream_submit(stream, work);
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    const CUlaunchConfig config = {gridDimX,  gridDimY,       gridDimZ, blockDimX, blockDimY,
                                   blockDimZ, sharedMemBytes, hStream,  NULL,      0};

    EMU_CALL(LaunchKernel, EMU_CONTEXT);
    return launch(f, &config, kernelParams, extra);
}
