/* Loading shared libraries. */
#include <dlfcn.h>

#include "base/os.h"

OsLibrary *os_library_open(const char *name, OsLoadMode mode)
{
    static const int flags[] = {
        [OS_LOAD_CHECKED] = RTLD_NOW | RTLD_LOCAL,
        [OS_LOAD_LAZY] = RTLD_LAZY | RTLD_LOCAL,
        [OS_LOAD_GLOBAL] = RTLD_LAZY | RTLD_GLOBAL,
        [OS_LOAD_RESIDENT] = RTLD_NOW | RTLD_NOLOAD,
    };
    return dlopen(name, flags[mode]);
}

void *os_library_find(OsLibrary *library, const char *symbol)
{
    return dlsym(library, symbol);
}

const char *os_library_error(void)
{
    return dlerror();
}

const char *os_library_path(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fname : NULL;
}
