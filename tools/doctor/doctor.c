/* spillway doctor */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/status/size.h"
#include "tools/cli.h"
#include "tools/doctor/child.h"
#include "tools/json.h"

static const char *const results[] = {
    [WORKS] = "works", [FAILS] = "fails", [CRASHES] = "crashes", [SKIPPED] = "skipped"};

struct report {
    int gpu, driver_version, major, minor;
    char name[128];
    struct finding *findings; /* one for each check */
    const char *mover;        /* NULL if none is known to work */
    bool undetermined;
    char reason[128];
    size_t total_bytes, free_bytes, granularity;
    spw_stats limits;
};

/* None of this needs a context, which in exclusive mode would lock the children out. */
static spw_status identify(struct report *report)
{
    CUdevice device;
    int count;

    SPW_TRY(spw_driver_open());
    SPW_TRY(SPW_CUDA(DeviceGetCount, &count));
    if (report->gpu >= count)
        return SPW_FAIL(SPW_ERR_NO_GPU, "there is no GPU %d; this process sees %d", report->gpu,
                        count);
    SPW_TRY(SPW_CUDA(DriverGetVersion, &report->driver_version));
    SPW_TRY(SPW_CUDA(DeviceGet, &device, report->gpu));
    SPW_TRY(SPW_CUDA(DeviceGetName, report->name, sizeof report->name, device));
    SPW_TRY(SPW_CUDA(DeviceGetAttribute, &report->major,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    return SPW_CUDA(DeviceGetAttribute, &report->minor,
                    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

static spw_status run_checks(struct report *report)
{
    size_t count = 1;

    while (checks[count].name)
        count++;
    report->findings = calloc(count, sizeof *report->findings);
    if (!report->findings)
        return SPW_FAIL_MALLOC();
    for (size_t i = 0; i < count; i++)
        SPW_TRY(child_ask(&checks[i], report->gpu, &report->findings[i]));
    return SPW_OK;
}

static void choose_mover(struct report *report)
{
    bool host_frames = false, unified = false;
    const char *obstacle = NULL, *untried = NULL;

    for (size_t i = 0; checks[i].name; i++) {
        const struct finding *finding = &report->findings[i];
        bool enables = checks[i].role == CHECK_ENABLES_VMM;
        bool needed = checks[i].role == CHECK_NEEDED_BY_VMM;

        host_frames |= enables && finding->result == WORKS;
        unified |= checks[i].role == CHECK_ENABLES_MANAGED && finding->result == WORKS;

        /* The mover tries each kind of host frame in turn, so one that crashes rules it out. */
        if (!obstacle && (((enables || needed) && finding->result == CRASHES) ||
                          (needed && host_frames && finding->result == FAILS)))
            obstacle = checks[i].name;

        /* Without host frames, those that need them are skipped as a matter of course. */
        if (!untried && finding->result == SKIPPED && !finding->irrelevant &&
            (enables || (needed && host_frames)))
            untried = checks[i].name;
    }
    if (obstacle || untried)
        snprintf(report->reason, sizeof report->reason, "%s %s", obstacle ? obstacle : untried,
                 obstacle ? "does not work" : "could not be tried");
    else
        snprintf(report->reason, sizeof report->reason, "host frames %s",
                 host_frames ? "work" : "do not work");
    report->undetermined = untried && !obstacle;
    if (!report->undetermined)
        report->mover = host_frames && !obstacle ? "vmm" : unified ? "managed" : NULL;
}

static const char *verdict(const struct report *report)
{
    return report->mover ? report->mover : report->undetermined ? "undetermined" : "none";
}

/* As a program would get them now, under the mover that works. Nothing is allocated. */
static spw_status find_limits(struct report *report)
{
    struct spw_gpu gpu;

    SPW_TRY(spw_gpu_open(report->gpu, &gpu));
    report->total_bytes = gpu.total_bytes;
    report->granularity = gpu.granularity;

    spw_status status = spw_gpu_free_bytes(&gpu, &report->free_bytes);

    if (status == SPW_OK && report->mover)
        status = spw_init(&(spw_options){.size = sizeof(spw_options), .mover = report->mover});
    if (status == SPW_OK && report->mover)
        status = spw_get_stats(report->gpu, &report->limits);
    spw_gpu_close(&gpu);
    return status;
}

static void print_text(const struct report *report)
{
    printf("driver      CUDA %d.%d\n", report->driver_version / 1000,
           report->driver_version % 1000 / 10);
    printf("GPU %-7d %s, compute capability %d.%d\n", report->gpu, report->name, report->major,
           report->minor);
    printf("memory      %s, %s free, mapped in units of %s\n", SPW_SIZE(report->total_bytes),
           SPW_SIZE(report->free_bytes), SPW_SIZE(report->granularity));
    printf("mover       %s, since %s\n", verdict(report), report->reason);
    if (report->mover)
        printf("limits      a budget of %s and a host limit of %s, in chunks of %s\n",
               SPW_SIZE(report->limits.budget_bytes), SPW_SIZE(report->limits.host_limit_bytes),
               SPW_SIZE(report->limits.chunk_bytes));
    printf("\nChecks. Spillway depends only on those with a star.\n");
    for (size_t i = 0; checks[i].name; i++) {
        const struct finding *finding = &report->findings[i];

        if (checks[i].unit && i > 0 && !checks[i - 1].unit)
            printf("\nCosts, by CUDA events on the %s.\n", report->name);
        printf("%c %-29s ", checks[i].role == CHECK_INFORMS ? ' ' : '*', checks[i].name);
        if (checks[i].unit && finding->result == WORKS)
            printf("%.1f %s %s\n", finding->value, checks[i].unit, finding->detail);
        else
            printf("%s%s%s\n", results[finding->result], *finding->detail ? ": " : "",
                   finding->detail);
    }
}

static void print_json(const struct report *report)
{
    printf("{\n  ");
    json_print_string("gpu", report->name);
    printf(",\n  \"driver_version\": %d,\n  \"compute_capability\": \"%d.%d\",\n",
           report->driver_version, report->major, report->minor);
    printf("  \"total_bytes\": %zu,\n  \"free_bytes\": %zu,\n  \"granularity_bytes\": %zu,\n",
           report->total_bytes, report->free_bytes, report->granularity);
    printf("  \"budget_bytes\": %" PRIu64 ",\n  \"host_limit_bytes\": %" PRIu64
           ",\n  \"chunk_bytes\": %" PRIu64 ",\n",
           report->limits.budget_bytes, report->limits.host_limit_bytes,
           report->limits.chunk_bytes);
    printf("  \"mover\": \"%s\",\n  \"reason\": \"%s\",\n  \"checks\": {", verdict(report),
           report->reason);
    for (size_t i = 0; checks[i].name; i++) {
        const struct finding *finding = &report->findings[i];

        printf("%s\n    \"%s\": {\"result\": \"%s\", ", i ? "," : "", checks[i].name,
               results[finding->result]);
        if (checks[i].unit && finding->result == WORKS)
            printf("\"value\": %.3f, \"unit\": \"%s\", ", finding->value, checks[i].unit);
        json_print_string("detail", finding->detail);
        putchar('}');
    }
    printf("\n  }\n}\n");
}

static spw_status examine(struct report *report, bool json)
{
    SPW_TRY(identify(report));
    SPW_TRY(run_checks(report));
    choose_mover(report);

    /* What the checks found is worth having even if the limits are not to be had. */
    spw_status status = find_limits(report);

    if (json)
        print_json(report);
    else
        print_text(report);
    SPW_TRY(status);
    return report->mover ? spw_shutdown()
                         : SPW_FAIL(SPW_ERR_UNSUPPORTED, "no mover was seen to work, since %s",
                                    report->reason);
}

int doctor_main(char **argv)
{
    uint64_t gpu = 0;
    bool json = false;
    const struct cli_flag flags[] = {
        {"gpu", "N", "which GPU (0)", cli_count, &gpu, 0, 63},
        {"json", NULL, "print the report as JSON", cli_switch, &json, 0, 0},
        {0},
    };
    const struct cli_syntax syntax = {
        .usage = "doctor [FLAGS]",
        .summary =
            "Tries what Spillway needs of this driver and GPU, and measures what moves cost.",
        .flags = flags,
    };
    char **words = cli_parse(argv, &syntax);
    struct report report = {.gpu = (int)gpu, .limits.size = sizeof report.limits};
    const char *check = getenv(CHECK_VARIABLE);

    if (*words)
        return cli_fail(CLI_BAD_USAGE, "doctor takes only flags, not '%s'", *words);
    if (check)
        return child_answer(check, report.gpu);

    spw_status status = examine(&report, json);

    free(report.findings);
    return cli_conclude(status);
}
