/* Reads a serialized HloModuleProto, or an HloProto around one. */
#include "import/hlo_proto/reader.h"

#include <inttypes.h>

#include "import/import.h"

Status wire_damaged(const char *what)
{
    return status_error(CODE_INVALID_ARGUMENT, "%s in the HloModuleProto is damaged", what);
}

static const char *keep_string(ProtoReader *reader, const char *string)
{
    return string[0] ? arena_string(reader->arena, string, strlen(string)) : NULL;
}

static bool is_row(int32_t number, size_t count)
{
    return number >= 1 && (size_t)number <= count;
}

static void read_frame(const ProtoReader *reader, int32_t frame, HloLocation *location)
{
    const HloWire__Sources *sources = reader->sources;
    if (!sources || !is_row(frame, sources->n_frames) ||
        !is_row(sources->frames[frame - 1]->place, sources->n_places))
        return;
    const HloWire__Place *place = sources->places[sources->frames[frame - 1]->place - 1];
    if (is_row(place->file, sources->n_files)) {
        location->file = reader->files[place->file - 1];
        location->line = place->line;
    }
}

static const HloLocation *read_location(ProtoReader *reader, const HloWire__Instruction *wire)
{
    const HloWire__Origin *origin = wire->origin;
    HloLocation *location = ARENA_NEW(reader->arena, HloLocation);
    if (origin) {
        *location = (HloLocation){keep_string(reader, origin->file), origin->line,
                                  keep_string(reader, origin->scope)};
        read_frame(reader, origin->frame, location);
    }
    if (!location->scope && strcmp(wire->op, "parameter") == 0)
        location->label = text_format(reader->arena, "%%%s", wire->name);
    if (!location->file && !location->scope)
        location->scope = keep_string(reader, wire->name);
    return location;
}

/* Newer versions of XLA put the computation's id in the upper half of some ids and not of others.
 */
static uint64_t local_id(int64_t id)
{
    return (uint32_t)id;
}

static Status read_links(ProtoReader *reader, const Table *values, const HloWire__Instruction *wire,
                         XlaInstruction *xla)
{
    for (size_t i = 0; i < wire->n_operand_ids; i++) {
        const XlaValue *operand = table_find(values, local_id(wire->operand_ids[i]), NULL, NULL);
        if (!operand)
            return status_error(CODE_INVALID_ARGUMENT, "operand %zu is not defined before it", i);
        VECTOR_PUSH(reader->scratch, &xla->operands, *operand);
    }
    HloComputation **callees = ARENA_ARRAY(reader->scratch, HloComputation *, wire->n_callee_ids);
    for (size_t i = 0; i < wire->n_callee_ids; i++) {
        callees[i] = table_find(&reader->computations, (uint64_t)wire->callee_ids[i], NULL, NULL);
        if (!callees[i])
            return status_error(CODE_INVALID_ARGUMENT,
                                "calls computation %" PRId64 ", which is not defined before it",
                                wire->callee_ids[i]);
    }
    /* XLA keeps a loop's body before its condition. */
    if (xla->prototype.op == HLO_WHILE && wire->n_callee_ids == 2) {
        HloComputation *body = callees[0];
        callees[0] = callees[1];
        callees[1] = body;
    }
    xla->prototype.callee_count = (int)wire->n_callee_ids;
    xla->prototype.callees = callees;
    return STATUS_OK;
}

static Status describe(ProtoReader *reader, const Table *values, const HloWire__Instruction *wire,
                       XlaInstruction *xla)
{
    XlaShape shape = {0};
    TRY(xla_choose_op(wire->op, strlen(wire->op), xla));
    TRY(wire_check_unread(&wire->base));
    TRY(read_shape(reader, wire->shape, &shape));
    xla->prototype.shape = shape.shape;
    xla->is_tiled = shape.is_tiled;
    xla->layouts = shape.layouts;
    if (wire->sharding)
        TRY(read_sharding(reader, wire->sharding, &xla->prototype.sharding));
    TRY(read_links(reader, values, wire, xla));
    return read_attributes(reader, wire, xla);
}

static Status read_instruction(ProtoReader *reader, HloBuilder *builder, Table *values,
                               const HloWire__Instruction *wire)
{
    const HloLocation *location = builder->location = read_location(reader, wire);
    XlaInstruction xla = {.prototype.location = location, .has_shape = true};
    XlaValue *value = ARENA_NEW(reader->scratch, XlaValue);
    TRY(hlo_annotate_at(location, wire->op, describe(reader, values, wire, &xla)));
    if (xla.prototype.op == HLO_CONSTANT) {
        TRY(hlo_annotate_at(location, wire->op,
                            read_constant(reader, builder, wire->literal, &value->instruction)));
        if (!shape_equal(value->instruction->shape, xla.prototype.shape))
            return hlo_annotate_at(location, wire->op, wire_damaged("a constant"));
        value->instruction->sharding = xla.prototype.sharding;
        value->layouts = xla.layouts;
        value->is_tiled = xla.is_tiled;
    } else {
        TRY(xla_emit(builder, &xla, value));
    }
    if (table_find(values, local_id(wire->id), NULL, NULL))
        return status_error(CODE_INVALID_ARGUMENT, "two instructions have the id %" PRId64,
                            wire->id);
    table_insert(reader->scratch, values, local_id(wire->id), value);
    return STATUS_OK;
}

