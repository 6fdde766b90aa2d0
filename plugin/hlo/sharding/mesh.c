#include "hlo/sharding/mesh.h"

#include "hlo/collective.h"

/* Callers say what the fault is about. */
static Status refuse(const char *fault)
{
    return status_error(CODE_INVALID_ARGUMENT, "%s", fault);
}

bool mesh_accept(MeshText *text, const char *word)
{
    while (text->at < text->end && (uint8_t)*text->at <= ' ')
        text->at++;
    size_t length = strlen(word);
    if (length > (size_t)(text->end - text->at) || memcmp(text->at, word, length) != 0)
        return false;
    text->at += length;
    return true;
}

Status mesh_expect(MeshText *text, const char *word)
{
    return mesh_accept(text, word) ? STATUS_OK : refuse("it is malformed");
}

/* Drives a loop over items between commas. */
static bool next_item(MeshText *text, const char *closing)
{
    mesh_accept(text, ",");
    return !mesh_accept(text, closing);
}

/* Reads ", name=" if that comes next. */
static bool accept_clause(MeshText *text, const char *name)
{
    MeshText ahead = *text;
    bool is_next =
        mesh_accept(&ahead, ",") && mesh_accept(&ahead, name) && mesh_accept(&ahead, "=");
    if (is_next)
        *text = ahead;
    return is_next;
}

static Status read_number(MeshText *text, int *out_number)
{
    mesh_accept(text, "");
    const char *start = text->at;
    for (*out_number = 0; text->at < text->end && *text->at >= '0' && *text->at <= '9'; text->at++)
        if ((*out_number = *out_number * 10 + (*text->at - '0')) > MAX_GRID_SIZE)
            return refuse("it has too many devices");
    return text->at == start ? refuse("it is malformed") : STATUS_OK;
}

static Status read_numbers(MeshText *text, const char *closing, IntList *out_numbers)
{
    VECTOR(int64_t) numbers = {0};
    for (int number; next_item(text, closing);) {
        TRY(read_number(text, &number));
        VECTOR_PUSH(text->arena, &numbers, number);
    }
    *out_numbers = (IntList){numbers.count, numbers.at};
    return STATUS_OK;
}

/* A name keeps its escapes, which are the same wherever it is spelled. */
static Status read_name(MeshText *text, MeshAxis *axis)
{
    const char *quote = mesh_accept(text, "'") ? "'" : "\"";
    if (*quote == '"')
        TRY(mesh_expect(text, quote));
    axis->name = text->at;
    while (text->at < text->end && *text->at != *quote)
        text->at += *text->at == '\\' && text->at + 1 < text->end ? 2 : 1;
    axis->name_length = (size_t)(text->at - axis->name);
    return mesh_expect(text, quote);
}

static Status read_device_ids(MeshText *text, IntList *out_ids)
{
    if (mesh_accept(text, "["))
        return read_numbers(text, "]", out_ids);
    TRY(mesh_expect(text, "("));
    if (!mesh_accept(text, "["))
        return read_numbers(text, ")", out_ids);
    IntList dims = {0}, order = {0};
    TRY(read_numbers(text, "]", &dims));
    if (mesh_accept(text, "T("))
        TRY(read_numbers(text, ")", &order));
    TRY(mesh_expect(text, ")"));
    return devices_from_iota(text->arena, dims, order, out_ids);
}

