#include "loader/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

xp_error *error_out_of_memory(void)
{
    static xp_error error = {sizeof error, XP_RESOURCE_EXHAUSTED, "out of memory"};
    return &error;
}

static void destroy(xp_error *error)
{
    free(error);
}

xp_error *error_from_list(xp_code code, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);

    xp_error *error = length < 0 ? NULL : malloc(sizeof *error + (size_t)length + 1);
    if (!error)
        return error_out_of_memory();
    char *message = (char *)(error + 1);
    vsnprintf(message, (size_t)length + 1, format, arguments);
    *error = (xp_error){sizeof *error, code, message, destroy};
    return error;
}

xp_error *xh_error(xp_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    xp_error *error = error_from_list(code, format ? format : "unknown error", arguments);
    va_end(arguments);
    return error;
}

xp_error *xh_annotate(xp_error *error, const char *format, ...)
{
    if (!error || !format)
        return error;
    va_list arguments;
    va_start(arguments, format);
    xp_error *context = error_from_list(error_code(error), format, arguments);
    va_end(arguments);

    xp_error *joined = xh_error(context->code, "%s: %s", context->message, error_message(error));
    xp_error_free(context);
    xp_error_free(error);
    return joined;
}

xp_error *error_from_system(const char *path)
{
    xp_code code = errno == ENOENT                      ? XP_NOT_FOUND
                   : errno == EACCES                    ? XP_PERMISSION_DENIED
                   : errno == ENOSPC || errno == ENOMEM ? XP_RESOURCE_EXHAUSTED
                                                        : XP_UNAVAILABLE;
    return xh_error(code, "%s: %s", path, strerror(errno));
}

xp_error *error_advise(xp_error *error, const char *advice)
{
    xp_error *longer = xh_error(error_code(error), "%s\n%s", error_message(error), advice);
    xp_error_free(error);
    return longer;
}

const char *error_message(const xp_error *error)
{
    return XP_HAS(error, message) ? error->message : "the error has no message";
}

xp_code error_code(const xp_error *error)
{
    return XP_HAS(error, code) ? error->code : XP_UNKNOWN;
}
