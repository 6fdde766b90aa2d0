/* Errors inside the loader and xla-host. */
#pragma once

#include <stdarg.h>
#include <xla_host.h>

/* Returns from the calling function if `expression` fails. */
#define TRY(expression)                  \
    do {                                 \
        xp_error *tried_ = (expression); \
        if (tried_)                      \
            return tried_;               \
    } while (0)

xp_error *error_from_list(xp_code code, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0), returns_nonnull));
xp_error *error_out_of_memory(void) __attribute__((returns_nonnull));
/* "path: No such file or directory", from errno. */
xp_error *error_from_system(const char *path) __attribute__((returns_nonnull));
/* Consumes `error`, and adds a line to its message. */
xp_error *error_advise(xp_error *error, const char *advice);
/* These two cope with an error that a careless plugin has left incomplete. */
const char *error_message(const xp_error *error);
xp_code error_code(const xp_error *error);
