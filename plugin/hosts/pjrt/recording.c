#include "hosts/pjrt/recording.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/integer.h"
#include "base/os.h"
#include "base/protobuf.h"
#include "base/table.h"
#include "hosts/pjrt/xspace.pb-c.h"
#include "runtime/platform.h"

/* A loop makes spans without end, and viewers show no more than this. */
enum { MOST_SPANS = 1000000 };

/* The stats that are text come first. */
enum {
    TEXT_STAT_COUNT = 5,
    STAT_FLOPS = TEXT_STAT_COUNT,
    STAT_BYTES,
    STAT_FLOP_RATE,
    STAT_BYTE_RATE
};
static const char *const stat_names[] = {"hlo_module",     "source",  "tf_op",
                                         "shape",          "bytes",   "flops",
                                         "bytes_accessed", "GFLOP/s", "GB/s"};

/* What all the events of one op, or of one kind of copy, have in common. */
typedef struct {
    const char *key;
    int64_t id;
    VECTOR(Xspace__Stat *) stats;
} EventLabel;

typedef struct {
    const char *name;
    int64_t thread;
    VECTOR(Xspace__Event *) events;
} Line;

typedef struct {
    const char *platform;
    int device;
    VECTOR(Line) lines;
    Table labels;
    VECTOR(Xspace__NameEntry *) event_names;
} Plane;

struct Recording {
    Arena *arena;
    int64_t start, start_date; /* one moment, by os_clock_now() and by the calendar */
    int64_t span_count, lost_count;
    VECTOR(Plane) planes;
    Text key;

    const TraceSpan *span; /* these two pass through arena_guard() */
    ProtobufCBinaryData bytes;
};

static Status allocate_recording(void *context)
{
    Recording **recording = context;
    *recording = ARENA_COPY((*recording)->arena, *recording, 1);
    return STATUS_OK;
}

Status recording_create(Recording **out_recording)
{
    Recording first = {.start = os_clock_now(), .start_date = os_clock_date()};
    Recording *recording = &first;
    TRY(arena_build(&first.arena, allocate_recording, &recording));
    recording->key.arena = recording->arena;
    *out_recording = recording;
    return STATUS_OK;
}

void recording_destroy(Recording *recording)
{
    arena_destroy(recording ? recording->arena : NULL);
}

/* One string that is not UTF-8 would make the reader refuse the whole profile. */
static char *copy_text(Arena *arena, const char *text)
{
    char *copy = arena_string(arena, text, strlen(text));
    json_t *valid = json_string(text);
    for (char *at = copy; !valid && *at; at++)
        *at = (char)(*at & 0x80 ? '?' : *at);
    json_decref(valid);
    return copy;
}

static Xspace__NameEntry *name_entry(Arena *arena, int64_t id, const char *text)
{
    Xspace__Name *name = ARENA_NEW(arena, Xspace__Name);
    xspace__name__init(name);
    name->id = id;
    name->name = copy_text(arena, text);
    Xspace__NameEntry *entry = ARENA_NEW(arena, Xspace__NameEntry);
    xspace__name_entry__init(entry);
    entry->key = id;
    entry->value = name;
    return entry;
}

static Plane *find_plane(Recording *recording, const TraceSpan *span)
{
    Plane wanted = {span->platform->name, (int)max_int(span->device, 0)};
    for (int i = 0; i < recording->planes.count; i++)
        if (recording->planes.at[i].device == wanted.device &&
            strcmp(recording->planes.at[i].platform, wanted.platform) == 0)
            return &recording->planes.at[i];
    VECTOR_PUSH(recording->arena, &recording->planes, wanted);
    return &recording->planes.at[recording->planes.count - 1];
}

