#include "tool/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arrays/npy.h"
#include "tool/command.h"

const char *report_size(Scope *scope, int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024)
        return scope_format(scope, "%" PRId64 " B", bytes);
    double size = (double)bytes / 1024;
    int unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    return scope_format(scope, "%.1f %s", size, units[unit]);
}

const char *report_time(Scope *scope, double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    int unit = 0;
    for (; nanoseconds >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        nanoseconds /= 1000;
    int decimals = unit == 0 || nanoseconds >= 100 ? 0 : nanoseconds >= 10 ? 1 : 2;
    return scope_format(scope, "%.*f %s", decimals, nanoseconds, units[unit]);
}

double report_rate(double work, int64_t nanoseconds)
{
    return nanoseconds > 0 ? work * 1e9 / (double)nanoseconds : 0;
}

const char *report_name(Scope *scope, const char *name)
{
    char *copy = (char *)scope_format(scope, "%s", name ? name : "");
    for (char *at = copy; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';
    return copy;
}

const char *report_source(Scope *scope, const xp_op_site *op)
{
    bool has_file = op->file && *op->file;
    return report_name(scope,
                       has_file ? scope_format(scope, "%s:%d", op->file, op->line) : op->scope);
}

json_t *report_json_text(const char *text)
{
    json_t *string = json_string(text ? text : "");
    char *copy = string ? NULL : strdup(text ? text : "");
    for (char *at = copy; at && *at; at++)
        *at = (char)(*at & 0x80 ? '?' : *at);
    string = copy ? json_string(copy) : string;
    free(copy);
    return string;
}

json_t *report_json_shape(xp_shape shape)
{
    json_t *list = json_array(), *bounded = json_array();
    for (int i = 0; i < shape.rank; i++) {
        bool is_tuple = shape.type == XP_TUPLE;
        json_array_append_new(list, is_tuple ? report_json_shape(shape.elements[i])
                                             : json_integer(shape.dims[i]));
        if (!is_tuple && shape.bounded >> i & 1)
            json_array_append_new(bounded, json_integer(i));
    }
    json_t *object = json_pack("{ss so}", "type", type_facts(shape.type)->name,
                               shape.type == XP_TUPLE ? "elements" : "shape", list);
    if (json_array_size(bounded) > 0)
        json_object_set(object, "bounded", bounded);
    json_decref(bounded);
    return object;
}

json_t *report_json_op(const xp_op_site *op)
{
    return json_pack("{so so so so si}", "op", report_json_text(op->name), "shape",
                     report_json_text(op->shape), "scope", report_json_text(op->scope), "file",
                     report_json_text(op->file), "line", op->line);
}

void report_json_work(json_t *object, double flops, double bytes, int64_t nanoseconds)
{
    json_object_set_new(object, "flops", json_real(flops));
    json_object_set_new(object, "bytes_accessed", json_real(bytes));
    json_object_set_new(object, "flops_per_second", json_real(report_rate(flops, nanoseconds)));
    json_object_set_new(object, "bytes_per_second", json_real(report_rate(bytes, nanoseconds)));
}

json_t *report_json_types(uint64_t types)
{
    json_t *list = json_array();
    for (xp_type type = XP_PRED; type <= LAST_TYPE; type++)
        if (types & XP_TYPE_BIT(type))
            json_array_append_new(list, json_string(type_facts(type)->name));
    return list;
}

xp_error *report_json(json_t *value)
{
    if (!value)
        return error_out_of_memory();
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(value);
    return NULL;
}

/* This is printed by hand, since jansson has no room for a u64 and would hold every element. */
static void print_json_result(const xp_literal *array, const char *path)
{
    printf("{\"type\": \"%s\", \"shape\": [", type_facts(array->type)->name);
    for (int d = 0; d < array->rank; d++)
        printf("%s%" PRId64, d ? ", " : "", array->dims[d]);
    printf("], \"%s\": ", path ? "file" : "values");
    if (path) {
        json_t *text = report_json_text(path);
        json_dumpf(text, stdout, JSON_ENCODE_ANY);
        json_decref(text);
    } else {
        array_print(stdout, array, true);
    }
    putchar('}');
}

static const char *result_path(Scope *scope, const char *folder, int index)
{
    return scope_format(scope, "%s/%d.npy", folder, index);
}

/* A run numbers its results from zero with no gap, so a file beyond a gap is not one of them. */
static int count_earlier_results(Scope *scope, const char *folder)
{
    int count = 0;
    struct stat facts;
    while (stat(result_path(scope, folder, count), &facts) == 0 && S_ISREG(facts.st_mode))
        count++;
    return count;
}

/* Once one earlier result has been replaced, none is left, even if a later write fails. */
static xp_error *write_results(Scope *scope, Arrays results, const char *folder, const char **paths)
{
    if (!*folder)
        return xh_error(CODE_USAGE, "--out needs the name of a folder");
    TRY(file_make_folder(scope, folder));
    int earlier = count_earlier_results(scope, folder), written = 0;
    xp_error *error = NULL;
    for (; written < results.count && !error; written += !error) {
        paths[written] = result_path(scope, folder, written);
        error = npy_write(paths[written], &results.at[written]);
    }
    for (int i = earlier - 1; i >= written && (written > 0 || !error); i--) {
        const char *path = result_path(scope, folder, i);
        if (unlink(path) != 0 && !error)
            error = error_from_system(path);
    }
    return error;
}

xp_error *report_results(Scope *scope, Arrays results, const char *folder, bool as_json)
{
    const char **paths = SCOPE_ARRAY(scope, const char *, results.count);
    TRY(folder ? write_results(scope, results, folder, paths) : NULL);
    fputs(as_json ? "{\"results\": [" : "", stdout);
    for (int i = 0; i < results.count; i++) {
        if (as_json) {
            fputs(i ? ",\n  " : "\n  ", stdout);
            print_json_result(&results.at[i], paths[i]);
        } else if (!folder) {
            printf("%s ", shape_text(scope, array_shape(&results.at[i])));
            array_print(stdout, &results.at[i], false);
            putchar('\n');
        }
    }
    fputs(as_json ? "\n]}\n" : "", stdout);
    return NULL;
}
