/* A library that is not the driver, though some of its names look so. Its symbols have a version.
 */
#include <dlfcn.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

int cudnnCreate(void)
{
    return 1;
}

int cuFileRead(void)
{
    return 2;
}

int cuMemAlloc_v2(void)
{
    return 3;
}

void *look_up(void *library, const char *name)
{
    void *volatile found = dlsym(library, name);

    return found;
}
