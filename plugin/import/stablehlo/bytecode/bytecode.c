/* Reads MLIR bytecode: its sections, its tables and its ops. */
#include "import/stablehlo/bytecode/bytecode.h"

#include <inttypes.h>
#include <limits.h>

#include "base/integer.h"
#include "import/stablehlo/op_table.h"

/* The versions of the format at which something that we read changed. */
enum {
    VERSION_DIALECT_VERSIONS = 1,
    VERSION_NESTED_SECTIONS = 2,
    VERSION_USE_LISTS = 3,
    VERSION_OPTIONAL_LOCATIONS = 4,
    VERSION_PROPERTIES = 5,
    VERSION_NEWEST = 6,
};

enum {
    SECTION_STRINGS,
    SECTION_DIALECTS,
    SECTION_ENTRIES,
    SECTION_ENTRY_SIZES,
    SECTION_OPS,
    SECTION_RESOURCES,
    SECTION_RESOURCE_SIZES,
    SECTION_DIALECT_VERSIONS,
    SECTION_PROPERTIES,
    SECTION_COUNT
};

enum {
    HAS_ATTRIBUTES = 0x01,
    HAS_RESULTS = 0x02,
    HAS_OPERANDS = 0x04,
    HAS_SUCCESSORS = 0x08,
    HAS_REGIONS = 0x10,
    HAS_USE_LISTS = 0x20,
    HAS_PROPERTIES = 0x40,
};

typedef struct {
    MlirString name;
    MlirOpKind kind;
    VECTOR(MlirString) properties;
} OpName;

typedef struct {
    Bytecode file;
    Arena *scratch;
    VECTOR(MlirString) dialects;
    VECTOR(OpName) op_names;
    /* Each open region has reserved a run of these, and an isolated one numbers them afresh. */
    VECTOR(MlirValue *) values;
    int first_value;
} BytecodeReader;

/* The region being read, and the values that it has yet to define. */
typedef struct {
    MlirRegion *region;
    int next_value, end_value;
} OpenRegion;

void cursor_fail(const Cursor *cursor, const char *what)
{
    MLIR_INVALID(cursor->file->mlir, "the StableHLO bytecode is damaged at byte %td: %s",
                 cursor->at - cursor->file->start, what);
}

MlirString cursor_bytes(Cursor *cursor, uint64_t count)
{
    if (count > (uint64_t)(cursor->end - cursor->at))
        cursor_fail(cursor, "it ends too soon");
    cursor->at += count;
    return (MlirString){(const char *)cursor->at - count, count};
}

uint8_t cursor_byte(Cursor *cursor)
{
    return (uint8_t)*cursor_bytes(cursor, 1).at;
}

/* The first byte's trailing zeros count the bytes that follow. */
uint64_t cursor_varint(Cursor *cursor)
{
    uint8_t first = cursor_byte(cursor);
    if (first & 1)
        return first >> 1;
    int extra = first ? __builtin_ctz(first) : 8;
    const uint8_t *bytes = (const uint8_t *)cursor_bytes(cursor, (uint64_t)extra).at;
    uint64_t value = 0;
    for (int i = extra - 1; i >= 0; i--)
        value = value << 8 | bytes[i];
    return first ? (value << 8 | first) >> (extra + 1) : value;
}

int64_t cursor_signed(Cursor *cursor)
{
    uint64_t zigzag = cursor_varint(cursor);
    return (int64_t)((zigzag >> 1) ^ -(zigzag & 1));
}

static int check_count(const Cursor *cursor, uint64_t count)
{
    if (count > (uint64_t)(cursor->end - cursor->at) || count > INT_MAX / 4)
        cursor_fail(cursor, "a list is longer than its section");
    return (int)count;
}

int cursor_count(Cursor *cursor)
{
    return check_count(cursor, cursor_varint(cursor));
}

IntList cursor_signed_list(Cursor *cursor)
{
    int count = cursor_count(cursor);
    int64_t *values = ARENA_ARRAY(cursor->file->mlir->scratch, int64_t, count);
    for (int i = 0; i < count; i++)
        values[i] = cursor_signed(cursor);
    return (IntList){count, values};
}

int cursor_check_index(const Cursor *cursor, uint64_t index, int count)
{
    if (index >= (uint64_t)count)
        cursor_fail(cursor, "an index is out of range");
    return (int)index;
}