Status mesh_read(MeshText *text, Mesh *out_mesh)
{
    *out_mesh = (Mesh){0};
    int count = 1;
    TRY(mesh_expect(text, "["));
    for (MeshAxis axis = {0}; next_item(text, "]"); count *= axis.size) {
        TRY(read_name(text, &axis));
        TRY(mesh_expect(text, "="));
        TRY(read_number(text, &axis.size));
        if (!axis.size || axis.size > MAX_GRID_SIZE / count || out_mesh->axes.count == MAX_RANK)
            return refuse("it has no devices, or too many");
        VECTOR_PUSH(text->arena, &out_mesh->axes, axis);
    }
    IntList ids = {0};
    if (accept_clause(text, "device_ids"))
        TRY(read_device_ids(text, &ids));

    /* A mesh of one device divides nothing, whichever that is. */
    int64_t *devices = ARENA_ARRAY(text->arena, int64_t, count);
    bool *is_named = ARENA_ARRAY(text->arena, bool, count);
    for (int i = 0; i < count; i++) {
        devices[i] = !ids.count || count == 1 ? i : ids.count == count ? ids.at[i] : count;
        if (devices[i] >= count || is_named[devices[i]])
            return refuse("it must name each of its devices once");
        is_named[devices[i]] = true;
    }
    out_mesh->devices = (IntList){count, devices};
    out_mesh->is_single = !out_mesh->axes.count && ids.count;
    return STATUS_OK;
}

static Status read_axis(MeshText *text, const Mesh *mesh, int *out_axis)
{
    MeshAxis named = {0};
    TRY(read_name(text, &named));
    for (*out_axis = 0; *out_axis < mesh->axes.count; ++*out_axis) {
        const MeshAxis *axis = &mesh->axes.at[*out_axis];
        if (axis->name_length == named.name_length &&
            memcmp(axis->name, named.name, named.name_length) == 0)
            return STATUS_OK;
    }
    return refuse("it names an axis that its mesh lacks");
}

Status mesh_read_axis_set(MeshText *text, const Mesh *mesh, uint64_t *out_axes)
{
    *out_axes = 0;
    TRY(mesh_expect(text, "{"));
    for (int axis = 0; next_item(text, "}"); *out_axes |= UINT64_C(1) << axis)
        TRY(read_axis(text, mesh, &axis));
    return STATUS_OK;
}

/* Into the `size` pieces of an axis that come after the first `before`. */
static const Split *split_by_axis(Arena *arena, const Mesh *mesh, int axis, int before, int size)
{
    int stride = mesh->devices.count / before / size;
    for (int i = 0; i < axis; i++)
        stride /= mesh->axes.at[i].size;
    return split_along(arena, mesh->devices, stride, size);
}

const Split *mesh_split(Arena *arena, const Mesh *mesh, uint64_t axes)
{
    const Split *split = NULL;
    for (int i = 0; i < mesh->axes.count; i++)
        if (axes >> i & 1)
            split =
                split_join(arena, split, split_by_axis(arena, mesh, i, 1, mesh->axes.at[i].size));
    return split;
}

/* "x", or a part of it such as "x":(2)4 */
static Status read_part(MeshText *text, const Mesh *mesh, int *out_axis, const Split **out_split)
{
    TRY(read_axis(text, mesh, out_axis));
    int whole = mesh->axes.at[*out_axis].size, before = 1, size = whole;
    if (mesh_accept(text, ":")) {
        TRY(mesh_expect(text, "("));
        TRY(read_number(text, &before));
        TRY(mesh_expect(text, ")"));
        TRY(read_number(text, &size));
    }
    if (!before || !size || whole % before || whole / before % size)
        return refuse("it names a part that its axis lacks");
    *out_split = split_by_axis(text->arena, mesh, *out_axis, before, size);
    return STATUS_OK;
}

typedef struct {
    const Split *split;
    uint64_t axes; /* those that it uses */
    bool is_open;
} MeshDimension;

/* {"x", "y":(2)2, ?}p1 */
static Status read_dimension(MeshText *text, const Mesh *mesh, uint64_t axes, MeshDimension *out)
{
    *out = (MeshDimension){0};
    TRY(mesh_expect(text, "{"));
    while (next_item(text, "}")) {
        if (mesh_accept(text, "?")) {
            out->is_open = true;
            continue;
        }
        int axis = 0;
        const Split *part = NULL;
        TRY(read_part(text, mesh, &axis, &part));
        if (!(axes >> axis & 1))
            continue;
        if (split_count(part) > mesh->devices.count / split_count(out->split))
            return refuse("it uses an axis twice");
        out->axes |= UINT64_C(1) << axis;
        out->split = split_join(text->arena, out->split, part);
    }
    return STATUS_OK;
}

