#include "import/stablehlo/convert/shardy.h"

#include <inttypes.h>

#include "hlo/sharding/mesh.h"

static MeshText text_of(Mlir *mlir, const MlirAttribute *attribute)
{
    if (!attribute || attribute->kind != MLIR_STRING)
        MLIR_INVALID(mlir, "a sharding, or its mesh, is missing or of an unknown kind");
    MlirString string = attribute->string;
    return (MeshText){mlir->scratch, string.at, string.at + string.length};
}

/* Does not return if reading `spelling` failed. */
static void check(Mlir *mlir, MlirString spelling, Status status)
{
    if (status_failed(status))
        mlir_raise(mlir,
                   mlir_annotate(mlir, status_annotate(status, "%.*s", MLIR_SPELL(spelling))));
}

/* <["x"=2, "y"=4], device_ids=[...]> */
static Status read_mesh(MeshText *text, Mesh *out_mesh)
{
    TRY(mesh_expect(text, "<"));
    TRY(mesh_read(text, out_mesh));
    return mesh_expect(text, ">");
}

static Status find_mesh(Converter *converter, MlirString name, Mesh *out_mesh)
{
    for (int i = 0; i < converter->meshes.count; i++) {
        const MlirEntry *mesh = &converter->meshes.at[i];
        if (mlir_string_equal(mesh->name, name)) {
            MeshText definition = text_of(converter->mlir, mesh->value);
            check(converter->mlir, mesh->value->string, read_mesh(&definition, out_mesh));
            return STATUS_OK;
        }
    }
    return status_error(CODE_INVALID_ARGUMENT, "it names a mesh that is not defined");
}

/* The start of a sharding, which names its mesh or spells it out. */
static Status read_mesh_of(Converter *converter, MeshText *text, Mesh *out_mesh)
{
    TRY(mesh_expect(text, "<"));
    if (mesh_accept(text, "mesh")) {
        TRY(read_mesh(text, out_mesh));
    } else {
        TRY(mesh_expect(text, "@"));
        bool is_quoted = mesh_accept(text, "\"");
        MlirString name = {text->at};
        for (; text->at < text->end && *text->at != (is_quoted ? '"' : ','); text->at++)
            name.length++;
        mesh_accept(text, "\"");
        TRY(find_mesh(converter, name, out_mesh));
    }
    return mesh_expect(text, ",");
}

static uint64_t axis_set(Mlir *mlir, const MlirAttribute *axes, const Mesh *mesh)
{
    MeshText text = text_of(mlir, axes);
    uint64_t set = 0;
    check(mlir, axes->string, mesh_read_axis_set(&text, mesh, &set));
    return set;
}

Sharding shardy_sharding(Converter *converter, const MlirAttribute *attribute,
                         const MlirAttribute *only_axes)
{
    Mlir *mlir = converter->mlir;
    MeshText text = text_of(mlir, attribute);
    Mesh mesh = {0};
    Sharding sharding = {0};
    check(mlir, attribute->string, read_mesh_of(converter, &text, &mesh));
    uint64_t axes = only_axes ? axis_set(mlir, only_axes, &mesh) : UINT64_MAX;
    check(mlir, attribute->string, mesh_read_sharding(&text, &mesh, axes, &sharding));
    check(mlir, attribute->string, mesh_expect(&text, ">"));
    return sharding;
}

static Mesh mesh_of(Converter *converter, const MlirAttribute *attribute)
{
    MeshText text = text_of(converter->mlir, attribute);
    Mesh mesh = {0};
    check(converter->mlir, attribute->string, read_mesh_of(converter, &text, &mesh));
    return mesh;
}

const Split *shardy_manual_groups(Converter *converter, const MlirAttribute *attribute,
                                  const MlirAttribute *axes)
{
    Mesh mesh = mesh_of(converter, attribute);
    return mesh_split(converter->mlir->scratch, &mesh, axis_set(converter->mlir, axes, &mesh));
}

static const HloSharding *xla_sharding(Mlir *mlir, MlirAttribute *attribute)
{
    if (!attribute || attribute->kind != MLIR_STRING || !attribute->string.length)
        return NULL;
    return hlo_sharding_parse(mlir->arena, mlir_keep_string(mlir, attribute, "mhlo.sharding"));
}

