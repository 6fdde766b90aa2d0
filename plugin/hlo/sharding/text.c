/* Shardings in XLA's spelling. */
#include <inttypes.h>
#include <stdlib.h>

#include "hlo/collective.h"
#include "hlo/sharding/mesh.h"

static bool accept(const char **at, const char *word)
{
    *at += strspn(*at, " \t\r\n");
    bool is_next = strncmp(*at, word, strlen(word)) == 0;
    *at += is_next ? strlen(word) : 0;
    return is_next;
}

static IntList read_numbers(Arena *arena, const char **at, const char *closing)
{
    RowsBuilder numbers = {0};
    do {
        char *end;
        int64_t number = strtoll(*at, &end, 10);
        if (end == *at)
            break;
        VECTOR_PUSH(arena, &numbers, number);
        *at = end;
    } while (accept(at, ","));
    accept(at, closing);
    return (IntList){numbers.count, numbers.at};
}

static Status read_devices(Arena *arena, const char **at, int count, IntList *out_devices)
{
    if (accept(at, "<=[")) {
        IntList dims = read_numbers(arena, at, "]");
        IntList order = accept(at, "T(") ? read_numbers(arena, at, ")") : (IntList){0};
        TRY(devices_from_iota(arena, dims, order, out_devices));
    } else {
        *out_devices = read_numbers(arena, at, "");
    }
    bool *is_named = ARENA_ARRAY(arena, bool, count), is_valid = out_devices->count == count;
    for (int i = 0; i < count && is_valid; i++) {
        int64_t device = out_devices->at[i];
        is_valid = device >= 0 && device < count && !is_named[device];
        is_named[is_valid ? device : 0] = true;
    }
    return is_valid ? STATUS_OK
                    : status_error(CODE_INVALID_ARGUMENT,
                                   "it must name each of the program's %d partitions once", count);
}

static Status read_tiles(Arena *arena, const char **at, Sharding *sharding)
{
    IntList counts = read_numbers(arena, at, "]"), devices = {0};
    TRY(read_devices(arena, at, sharding->partition_count, &devices));
    bool ends_in_copies = accept(at, "last_tile_dim_replicate");
    bool lists_kinds = accept(at, "last_tile_dims={");
    int64_t stride = devices.count;
    for (int d = 0; d < counts.count; d++) {
        if (counts.at[d] <= 0 || stride % counts.at[d])
            return status_error(CODE_INVALID_ARGUMENT, "its tiles do not match its devices");
        stride /= counts.at[d];
        const Split *split = split_along(arena, devices, stride, (int)counts.at[d]);
        if (d < sharding->rank) {
            sharding->dims[d] = split;
        } else if (lists_kinds && accept(at, "unreduced")) {
            sharding->terms = split_join(arena, sharding->terms, split);
        } else {
            bool is_manual = lists_kinds && accept(at, "manual");
            if (!is_manual && !(lists_kinds ? accept(at, "replicated") : ends_in_copies))
                return status_error(CODE_INVALID_ARGUMENT, "it has too many dimensions");
            sharding->is_manual |= is_manual;
            sharding->copies = split_join(arena, sharding->copies, split);
        }
        if (d >= sharding->rank)
            accept(at, ",");
    }
    if (stride != 1 || counts.count < sharding->rank + ends_in_copies ||
        (lists_kinds && !accept(at, "}")))
        return status_error(CODE_INVALID_ARGUMENT, "it has too few dimensions");
    return STATUS_OK;
}

static Status read_kind(Arena *arena, const char **at, Sharding *sharding)
{
    int count = sharding->partition_count;
    if (accept(at, "devices=["))
        return read_tiles(arena, at, sharding);
    if (accept(at, "unreduced")) {
        IntList devices = {0};
        TRY(devices_from_iota(arena, INT_LIST(count), (IntList){0}, &devices));
        sharding->terms = split_along(arena, devices, 1, count);
    } else if (accept(at, "unknown")) {
        sharding->open = UINT64_MAX;
    } else if (accept(at, "manual")) {
        sharding->is_manual = true;
    } else if (!accept(at, "replicated")) {
        return status_error(CODE_INVALID_ARGUMENT, "it is of no known kind");
    }
    return STATUS_OK;
}