static MlirString string_at(const Cursor *cursor, uint64_t index)
{
    return cursor->file->strings.at[cursor_check_index(cursor, index, cursor->file->strings.count)];
}

MlirString cursor_string(Cursor *cursor)
{
    return string_at(cursor, cursor_varint(cursor));
}

/* A number that gained a flag in its lowest bit at some version. Before that, the flag is set. */
static uint64_t read_flagged(Cursor *cursor, uint64_t since_version, bool *out_flag)
{
    uint64_t value = cursor_varint(cursor);
    bool flagged = cursor->file->version >= since_version;
    *out_flag = !flagged || (value & 1);
    return value >> flagged;
}

static Cursor read_section(Cursor *cursor, int *out_id)
{
    uint8_t header = cursor_byte(cursor);
    uint64_t length = cursor_varint(cursor);
    if (header & 0x80) {
        uint64_t alignment = cursor_varint(cursor);
        if (!alignment || (alignment & (alignment - 1)))
            cursor_fail(cursor, "an alignment is not a power of two");
        cursor_bytes(cursor, (uint64_t)(cursor->file->start - cursor->at) & (alignment - 1));
    }
    *out_id = cursor_check_index(cursor, header & 0x7F, SECTION_COUNT);
    return cursor_over(cursor->file, cursor_bytes(cursor, length));
}

/* The lengths come last string first, so the strings are cut from the section's end. */
static void read_strings(BytecodeReader *reader, Cursor cursor)
{
    int count = cursor_count(&cursor);
    MlirString *strings = ARENA_ARRAY(reader->scratch, MlirString, count);
    for (int i = count - 1; i >= 0; i--) {
        uint64_t size = cursor_varint(&cursor);
        if (size == 0 || size > (uint64_t)(cursor.end - cursor.at))
            cursor_fail(&cursor, "a string is longer than its section");
        cursor.end -= size;
        strings[i] = (MlirString){(const char *)cursor.end, size - 1};
    }
    reader->file.strings.at = strings;
    reader->file.strings.count = count;
}

static void name_properties(BytecodeReader *reader, OpName *op, MlirString versioned_name)
{
    const char *key = arena_string(reader->scratch, versioned_name.at, versioned_name.length);
    for (const char *names = mlir_properties(key); *names; names += *names == ' ') {
        MlirString name = {names, strcspn(names, " ")};
        VECTOR_PUSH(reader->scratch, &op->properties, name);
        names += name.length;
    }
}

static OpName make_op_name(BytecodeReader *reader, MlirString dialect, MlirString name)
{
    Mlir *mlir = reader->file.mlir;
    if (mlir_string_is(dialect, "stablehlo") || mlir_string_is(dialect, "func"))
        mlir_fail(mlir, CODE_UNIMPLEMENTED,
                  "this bytecode holds %.*s.%.*s, whose encoding is not stable: write the program "
                  "as text, or as a portable artifact",
                  MLIR_SPELL(dialect), MLIR_SPELL(name));

    OpName op = {.name = mlir_string(text_format(reader->scratch, "%.*s.%.*s", MLIR_SPELL(dialect),
                                                 MLIR_SPELL(name)))};
    name_properties(reader, &op, name);
    /* We could only guess what a third version means, unless the table has it. */
    MlirString suffix = {name.at + name.length - min_int(name.length, 3), min_int(name.length, 3)};
    if (mlir_string_is(suffix, "_v1") || mlir_string_is(suffix, "_v2") ||
        (mlir_string_is(suffix, "_v3") && op.properties.count))
        name.length -= suffix.length;
    op.kind = mlir_op_kind(mlir, dialect, name);
    return op;
}

static MlirString read_dialect(BytecodeReader *reader, Cursor *cursor)
{
    return reader->dialects
        .at[cursor_check_index(cursor, cursor_varint(cursor), reader->dialects.count)];
}