static Line *find_line(Arena *arena, Plane *plane, const TraceSpan *span)
{
    /* The profiler's tools know the first two by these names. */
    const char *name = span->kind == TRACE_OP        ? "XLA Ops"
                       : span->kind == TRACE_EXECUTE ? "XLA Modules"
                       : span->kind == TRACE_COMPILE ? "Compiles"
                                                     : "Copies";
    for (int i = 0; i < plane->lines.count; i++)
        if (plane->lines.at[i].thread == span->thread && strcmp(plane->lines.at[i].name, name) == 0)
            return &plane->lines.at[i];
    VECTOR_PUSH(arena, &plane->lines, (Line){name, span->thread});
    return &plane->lines.at[plane->lines.count - 1];
}

static Xspace__Stat *new_stat(Arena *arena, int index)
{
    Xspace__Stat *stat = ARENA_NEW(arena, Xspace__Stat);
    xspace__stat__init(stat);
    stat->name_id = index + 1;
    return stat;
}

static void add_count(Arena *arena, EventLabel *label, int index, double count)
{
    if (count < 1 || count >= 0x1p63)
        return;
    Xspace__Stat *stat = new_stat(arena, index);
    stat->integer = (int64_t)count;
    VECTOR_PUSH(arena, &label->stats, stat);
}

static EventLabel *make_label(Arena *arena, Plane *plane, const TraceSpan *span, const char *key)
{
    const OpSite *op = span->op;
    const char *values[TEXT_STAT_COUNT] = {
        span->program,
        op && *op->file ? text_format(arena, "%s:%d", op->file, op->line) : NULL,
        op ? op->scope : NULL,
        op ? op->shape : NULL,
        span->byte_count ? text_format(arena, "%" PRId64, span->byte_count) : NULL,
    };
    EventLabel *label = ARENA_NEW(arena, EventLabel);
    *label = (EventLabel){arena_string(arena, key, strlen(key)), plane->event_names.count + 1};
    for (int i = 0; i < COUNT_OF(values); i++) {
        if (!values[i] || !*values[i])
            continue;
        Xspace__Stat *stat = new_stat(arena, i);
        stat->text = copy_text(arena, values[i]);
        VECTOR_PUSH(arena, &label->stats, stat);
    }
    add_count(arena, label, STAT_FLOPS, op ? op->flops : 0);
    add_count(arena, label, STAT_BYTES, op ? op->bytes_accessed : 0);
    VECTOR_PUSH(arena, &plane->event_names, name_entry(arena, label->id, span->name));
    return label;
}

static bool has_key(const void *label, const void *key)
{
    return strcmp(((const EventLabel *)label)->key, key) == 0;
}

static const EventLabel *find_label(Recording *recording, Plane *plane, const TraceSpan *span)
{
    Text *key = &recording->key;
    const OpSite *op = span->op;
    key->length = 0;
    text_print(key, "%s\n%" PRId64, span->name, span->byte_count);
    if (op)
        text_print(key, "\n%s\n%s:%d\n%s\n%s\n%.0f %.0f", span->program, op->file, op->line,
                   op->scope, op->shape, op->flops, op->bytes_accessed);
    uint64_t hash = hash_bytes(0, key->characters, key->length);
    EventLabel *label = table_find(&plane->labels, hash, has_key, text_string(key));
    if (!label) {
        label = make_label(recording->arena, plane, span, text_string(key));
        table_insert(recording->arena, &plane->labels, hash, label);
    }
    return label;
}

static void add_rate(Arena *arena, Xspace__Event *event, int index, double per_nanosecond)
{
    if (per_nanosecond <= 0)
        return;
    event->stats[event->n_stats] = new_stat(arena, index);
    event->stats[event->n_stats++]->real = per_nanosecond;
}

/* An op's rates differ from one event to the next, so it cannot share the label's list. */
static void add_rates(Arena *arena, Xspace__Event *event, const TraceSpan *span)
{
    double time = (double)(span->end - span->begin);
    Xspace__Stat **shared = event->stats;
    event->stats = ARENA_ARRAY(arena, Xspace__Stat *, event->n_stats + 2);
    for (size_t i = 0; i < event->n_stats; i++)
        event->stats[i] = shared[i];
    add_rate(arena, event, STAT_FLOP_RATE, span->op->flops / time);
    add_rate(arena, event, STAT_BYTE_RATE, span->op->bytes_accessed / time);
}

