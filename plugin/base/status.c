#include "base/status.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* jaxlib's own FFI handlers take an error of ours for XLA's, which begins with an absl::Status, and
 * free it. So a failure begins with that type's form of a bare code. */
#define BARE_CODE(code) ((size_t)(code) << 2 | 1)

struct Failure {
    size_t bare_code;
    StatusCode code;
    const char *message;
};

static struct Failure out_of_memory = {BARE_CODE(CODE_RESOURCE_EXHAUSTED), CODE_RESOURCE_EXHAUSTED,
                                       "out of memory"};

Status status_out_of_memory(void)
{
    return &out_of_memory;
}

Status status_error_list(StatusCode code, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);

    Status status = length < 0 ? NULL : memory_allocate(sizeof *status + (size_t)length + 1);
    if (!status)
        return &out_of_memory;
    char *message = (char *)(status + 1);
    vsnprintf(message, (size_t)length + 1, format, arguments);
    *status = (struct Failure){BARE_CODE(code), code, message};
    return status;
}

Status status_error(StatusCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Status status = status_error_list(code, format, arguments);
    va_end(arguments);
    return status;
}

Status status_cannot_write(const char *path, int error)
{
    bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG || error == ENOMEM;
    return status_error(is_full ? CODE_RESOURCE_EXHAUSTED : CODE_FAILED_PRECONDITION,
                        "cannot write %s: %s", path, strerror(error));
}

Status status_copy(Status status)
{
    return status_failed(status) ? status_error(status->code, "%s", status->message) : STATUS_OK;
}

Status status_annotate(Status status, const char *format, ...)
{
    if (!status_failed(status))
        return status;
    va_list arguments;
    va_start(arguments, format);
    Status context = status_error_list(status->code, format, arguments);
    va_end(arguments);
    if (context == &out_of_memory)
        return status;

    Status joined = status_error(status->code, "%s: %s", context->message, status->message);
    status_free(context);
    if (joined == &out_of_memory)
        return status;
    status_free(status);
    return joined;
}

StatusCode status_code(Status status)
{
    return status_failed(status) ? status->code : CODE_OK;
}

const char *status_message(Status status)
{
    return status_failed(status) ? status->message : "ok";
}

void status_free(Status status)
{
    if (status != &out_of_memory)
        memory_free(status);
}