static void read_dialects(BytecodeReader *reader, Cursor cursor)
{
    bool flag;
    for (int count = cursor_count(&cursor), id; count > 0; count--) {
        MlirString name =
            string_at(&cursor, read_flagged(&cursor, VERSION_DIALECT_VERSIONS, &flag));
        if (flag && reader->file.version >= VERSION_DIALECT_VERSIONS)
            read_section(&cursor, &id);
        VECTOR_PUSH(reader->scratch, &reader->dialects, name);
    }
    if (reader->file.version >= VERSION_OPTIONAL_LOCATIONS)
        cursor_varint(&cursor); /* how many ops follow */
    while (cursor.at < cursor.end) {
        MlirString dialect = read_dialect(reader, &cursor);
        for (int count = cursor_count(&cursor); count > 0; count--) {
            MlirString name = string_at(&cursor, read_flagged(&cursor, VERSION_PROPERTIES, &flag));
            VECTOR_PUSH(reader->scratch, &reader->op_names, make_op_name(reader, dialect, name));
        }
    }
}

static Dialect dialect_named(MlirString name)
{
    static const char *const names[DIALECT_OTHER] = {"builtin", "vhlo", "sdy"};
    int dialect = 0;
    while (dialect < DIALECT_OTHER && !mlir_string_is(name, names[dialect]))
        dialect++;
    return (Dialect)dialect;
}

static BytecodeEntry *read_entries(BytecodeReader *reader, Cursor *sizes, Cursor *data, int total)
{
    BytecodeEntry *entries = ARENA_ARRAY(reader->scratch, BytecodeEntry, total);
    for (int done = 0; done < total;) {
        Dialect dialect = dialect_named(read_dialect(reader, sizes));
        for (int count = cursor_count(sizes); count > 0; count--) {
            uint64_t size = cursor_varint(sizes);
            entries[cursor_check_index(sizes, (uint64_t)done++, total)] = (BytecodeEntry){
                .bytes = cursor_bytes(data, size >> 1), .dialect = dialect, .is_text = !(size & 1)};
        }
    }
    return entries;
}

static void read_attributes_and_types(BytecodeReader *reader, Cursor sizes, Cursor data)
{
    Bytecode *file = &reader->file;
    file->attributes.count = cursor_count(&sizes);
    file->types.count = cursor_count(&sizes);
    file->attributes.at = read_entries(reader, &sizes, &data, file->attributes.count);
    file->types.at = read_entries(reader, &sizes, &data, file->types.count);
}

static void read_property_table(BytecodeReader *reader, Cursor cursor)
{
    for (int count = cursor.at < cursor.end ? cursor_count(&cursor) : 0; count > 0; count--)
        VECTOR_PUSH(reader->scratch, &reader->file.properties,
                    cursor_bytes(&cursor, cursor_varint(&cursor)));
}

/* Groups that belong to tools come first. Only those of dialects can be referred to. */
static void read_resources(BytecodeReader *reader, Cursor sizes, Cursor data)
{
    int foreign_groups = sizes.at < sizes.end ? cursor_count(&sizes) : 0;
    for (int group = 0; sizes.at < sizes.end; group++) {
        cursor_varint(&sizes); /* whose it is */
        for (int count = cursor_count(&sizes); count > 0; count--) {
            cursor_string(&sizes); /* its key */
            MlirString bytes = cursor_bytes(&data, cursor_varint(&sizes));
            cursor_byte(&sizes); /* its kind */
            if (group >= foreign_groups)
                VECTOR_PUSH(reader->scratch, &reader->file.resources, bytes);
        }
    }
}

static void skip_use_lists(Cursor *cursor, int value_count)
{
    for (int lists = value_count > 1 ? cursor_count(cursor) : 1; lists > 0; lists--) {
        if (value_count > 1)
            cursor_varint(cursor); /* which value */
        for (int uses = check_count(cursor, cursor_varint(cursor) >> 1); uses > 0; uses--)
            cursor_varint(cursor);
    }
}

static void define_values(BytecodeReader *reader, const Cursor *cursor, OpenRegion *block,
                          MlirValue *values, int count)
{
    if (count > block->end_value - block->next_value)
        cursor_fail(cursor, "a region has more values than it announced");
    for (int i = 0; i < count; i++) {
        values[i].depth = block->region->depth;
        reader->values.at[block->next_value++] = &values[i];
    }
}

