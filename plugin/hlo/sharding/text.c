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

static Status refuse(const char *fault)
{
    return status_error(CODE_INVALID_ARGUMENT, "%s", fault);
}

static Status read_devices(Arena *arena, const char **at, IntList *out_devices)
{
    if (accept(at, "<=[")) {
        IntList dims = read_numbers(arena, at, "]");
        IntList order = accept(at, "T(") ? read_numbers(arena, at, ")") : (IntList){0};
        return devices_from_iota(arena, dims, order, out_devices);
    }
    *out_devices = read_numbers(arena, at, "");
    int count = out_devices->count;
    bool *is_named = ARENA_ARRAY(arena, bool, count), is_valid = count > 0;
    for (int i = 0; i < count && is_valid; i++) {
        int64_t device = out_devices->at[i];
        is_valid = device >= 0 && device < count && !is_named[device];
        is_named[is_valid ? device : 0] = true;
    }
    return is_valid && count <= MAX_GRID_SIZE ? STATUS_OK
                                              : refuse("it must name each of its partitions once");
}

/* The last dimensions of the tiles may stand for something else. Lists what each of those cuts. */
static Status read_last_tiles(const char **at, Sharding *sharding,
                              const Split **out_roles[MAX_RANK], int *out_count)
{
    *out_count = accept(at, "last_tile_dim_replicate");
    out_roles[0] = &sharding->copies;
    if (*out_count || !accept(at, "last_tile_dims={"))
        return STATUS_OK;
    for (; !accept(at, "}"); accept(at, ",")) {
        const Split **role = accept(at, "unreduced")    ? &sharding->terms
                             : accept(at, "manual")     ? &sharding->manual
                             : accept(at, "replicated") ? &sharding->copies
                                                        : NULL;
        if (!role || *out_count == MAX_RANK)
            return refuse("its last tiles are of no known kind");
        out_roles[(*out_count)++] = role;
    }
    return STATUS_OK;
}

static Status read_tiles(Arena *arena, const char **at, Sharding *sharding)
{
    IntList counts = read_numbers(arena, at, "]"), devices = {0};
    const Split **roles[MAX_RANK];
    int role_count = 0;
    TRY(read_devices(arena, at, &devices));
    TRY(read_last_tiles(at, sharding, roles, &role_count));
    int rank = counts.count - role_count;
    if (rank < 0 || rank > MAX_RANK)
        return refuse("it has too few dimensions, or too many");
    *sharding = sharding_whole(arena, devices.count, rank);
    int64_t stride = devices.count;
    for (int d = 0; d < counts.count; d++) {
        if (counts.at[d] <= 0 || stride % counts.at[d])
            return refuse("its tiles do not match its devices");
        stride /= counts.at[d];
        const Split **cut = d < rank ? &sharding->dims[d] : roles[d - rank];
        *cut = split_join(arena, *cut, split_along(arena, devices, stride, (int)counts.at[d]));
    }
    if (sharding_piece_count(*sharding) * split_count(sharding->copies) != devices.count)
        return refuse("its tiles do not match its devices");
    return STATUS_OK;
}

static const char *const kind_names[] = {
    [HLO_SHARDING_TILED] = "devices=[",       [HLO_SHARDING_REPLICATED] = "replicated",
    [HLO_SHARDING_UNKNOWN] = "unknown",       [HLO_SHARDING_MANUAL] = "manual",
    [HLO_SHARDING_UNREDUCED] = "unreduced",   [HLO_SHARDING_SINGLE] = "maximal",
    [HLO_SHARDING_UNREADABLE] = "unreadable",
};

static Status read_kind(Arena *arena, const char **at, HloSharding *sharding)
{
    for (sharding->kind = 0; sharding->kind < HLO_SHARDING_UNREADABLE; sharding->kind++)
        if (accept(at, kind_names[sharding->kind]))
            return sharding->kind == HLO_SHARDING_TILED ? read_tiles(arena, at, &sharding->tiles)
                                                        : STATUS_OK;
    return refuse("it is of no known kind");
}

/* What follows the word "mesh". */
static Status read_named(Arena *arena, const char **at, HloSharding *sharding)
{
    MeshText text = {arena, *at, *at + strlen(*at)};
    Mesh mesh;
    TRY(mesh_read(&text, &mesh));
    TRY(mesh_expect(&text, ","));
    MeshText ahead = text;
    bool has_dimensions = mesh_accept(&ahead, "[");
    if (has_dimensions)
        TRY(mesh_read_sharding(&text, &mesh, UINT64_MAX, &sharding->tiles));
    *at = text.at;
    return has_dimensions ? STATUS_OK : read_kind(arena, at, sharding);
}