const HloSharding *shardy_port_sharding(Converter *converter, const MlirAttribute *attributes)
{
    const MlirAttribute *ours = mlir_member(attributes, "sdy.sharding");
    if (ours && converter->many_devices)
        return hlo_sharding_tiled(converter->mlir->arena, shardy_sharding(converter, ours, NULL));
    return xla_sharding(converter->mlir, mlir_member(attributes, "mhlo.sharding"));
}

const HloSharding *shardy_op_sharding(Site *site)
{
    static const HloSharding single = {HLO_SHARDING_SINGLE};
    const MlirAttribute *list = site_attribute(site, "sdy.sharding");
    if (site->converter->many_devices && list && list->kind == MLIR_ARRAY && list->entries.count &&
        mesh_of(site->converter, list->entries.at[0].value).is_single)
        return &single;
    return xla_sharding(site->mlir, site_attribute(site, "mhlo.sharding"));
}

static const MlirAttribute *member(Mlir *mlir, const MlirAttribute *dictionary, const char *name,
                                   MlirAttributeKind kind)
{
    const MlirAttribute *value = mlir_member(dictionary, name);
    if (!value || value->kind != kind)
        MLIR_INVALID(mlir, "replica_groups is malformed");
    return value;
}

/* StableHLO has a dictionary for each axis, with a size in a mesh and perhaps a part elsewhere. */
static void spell_axes(Mlir *mlir, const MlirAttribute *holder, Text *text)
{
    const MlirEntries *axes = &member(mlir, holder, "axes", MLIR_ARRAY)->entries;
    if (axes->count > MAX_RANK)
        MLIR_INVALID(mlir, "replica_groups has too many axes");
    for (int i = 0; i < axes->count; i++) {
        const MlirAttribute *axis = axes->at[i].value;
        shardy_spell_name(text, member(mlir, axis, "name", MLIR_STRING)->string);
        IntList part = mlir_list(mlir, mlir_member(axis, "sub_axis_info"), "a sub-axis");
        if (part.count == 2)
            text_print(text, ":(%" PRId64 ")%" PRId64, part.at[0], part.at[1]);
        if (mlir_member(axis, "size"))
            text_print(text, "=%" PRId64, member(mlir, axis, "size", MLIR_INTEGER)->integer);
        text_print(text, ",");
    }
}

/* A collective names one of Shardy's meshes, or has its own as a dictionary. */
static Status mesh_of_groups(Converter *converter, const MlirAttribute *given, Mesh *out_mesh)
{
    Mlir *mlir = converter->mlir;
    if (given && given->kind == MLIR_STRING)
        return find_mesh(converter, given->string, out_mesh);
    Text text = {mlir->scratch};
    text_print(&text, "[");
    spell_axes(mlir, given, &text);
    text_print(&text, "], device_ids=[");
    IntList ids = mlir_list(mlir, mlir_member(given, "device_ids"), "device_ids");
    for (int i = 0; i < ids.count; i++)
        text_print(&text, "%" PRId64 ",", ids.at[i]);
    text_print(&text, "]");
    return mesh_read(&(MeshText){mlir->scratch, text.characters, text.characters + text.length},
                     out_mesh);
}

IntList shardy_groups(Converter *converter, const MlirAttribute *groups)
{
    Mlir *mlir = converter->mlir;
    MlirString name = mlir_string("replica_groups");
    Mesh mesh = {0};
    check(mlir, name, mesh_of_groups(converter, mlir_member(groups, "mesh"), &mesh));
    Text axes = {mlir->scratch};
    text_print(&axes, "{");
    spell_axes(mlir, groups, &axes);
    text_print(&axes, "}");
    MeshText text = {mlir->scratch, axes.characters, axes.characters + axes.length};
    IntList rows = {0};
    check(mlir, name, mesh_read_groups(&text, &mesh, &rows));
    return int_list_copy(mlir->arena, rows);
}

void shardy_spell_name(Text *text, MlirString name)
{
    text_print(text, "\"");
    for (size_t i = 0; i < name.length; i++)
        text_print(text, "%s%c", name.at[i] == '"' || name.at[i] == '\\' ? "\\" : "", name.at[i]);
    text_print(text, "\"");
}