/* What follows the word "mesh". An array that no axis splits may have no dimensions listed. */
static Status read_named(Arena *arena, const char **at, Sharding *sharding)
{
    MeshText text = {arena, *at, *at + strlen(*at)};
    Mesh mesh;
    TRY(mesh_read(&text, &mesh));
    TRY(mesh_expect(&text, ","));
    MeshText ahead = text;
    if (!mesh_accept(&ahead, "[")) {
        *at = text.at;
        return read_kind(arena, at, sharding);
    }
    Sharding named;
    TRY(mesh_read_sharding(&text, &mesh, UINT64_MAX, &named));
    *at = text.at;
    if (named.rank && named.rank != sharding->rank)
        return status_error(CODE_INVALID_ARGUMENT, "it has %d dimensions", named.rank);
    if (mesh.axes.count && named.partition_count != sharding->partition_count)
        return status_error(CODE_INVALID_ARGUMENT,
                            "it must name each of the program's %d partitions once",
                            sharding->partition_count);
    named.partition_count = sharding->partition_count;
    named.rank = sharding->rank;
    *sharding = named;
    return STATUS_OK;
}

static Status read_sharding(Arena *arena, const char *at, Sharding *sharding)
{
    accept(&at, "{");
    /* One device computes the array, and here all hold it. */
    if (accept(&at, "maximal") || accept(&at, "single_device"))
        return STATUS_OK;
    TRY(accept(&at, "mesh") ? read_named(arena, &at, sharding) : read_kind(arena, &at, sharding));
    IntList open = accept(&at, "open={") ? read_numbers(arena, &at, "}") : (IntList){0};
    for (int i = 0; i < open.count; i++)
        sharding->open |= UINT64_C(1) << (open.at[i] & (MAX_RANK - 1));
    accept(&at, ",");
    /* The last three only steer XLA's own propagation, or say where that has been. */
    if (!*at || accept(&at, "}") || accept(&at, "shard_as") || accept(&at, "shard_like") ||
        accept(&at, "metadata="))
        return STATUS_OK;
    return status_error(CODE_UNIMPLEMENTED, "'%.40s' is not supported", at);
}

Status sharding_parse(Arena *arena, const char *text, int partition_count, int rank,
                      Sharding *out_sharding)
{
    *out_sharding = sharding_whole(arena, partition_count, rank);
    return status_annotate(read_sharding(arena, text ? text : "unknown", out_sharding),
                           "the sharding %.200s, of an array of rank %d", text ? text : "", rank);
}

static void print_tiles(Text *text, Sharding sharding)
{
    int64_t copies = sharding.partition_count / sharding_piece_count(sharding);
    const char *separator = "devices=[";
    for (int d = 0; d < sharding.rank; d++, separator = ",")
        text_print(text, "%s%d", separator, split_count(sharding.dims[d]));
    if (sharding.terms)
        text_print(text, "%s%d", separator, sharding.terms->count);
    if (copies > 1)
        text_print(text, ",%" PRId64, copies);

    IntList devices = sharding_devices(text->arena, sharding);
    for (int i = 0; i < devices.count; i++)
        text_print(text, "%s%" PRId64, i ? "," : "]", devices.at[i]);
    if (sharding.terms)
        text_print(text, " last_tile_dims={unreduced%s}", copies > 1 ? ", replicated" : "");
    else if (copies > 1)
        text_print(text, " last_tile_dim_replicate");
}

const char *sharding_string(Arena *arena, Sharding sharding)
{
    Text text = {arena};
    text_print(&text, "{");
    if (sharding_piece_count(sharding) == 1)
        text_print(&text, "replicated");
    else
        print_tiles(&text, sharding);
    bool has_open = false;
    for (int d = 0; d < sharding.rank; d++) {
        if (sharding.open >> d & 1) {
            text_print(&text, "%s%d", has_open ? "," : " open={", d);
            has_open = true;
        }
    }
    text_print(&text, "%s}", has_open ? "}" : "");
    return text_string(&text);
}
