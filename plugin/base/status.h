/* A status is one word: nothing on success, otherwise a code and a message for the user.
 * Whoever receives a failed status owns it, and either returns it or frees it. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* The numbers are the canonical codes that PJRT, XLA's FFI and TensorFlow share. */
typedef enum {
    CODE_OK = 0,
    CODE_CANCELLED = 1,
    CODE_UNKNOWN = 2,
    CODE_INVALID_ARGUMENT = 3,
    CODE_DEADLINE_EXCEEDED = 4,
    CODE_NOT_FOUND = 5,
    CODE_ALREADY_EXISTS = 6,
    CODE_PERMISSION_DENIED = 7,
    CODE_RESOURCE_EXHAUSTED = 8,
    CODE_FAILED_PRECONDITION = 9,
    CODE_ABORTED = 10,
    CODE_OUT_OF_RANGE = 11,
    CODE_UNIMPLEMENTED = 12,
    CODE_INTERNAL = 13,
    CODE_UNAVAILABLE = 14,
    CODE_DATA_LOSS = 15,
} StatusCode;

typedef struct Failure *Status;

#define STATUS_OK ((Status)NULL)

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* Returns from the calling function if `expression` fails. */
#define TRY(expression)               \
    do {                              \
        Status tried_ = (expression); \
        if (status_failed(tried_))    \
            return tried_;            \
    } while (0)

static inline bool status_failed(Status status)
{
    return status != STATUS_OK;
}

/* These never fail themselves: without memory they give status_out_of_memory(). */
Status status_error(StatusCode code, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((returns_nonnull));
Status status_error_list(StatusCode code, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0), returns_nonnull));
Status status_out_of_memory(void) __attribute__((returns_nonnull));
/* For a file or folder that could not be written, where `error` is an errno. */
Status status_cannot_write(const char *path, int error) __attribute__((returns_nonnull));
Status status_copy(Status status);

/* Consumes `status` and puts "context: " before its message. Success passes through. */
Status status_annotate(Status status, const char *format, ...) PRINTF_LIKE(2);

StatusCode status_code(Status status);
const char *status_message(Status status);
void status_free(Status status);
