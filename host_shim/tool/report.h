/* The pieces of what commands print: for people, and as JSON. */
#pragma once

#include <jansson.h>

#include "arrays/array.h"

/* Such as "1.5 MiB" and "12.3 us". */
const char *report_size(Scope *scope, int64_t bytes);
const char *report_time(Scope *scope, double nanoseconds);
/* How much is done in a second, or zero if it took no time. */
double report_rate(double work, int64_t nanoseconds);
/* A name from a program, with its control characters replaced, so that it stays on its line. */
const char *report_name(Scope *scope, const char *name);
/* "model.py:41", or the scope if there is no file. */
const char *report_source(Scope *scope, const xp_op_site *op);

/* A string even of bytes that are not UTF-8. */
json_t *report_json_text(const char *text);
json_t *report_json_shape(xp_shape shape);
json_t *report_json_op(const xp_op_site *op);
/* Adds to `object` the work that was done in some time, and its rates. */
void report_json_work(json_t *object, double flops, double bytes, int64_t nanoseconds);
json_t *report_json_types(uint64_t types);
/* Prints `value` on standard output, and releases it. */
xp_error *report_json(json_t *value);

/* Prints results on standard output, or writes them as `folder`/0.npy and so on. */
xp_error *report_results(Scope *scope, Arrays results, const char *folder, bool as_json);