static void read_attributes(BytecodeReader *reader, Cursor *cursor, uint8_t mask,
                            const OpName *name, MlirOp *op)
{
    const MlirAttribute *extra = mask & HAS_ATTRIBUTES ? cursor_attribute(cursor) : NULL;
    if (extra && extra->kind != MLIR_DICTIONARY)
        cursor_fail(cursor, "an op's attributes are not a dictionary");
    int capacity = name->properties.count + (extra ? extra->entries.count : 0);
    MlirEntries *all = &op->attributes;
    if (capacity)
        *all = (MlirEntries){ARENA_ARRAY(reader->scratch, MlirEntry, capacity), 0, capacity};

    if (mask & HAS_PROPERTIES) {
        Bytecode *file = &reader->file;
        int index = cursor_check_index(cursor, cursor_varint(cursor), file->properties.count);
        Cursor properties = cursor_over(file, file->properties.at[index]);
        for (int i = 0; i < name->properties.count; i++) {
            MlirString key = name->properties.at[i];
            bool optional = key.at[0] == '?';
            MlirAttribute *value =
                optional ? cursor_optional_attribute(&properties) : cursor_attribute(&properties);
            if (value)
                all->at[all->count++] =
                    (MlirEntry){{key.at + optional, key.length - optional}, value};
        }
    }
    for (int i = 0; extra && i < extra->entries.count; i++)
        all->at[all->count++] = extra->entries.at[i];
}

static void read_operands(BytecodeReader *reader, Cursor *cursor, MlirOp *op)
{
    op->operand_count = cursor_count(cursor);
    op->operands = ARENA_ARRAY(reader->scratch, MlirValue *, op->operand_count);
    int visible = reader->values.count - reader->first_value;
    for (int i = 0; i < op->operand_count; i++) {
        int index = cursor_check_index(cursor, cursor_varint(cursor), visible);
        op->operands[i] = reader->values.at[reader->first_value + index];
        if (!op->operands[i])
            cursor_fail(cursor, "a value is used before it is defined");
    }
}

static void read_region(BytecodeReader *reader, Cursor *cursor, MlirRegion *region);

static void read_regions(BytecodeReader *reader, Cursor *cursor, MlirOp *op, int depth)
{
    uint64_t header = cursor_varint(cursor);
    bool isolated = header & 1;
    op->region_count = check_count(cursor, header >> 1);
    op->regions = ARENA_ARRAY(reader->scratch, MlirRegion, op->region_count);

    Cursor nested;
    int outer_first_value = reader->first_value, id;
    if (isolated)
        reader->first_value = reader->values.count;
    if (isolated && reader->file.version >= VERSION_NESTED_SECTIONS) {
        nested = read_section(cursor, &id);
        cursor = &nested;
    }
    for (int i = 0; i < op->region_count; i++) {
        op->regions[i].depth = depth;
        read_region(reader, cursor, &op->regions[i]);
    }
    reader->first_value = outer_first_value;
}

static MlirOp *read_op(BytecodeReader *reader, Cursor *cursor, OpenRegion *block)
{
    int index = cursor_check_index(cursor, cursor_varint(cursor), reader->op_names.count);
    const OpName *name = &reader->op_names.at[index];
    uint8_t mask = cursor_byte(cursor);

    MlirOp *op = ARENA_NEW(reader->scratch, MlirOp);
    op->kind = name->kind;
    op->name = name->name;
    op->location = cursor_attribute(cursor);
    read_attributes(reader, cursor, mask, name, op);
    if (mask & HAS_RESULTS) {
        op->result_count = cursor_count(cursor);
        op->results = ARENA_ARRAY(reader->scratch, MlirValue, op->result_count);
        for (int i = 0; i < op->result_count; i++)
            op->results[i].type = cursor_type(cursor);
    }
    if (mask & HAS_OPERANDS)
        read_operands(reader, cursor, op);
    if (mask & HAS_SUCCESSORS)
        cursor_fail(cursor, "an op branches, which none of StableHLO does");
    if (mask & HAS_USE_LISTS)
        skip_use_lists(cursor, op->result_count);
    if (mask & HAS_REGIONS)
        read_regions(reader, cursor, op, block->region->depth + 1);
    define_values(reader, cursor, block, op->results, op->result_count);
    return op;
}

