#include "tool/timeline.h"

#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

#include "tool/file.h"
#include "tool/report.h"

/* A viewer chokes on more, and a long loop would make millions. */
enum { MOST_OPS = 200000 };

struct Timeline {
    pthread_mutex_t lock;
    int64_t start, op_count;
    json_t *events;
};

static const char *category_of(xp_activity activity)
{
    switch (activity) {
    case XP_ACTIVITY_COMPILE: return "compile";
    case XP_ACTIVITY_EXECUTE: return "run";
    case XP_ACTIVITY_OP: return "op";
    default: return "memory";
    }
}

static json_t *event_of(const Timeline *timeline, const xp_trace_span *span)
{
    json_t *details = span->op ? report_json_op(span->op) : json_object();
    if (span->op && span->size >= offsetof(xp_trace_span, bytes_accessed) + sizeof(double))
        report_json_work(details, span->flops, span->bytes_accessed, span->end - span->begin);
    if (span->byte_count > 0)
        json_object_set_new(details, "bytes", json_integer(span->byte_count));
    return json_pack("{ss so ss sf sf si sI so}", "ph", "X", "name", report_json_text(span->name),
                     "cat", category_of(span->activity), "ts",
                     (double)(span->begin - timeline->start) / 1000, "dur",
                     (double)(span->end - span->begin) / 1000, "pid", (int)getpid(), "tid",
                     (json_int_t)span->thread, "args", details);
}

static void hear(void *context, const xp_trace_span *span)
{
    Timeline *timeline = context;
    pthread_mutex_lock(&timeline->lock);
    if (span->activity != XP_ACTIVITY_OP || timeline->op_count++ < MOST_OPS)
        json_array_append_new(timeline->events, event_of(timeline, span));
    pthread_mutex_unlock(&timeline->lock);
}

static void stop(const void *context, void *object)
{
    const xh_device *device = context;
    xp_error_free(device->plugin->factory->remove_listener(device->platform, hear, object));
    json_decref(((Timeline *)object)->events);
}

xp_error *timeline_start(Scope *scope, const xh_device *device, Timeline **out_timeline)
{
    REQUIRE_ENTRY(device->plugin, factory, add_listener);
    REQUIRE_ENTRY(device->plugin, factory, remove_listener);
    Timeline *timeline = *out_timeline = SCOPE_ARRAY(scope, Timeline, 1);
    *timeline = (Timeline){PTHREAD_MUTEX_INITIALIZER, session_clock(), 0, json_array()};
    scope_defer(scope, stop, device, timeline);
    return device->plugin->factory->add_listener(device->platform, hear, timeline);
}

static xp_error *write_trace(FILE *file, void *trace)
{
    json_dumpf(trace, file, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputc('\n', file);
    return NULL;
}

xp_error *timeline_write(Timeline *timeline, Peak peak, const char *path)
{
    pthread_mutex_lock(&timeline->lock);
    if (timeline->op_count > MOST_OPS)
        fprintf(stderr, "xla-host: warning: the trace holds the first %d ops of %" PRId64 "\n",
                MOST_OPS, timeline->op_count);
    json_t *trace = json_pack("{ss s{so} sO}", "displayTimeUnit", "ns", "otherData", "limits",
                              peak_json(peak), "traceEvents", timeline->events);
    xp_error *error = trace ? file_write(path, write_trace, trace) : error_out_of_memory();
    json_decref(trace);
    pthread_mutex_unlock(&timeline->lock);
    return error;
}
