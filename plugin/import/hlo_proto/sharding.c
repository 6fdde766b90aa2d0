/* Shardings and meshes in an HloModuleProto. They are spelled as HLO text, and read from that. */
#include <inttypes.h>

#include "base/integer.h"
#include "hlo/sharding/mesh.h"
#include "import/hlo_proto/reader.h"

enum { SHARDING_MAXIMAL = 1, SHARDING_TUPLE, SHARDING_TILED };

static Status print_kind(Text *text, const char *before, int kind)
{
    static const char *const names[] = {
        "replicated", "maximal", "", "devices=", "manual", "unknown", "unreduced"};
    if (kind < 0 || kind >= COUNT_OF(names))
        return status_error(CODE_UNIMPLEMENTED, "a sharding of type %d is not supported", kind);
    text_print(text, "%s%s", before, names[kind]);
    return STATUS_OK;
}

static void print_numbers(Text *text, const char *before, size_t count, const int64_t *numbers,
                          const char *after)
{
    for (size_t i = 0; i < count; i++)
        text_print(text, "%s%" PRId64 "%s", i ? "," : before, numbers[i],
                   i + 1 == count ? after : "");
}

/* The proto refers to axes by number, so their numbers serve as their names. */
static void print_mesh(Text *text, const HloWire__Mesh *mesh)
{
    text_print(text, "mesh[");
    for (size_t i = 0; i < mesh->n_axes; i++)
        text_print(text, "%s'%zu'=%" PRId64, i ? "," : "", i, mesh->axes[i]->size);
    text_print(text, "]");
    print_numbers(text, ", device_ids=(", mesh->n_devices, mesh->devices, ")");
    if (mesh->iota && mesh->iota->n_dims) {
        print_numbers(text, ", device_ids=([", mesh->iota->n_dims, mesh->iota->dims, "]");
        print_numbers(text, "T(", mesh->iota->n_order, mesh->iota->order, ")");
        text_print(text, ")");
    }
}

static void print_axes(Text *text, const char *before, size_t count, HloWire__AxisPart *const *axes,
                       bool is_open)
{
    text_print(text, "%s{", before);
    for (size_t i = 0; i < count; i++) {
        text_print(text, "%s'%" PRId64 "'", i ? "," : "", axes[i]->axis);
        if (axes[i]->part)
            text_print(text, ":(%" PRId64 ")%" PRId64, axes[i]->part->before, axes[i]->part->size);
    }
    text_print(text, "%s}", !is_open ? "" : count ? ",?" : "?");
}

static Status print_named(Text *text, const HloWire__NamedSharding *wire)
{
    if (wire->n_unreduced && wire->reduction)
        return status_error(CODE_UNIMPLEMENTED, "a reduction_op other than SUM is not supported");
    text_print(text, "{");
    print_mesh(text, OR_EMPTY(wire->mesh));
    text_print(text, ", [");
    for (size_t d = 0; d < wire->n_dimensions; d++) {
        const HloWire__ShardedDimension *dimension = wire->dimensions[d];
        print_axes(text, d ? ", " : "", dimension->n_axes, dimension->axes, !dimension->is_closed);
    }
    text_print(text, "]");
    if (wire->n_unreduced)
        print_axes(text, ", unreduced=", wire->n_unreduced, wire->unreduced, false);
    if (wire->n_manual)
        print_axes(text, ", manual=", wire->n_manual, wire->manual, false);
    text_print(text, "}");
    return STATUS_OK;
}

static Status print_array_sharding(Text *text, const HloWire__Sharding *wire)
{
    if (wire->named)
        return print_named(text, wire->named);
    TRY(print_kind(text, "{", wire->kind));
    if (wire->kind == SHARDING_MAXIMAL)
        print_numbers(text, " device=", wire->n_devices, wire->devices, "");
    if (wire->kind == SHARDING_TILED) {
        print_numbers(text, "[", wire->n_tiles, wire->tiles, "]");
        print_numbers(text, "", wire->n_devices, wire->devices, "");
        print_numbers(text, "<=[", wire->n_iota_dims, wire->iota_dims, "]");
        if (wire->n_iota_order > 1)
            print_numbers(text, "T(", wire->n_iota_order, wire->iota_order, ")");
    }
    if (wire->last_tile_replicates)
        text_print(text, " last_tile_dim_replicate");
    for (size_t i = 0; i < wire->n_last_tile_kinds; i++)
        TRY(print_kind(text, i ? ", " : " last_tile_dims={", wire->last_tile_kinds[i]));
    text_print(text, "%s}", wire->n_last_tile_kinds ? "}" : "");
    return STATUS_OK;
}

Status read_sharding(ProtoReader *reader, const HloWire__Sharding *sharding,
                     const HloSharding **out_sharding)
{
    Text text = {reader->scratch};
    if (sharding->kind == SHARDING_TUPLE) {
        text_print(&text, "{");
        for (size_t i = 0; i < sharding->n_elements; i++) {
            const HloWire__Sharding *leaf = protobuf_unpack(
                reader->scratch, &hlo_wire__sharding__descriptor, sharding->elements[i]);
            if (!leaf)
                return wire_damaged("a sharding");
            TRY(wire_check_unread(&leaf->base));
            text_append(&text, ", ", i ? 2 : 0);
            TRY(print_array_sharding(&text, leaf));
        }
        text_print(&text, "}");
    } else {
        TRY(print_array_sharding(&text, sharding));
    }
    *out_sharding = hlo_sharding_parse(reader->arena, text_string(&text));
    return STATUS_OK;
}

Status read_mesh_groups(ProtoReader *reader, const HloWire__MeshGroups *groups, IntList *out_rows)
{
    Text spelling = {reader->scratch};
    print_mesh(&spelling, OR_EMPTY(groups->mesh));
    print_axes(&spelling, " ", groups->n_axes, groups->axes, false);
    MeshText text = {reader->arena, spelling.characters, spelling.characters + spelling.length};
    return status_annotate(mesh_read_with_groups(&text, out_rows), "its mesh of groups");
}