static Status read_sharding(Arena *arena, const char *at, HloSharding *sharding)
{
    accept(&at, "{");
    if (accept(&at, "maximal") || accept(&at, "single_device")) {
        sharding->kind = HLO_SHARDING_SINGLE;
        return STATUS_OK;
    }
    TRY(accept(&at, "mesh") ? read_named(arena, &at, sharding) : read_kind(arena, &at, sharding));
    IntList open = accept(&at, "open={") ? read_numbers(arena, &at, "}") : (IntList){0};
    for (int i = 0; i < open.count; i++)
        sharding->tiles.open |= UINT64_C(1) << (open.at[i] & (MAX_RANK - 1));
    if (open.count && sharding->kind == HLO_SHARDING_REPLICATED)
        sharding->kind = HLO_SHARDING_TILED;
    accept(&at, ",");
    /* The last three only steer XLA's own propagation, or say where that has been. */
    if (!*at || accept(&at, "}") || accept(&at, "shard_as") || accept(&at, "shard_like") ||
        accept(&at, "metadata="))
        return STATUS_OK;
    return status_error(CODE_UNIMPLEMENTED, "'%.40s' is not supported", at);
}

static void release_status(void *status)
{
    status_free(status);
}

static HloSharding *parse_leaf(Arena *arena, const char *text)
{
    HloSharding *sharding = ARENA_NEW(arena, HloSharding);
    Status status = read_sharding(arena, text, sharding);
    if (status_failed(status)) {
        arena_defer(arena, release_status, status);
        *sharding = (HloSharding){
            HLO_SHARDING_UNREADABLE, .code = status_code(status),
            .fault = text_format(arena, "the sharding %.200s: %s", text, status_message(status))};
    }
    return sharding;
}

const HloSharding *hlo_sharding_parse(Arena *arena, const char *text)
{
    const char *at = text;
    bool has_brace = accept(&at, "{");
    if (!has_brace || !accept(&at, "{"))
        return parse_leaf(arena, text);
    const HloSharding *first = NULL, **link = &first;
    for (at--; at; at = strchr(at, '{')) {
        const char *start = at++;
        for (int depth = 1; depth && *at; at++)
            depth += (*at == '{') - (*at == '}');
        HloSharding *leaf = parse_leaf(arena, arena_string(arena, start, (size_t)(at - start)));
        *link = leaf;
        link = &leaf->next;
    }
    return first;
}

static void print_devices(Text *text, IntList devices)
{
    bool is_in_order = true;
    for (int i = 0; i < devices.count; i++)
        is_in_order &= devices.at[i] == i;
    if (is_in_order)
        text_print(text, "<=[%d]", devices.count);
    for (int i = 0; i < devices.count && !is_in_order; i++)
        text_print(text, "%s%" PRId64, i ? "," : "", devices.at[i]);
}

static void print_tiles(Text *text, Sharding sharding)
{
    static const char *const roles[] = {"unreduced", "manual", "replicated"};
    int copies = (int)(sharding.partition_count / sharding_piece_count(sharding));
    int counts[] = {split_count(sharding.terms), split_count(sharding.manual), copies};
    const char *separator = "devices=[";
    for (int d = 0; d < sharding.rank + COUNT_OF(counts); d++) {
        int count = d < sharding.rank ? split_count(sharding.dims[d]) : counts[d - sharding.rank];
        if (d >= sharding.rank && count == 1)
            continue;
        text_print(text, "%s%d", separator, count);
        separator = ",";
    }
    text_print(text, "]");
    print_devices(text, sharding_devices(text->arena, sharding));
    if (!sharding.terms && !sharding.manual) {
        text_print(text, "%s", copies > 1 ? " last_tile_dim_replicate" : "");
        return;
    }
    separator = " last_tile_dims={";
    for (int i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i] > 1) {
            text_print(text, "%s%s", separator, roles[i]);
            separator = ", ";
        }
    }
    text_print(text, "}");
}

static void print_leaf(Text *text, const HloSharding *sharding)
{
    Sharding tiles = sharding->tiles;
    text_print(text, "{");
    if (sharding->kind != HLO_SHARDING_TILED)
        text_print(text, "%s", kind_names[sharding->kind]);
    else if (sharding_piece_count(tiles) == 1)
        text_print(text, "replicated");
    else if (split_count(tiles.manual) == tiles.partition_count)
        text_print(text, "manual");
    else
        print_tiles(text, tiles);
    if (sharding->kind == HLO_SHARDING_SINGLE)
        text_print(text, " device=0");
    bool has_open = false;
    for (int d = 0; d < tiles.rank; d++) {
        if (dim_set_has(tiles.open, d)) {
            text_print(text, "%s%d", has_open ? "," : " open={", d);
            has_open = true;
        }
    }
    text_print(text, "%s}", has_open ? "}" : "");
}

const char *hlo_sharding_string(Arena *arena, const HloSharding *sharding)
{
    Text text = {arena};
    for (const HloSharding *leaf = sharding; leaf; leaf = leaf->next) {
        text_print(&text, "%s", leaf != sharding ? ", " : leaf->next ? "{" : "");
        print_leaf(&text, leaf);
    }
    text_print(&text, "%s", sharding->next ? "}" : "");
    return text_string(&text);
}