static void read_arguments(BytecodeReader *reader, Cursor *cursor, OpenRegion *block)
{
    MlirRegion *region = block->region;
    region->argument_count = cursor_count(cursor);
    region->arguments = ARENA_ARRAY(reader->scratch, MlirValue, region->argument_count);
    for (int i = 0; i < region->argument_count; i++) {
        bool has_location;
        uint64_t type = read_flagged(cursor, VERSION_OPTIONAL_LOCATIONS, &has_location);
        region->arguments[i].type = bytecode_type(cursor, type);
        region->arguments[i].location = has_location ? cursor_attribute(cursor) : NULL;
    }
    define_values(reader, cursor, block, region->arguments, region->argument_count);
    if (reader->file.version >= VERSION_USE_LISTS && cursor_byte(cursor))
        skip_use_lists(cursor, region->argument_count);
}

static void read_block(BytecodeReader *reader, Cursor *cursor, OpenRegion *block)
{
    uint64_t header = cursor_varint(cursor);
    if (header & 1)
        read_arguments(reader, cursor, block);
    for (int count = check_count(cursor, header >> 1); count > 0; count--)
        VECTOR_PUSH(reader->scratch, &block->region->ops, read_op(reader, cursor, block));
}

static void read_region(BytecodeReader *reader, Cursor *cursor, MlirRegion *region)
{
    int block_count = cursor_count(cursor);
    if (block_count == 0)
        return;
    if (block_count > 1)
        cursor_fail(cursor, "a region has several blocks, which none of StableHLO does");

    mlir_descend(reader->file.mlir);
    int first = reader->values.count;
    for (int count = cursor_count(cursor); count > 0; count--)
        VECTOR_PUSH(reader->scratch, &reader->values, NULL);
    read_block(reader, cursor, &(OpenRegion){region, first, reader->values.count});
    reader->values.count = first;
    mlir_ascend(reader->file.mlir);
}

static void read_header(Bytecode *file, Cursor *cursor)
{
    if (!mlir_string_is(cursor_bytes(cursor, 4), MLIR_MAGIC))
        cursor_fail(cursor, "it does not begin as bytecode does");
    file->version = cursor_varint(cursor);
    MlirString producer = {(const char *)cursor->at, 0};
    while (cursor_byte(cursor))
        producer.length++;
    if (file->version > VERSION_NEWEST)
        mlir_fail(file->mlir, CODE_UNIMPLEMENTED,
                  "MLIR bytecode version %" PRIu64 ", from %.*s, is newer than version %d",
                  file->version, MLIR_SPELL(producer), VERSION_NEWEST);
}

MlirOp *mlir_read_bytecode(Mlir *mlir, MlirString bytes)
{
    BytecodeReader reader = {.file = {mlir, (const uint8_t *)bytes.at}, .scratch = mlir->scratch};
    Cursor cursor = cursor_over(&reader.file, bytes);
    read_header(&reader.file, &cursor);

    Cursor sections[SECTION_COUNT];
    for (int id = 0; id < SECTION_COUNT; id++)
        sections[id] = (Cursor){&reader.file, cursor.end, cursor.end};
    while (cursor.at < cursor.end) {
        int id;
        Cursor section = read_section(&cursor, &id);
        sections[id] = section;
    }
    read_strings(&reader, sections[SECTION_STRINGS]);
    read_dialects(&reader, sections[SECTION_DIALECTS]);
    read_attributes_and_types(&reader, sections[SECTION_ENTRY_SIZES], sections[SECTION_ENTRIES]);
    read_property_table(&reader, sections[SECTION_PROPERTIES]);
    read_resources(&reader, sections[SECTION_RESOURCE_SIZES], sections[SECTION_RESOURCES]);

    MlirRegion top = {0};
    read_block(&reader, &sections[SECTION_OPS], &(OpenRegion){.region = &top});
    if (top.ops.count != 1 || top.ops.at[0]->kind != MLIR_OP_MODULE)
        MLIR_INVALID(mlir, "the bytecode does not hold one module");
    return top.ops.at[0];
}

static HloModule *read_and_convert(Mlir *mlir)
{
    MlirString bytes = {mlir->source->bytes, mlir->source->size};
    if (!mlir_is_export(bytes))
        return mlir_convert(mlir, mlir_read_bytecode(mlir, bytes), NULL);
    MlirExport export = mlir_read_export(mlir, bytes, &bytes);
    return mlir_convert(mlir, mlir_read_bytecode(mlir, bytes), &export);
}

Status import_stablehlo_bytecode(Arena *arena, const ProgramSource *source, HloModule **out_module)
{
    return mlir_import(arena, source, read_and_convert, out_module);
}