static Status add_event(void *context)
{
    enum { PICOSECONDS = 1000 };
    Recording *recording = context;
    const TraceSpan *span = recording->span;
    Plane *plane = find_plane(recording, span);
    const EventLabel *label = find_label(recording, plane, span);
    int64_t begin = max_int(span->begin, recording->start);
    Xspace__Event *event = ARENA_NEW(recording->arena, Xspace__Event);
    xspace__event__init(event);
    event->name_id = label->id;
    event->offset_ps = (begin - recording->start) * PICOSECONDS;
    event->duration_ps = max_int(span->end - begin, 0) * PICOSECONDS;
    event->n_stats = (size_t)label->stats.count;
    event->stats = label->stats.at;
    if (span->op && span->end > span->begin)
        add_rates(recording->arena, event, span);
    Line *line = find_line(recording->arena, plane, span);
    VECTOR_PUSH(recording->arena, &line->events, event);
    return STATUS_OK;
}

void recording_add(Recording *recording, const TraceSpan *span)
{
    recording->span = span;
    Status status = recording->span_count++ < MOST_SPANS ? arena_guard(add_event, recording)
                                                         : status_out_of_memory();
    recording->lost_count += status_failed(status);
    status_free(status);
}

static Xspace__Plane *plane_message(const Recording *recording, int index)
{
    Arena *arena = recording->arena;
    const Plane *plane = &recording->planes.at[index];
    Xspace__Plane *message = ARENA_NEW(arena, Xspace__Plane);
    xspace__plane__init(message);
    message->id = index;
    /* Viewers take a plane for a device's only under one of a few prefixes. */
    message->name =
        (char *)text_format(arena, "/device:CUSTOM:%s:%d", plane->platform, plane->device);
    message->n_event_names = (size_t)plane->event_names.count;
    message->event_names = plane->event_names.at;
    message->stat_names = ARENA_ARRAY(arena, Xspace__NameEntry *, COUNT_OF(stat_names));
    for (int i = 0; i < COUNT_OF(stat_names); i++)
        message->stat_names[message->n_stat_names++] = name_entry(arena, i + 1, stat_names[i]);
    message->lines = ARENA_ARRAY(arena, Xspace__Line *, plane->lines.count);
    for (int i = 0; i < plane->lines.count; i++) {
        Xspace__Line *line = message->lines[message->n_lines++] = ARENA_NEW(arena, Xspace__Line);
        xspace__line__init(line);
        line->id = i + 1;
        line->name = (char *)plane->lines.at[i].name;
        line->timestamp_ns = recording->start_date;
        line->n_events = (size_t)plane->lines.at[i].events.count;
        line->events = plane->lines.at[i].events.at;
    }
    return message;
}

static Status encode(void *context)
{
    Recording *recording = context;
    Arena *arena = recording->arena;
    char *warning =
        (char *)text_format(arena, "xla_exec left out %" PRId64 " events", recording->lost_count);
    Xspace__Space space = XSPACE__SPACE__INIT;
    space.n_warnings = recording->lost_count > 0;
    space.warnings = &warning;
    space.planes = ARENA_ARRAY(arena, Xspace__Plane *, recording->planes.count);
    for (int i = 0; i < recording->planes.count; i++)
        space.planes[space.n_planes++] = plane_message(recording, i);
    recording->bytes = protobuf_pack(arena, &space.base);
    return STATUS_OK;
}

Status recording_encode(Recording *recording, void **out_bytes, size_t *out_size)
{
    TRY(arena_guard(encode, recording));
    *out_bytes = recording->bytes.data;
    *out_size = recording->bytes.len;
    return STATUS_OK;
}