static Status read_computation(ProtoReader *reader, const HloWire__Computation *wire)
{
    HloComputation *computation =
        xla_create_computation(reader->module, wire->name, strlen(wire->name));
    HloBuilder builder = hlo_builder(computation);
    Table values = {0};
    for (size_t i = 0; i < wire->n_instructions; i++) {
        const HloWire__Instruction *instruction = protobuf_unpack(
            reader->scratch, &hlo_wire__instruction__descriptor, wire->instructions[i]);
        if (!instruction)
            return wire_damaged("an instruction");
        TRY(read_instruction(reader, &builder, &values, instruction));
    }
    const XlaValue *root = table_find(&values, local_id(wire->root_id), NULL, NULL);
    if (!root)
        return status_error(CODE_INVALID_ARGUMENT, "'%s' has no result", wire->name);
    if (table_find(&reader->computations, (uint64_t)wire->id, NULL, NULL))
        return status_error(CODE_INVALID_ARGUMENT, "two computations have the id %" PRId64,
                            wire->id);
    table_insert(reader->scratch, &reader->computations, (uint64_t)wire->id, computation);
    return hlo_builder_finish(&builder, root->instruction);
}

static Status read_entry(ProtoReader *reader, const HloWire__Module *wire)
{
    HloComputation *computation =
        table_find(&reader->computations, (uint64_t)wire->entry_id, NULL, NULL);
    if (!computation)
        return status_error(CODE_INVALID_ARGUMENT, "the program has no entry computation");
    const HloWire__Signature *signature = wire->signature;
    XlaEntry entry = {.has_layout = signature != NULL};
    if (signature) {
        TRY(read_shape_list(reader, signature->n_parameters, signature->parameters,
                            &entry.parameters));
        TRY(read_shape(reader, signature->result, &entry.result));
    }
    if (wire->aliases)
        entry.aliases = read_aliases(reader, wire->aliases->n_entries, wire->aliases->entries);
    for (size_t i = 0; wire->donors && i < wire->donors->n_entries; i++) {
        const HloWire__Donor *donor = wire->donors->entries[i];
        VECTOR_PUSH(reader->scratch, &entry.donors,
                    (XlaAlias){.operand = donor->parameter,
                               .operand_path = WIRE_LIST(reader->scratch, donor, path)});
    }
    return xla_set_entry(reader->module, computation, &entry);
}

static Status read_module(ProtoReader *reader, ProtobufCBinaryData bytes)
{
    if (bytes.len > INT32_MAX)
        return status_error(CODE_INVALID_ARGUMENT, "an HloModuleProto cannot exceed 2 GiB");
    const HloWire__Module *wire =
        protobuf_unpack(reader->scratch, &hlo_wire__module__descriptor, bytes);
    const HloWire__Wrapper *wrapper =
        wire && wire->signature
            ? NULL
            : protobuf_unpack(reader->scratch, &hlo_wire__wrapper__descriptor, bytes);
    if (wrapper && wrapper->module && wrapper->module->n_computations)
        wire = wrapper->module;
    if (!wire || !wire->n_computations)
        return status_error(CODE_INVALID_ARGUMENT,
                            "this is not an HloModuleProto, or it is damaged");
    TRY(wire_check_unread(&wire->base));

    const char *name = arena_string(reader->scratch, (const char *)wire->name.data, wire->name.len);
    reader->module = hlo_module_create(reader->arena, name);
    reader->wire = wire;
    reader->sources = wire->sources;
    if (wire->sources) {
        reader->files = ARENA_ARRAY(reader->scratch, const char *, wire->sources->n_files);
        for (size_t i = 0; i < wire->sources->n_files; i++)
            reader->files[i] = keep_string(reader, wire->sources->files[i]);
    }
    for (size_t i = 0; i < wire->n_computations; i++)
        TRY(read_computation(reader, wire->computations[i]));
    return read_entry(reader, wire);
}

Status import_hlo_proto(Arena *arena, const ProgramSource *source, HloModule **out_module)
{
    ProtoReader reader = {arena, arena_create_child(arena)};
    Status status =
        read_module(&reader, (ProtobufCBinaryData){source->size, (uint8_t *)source->bytes});
    arena_destroy(reader.scratch);
    if (status_failed(status))
        return source->file_name ? status_annotate(status, "%s", source->file_name) : status;
    *out_module = reader.module;
    return STATUS_OK;
}