/* What follows the dimensions. Adds the axes that divide the array to `*used`. */
static Status read_clauses(MeshText *text, const Mesh *mesh, uint64_t axes, Sharding *sharding,
                           uint64_t *used)
{
    for (MeshDimension listed;;) {
        if (accept_clause(text, "replicated")) {
            TRY(read_dimension(text, mesh, 0, &listed));
        } else if (accept_clause(text, "manual")) {
            TRY(read_dimension(text, mesh, axes, &listed));
            sharding->manual = listed.split;
            *used |= listed.axes;
        } else if (accept_clause(text, "unreduced")) {
            if (mesh_accept(text, "max") || mesh_accept(text, "min"))
                return status_error(CODE_UNIMPLEMENTED,
                                    "an unreduced maximum or minimum is not supported");
            TRY(read_dimension(text, mesh, axes, &listed));
            sharding->terms = listed.split;
            *used |= listed.axes;
        } else {
            return STATUS_OK;
        }
    }
}

Status mesh_read_sharding(MeshText *text, const Mesh *mesh, uint64_t axes, Sharding *out_sharding)
{
    Arena *arena = text->arena;
    Sharding sharding = sharding_whole(arena, mesh->devices.count, MAX_RANK);
    uint64_t used = 0;
    TRY(mesh_expect(text, "["));
    for (sharding.rank = 0; next_item(text, "]"); sharding.rank++) {
        if (sharding.rank == MAX_RANK)
            return refuse("it has too many dimensions");
        MeshDimension dimension;
        TRY(read_dimension(text, mesh, axes, &dimension));
        if (mesh_accept(text, "p")) /* a priority, which only steers propagation */
            TRY(read_number(text, &(int){0}));
        sharding.dims[sharding.rank] = dimension.split;
        sharding.open |= (uint64_t)dimension.is_open << sharding.rank;
        used |= dimension.axes;
    }
    TRY(read_clauses(text, mesh, axes, &sharding, &used));
    if (!sharding_is_valid(arena, sharding))
        return refuse("it uses an axis twice");

    /* Copies in the mesh's order tell which devices lie along one axis. */
    sharding.copies = mesh_split(arena, mesh, ~used);
    if (split_count(sharding.copies) * sharding_piece_count(sharding) != mesh->devices.count)
        sharding.copies = NULL;
    *out_sharding = sharding;
    return STATUS_OK;
}

Status mesh_read_groups(MeshText *text, const Mesh *mesh, IntList *out_rows)
{
    /* By positions in the mesh, the n-th holders of all the pieces make up the n-th group. */
    IntList ids = mesh->devices;
    Mesh positions = {mesh->axes};
    TRY(devices_from_iota(text->arena, INT_LIST(ids.count), (IntList){0}, &positions.devices));
    MeshDimension along;
    TRY(read_dimension(text, &positions, UINT64_MAX, &along));
    Sharding sharding = {ids.count, 1, &along.split};
    if (!sharding_is_valid(text->arena, sharding))
        return refuse("it uses an axis twice");

    IntList holders = sharding_devices(text->arena, sharding);
    RowsBuilder rows = {0};
    for (int n = 0, count = ids.count / split_count(along.split); n < count; n++) {
        for (int i = n; i < ids.count; i += count)
            VECTOR_PUSH(text->arena, &rows, ids.at[holders.at[i]]);
        VECTOR_PUSH(text->arena, &rows, ROW_END);
    }
    *out_rows = (IntList){rows.count, rows.at};
    return STATUS_OK;
}

Status mesh_read_with_groups(MeshText *text, IntList *out_rows)
{
    Mesh mesh;
    TRY(mesh_expect(text, "mesh"));
    TRY(mesh_read(text, &mesh));
    return mesh_read_groups(text, &mesh, out_rows);
}
