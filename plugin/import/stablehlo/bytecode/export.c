/* Reads the container that jax.export writes around a module: one FlatBuffers table. */
#include "import/stablehlo/mlir.h"

/* The fields of the table `Exported` that we read. */
enum {
    FIELD_ARGUMENTS = 3,
    FIELD_PLATFORMS = 9,
    FIELD_MODULE = 13,
    FIELD_CALLING_CONVENTION = 14,
    FIELD_KEPT_ARGUMENTS = 15,
    FIELD_ARGUMENT_INDICES = 22, /* stands in for FIELD_ARGUMENTS in newer containers */
};

enum { NEWEST_CALLING_CONVENTION = 10 };

/* Positions are offsets into the bytes. Whatever lies outside them reads as zero, which is also
 * how the format says that something is missing. */
typedef struct {
    uint64_t first, count;
} FlatVector;

static uint64_t read_unsigned(MlirString bytes, uint64_t position, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; position < bytes.length && size <= bytes.length - position && i < size;
         i++)
        value |= (uint64_t)(uint8_t)bytes.at[position + i] << (8 * i);
    return value;
}

static uint64_t find_field(MlirString bytes, unsigned field)
{
    uint64_t table = read_unsigned(bytes, 0, 4);
    uint64_t directory = table - (uint64_t)(int32_t)read_unsigned(bytes, table, 4);
    unsigned slot = 4 + 2 * field;
    if (slot >= read_unsigned(bytes, directory, 2))
        return 0;
    uint64_t offset = read_unsigned(bytes, directory + slot, 2);
    return offset ? table + offset : 0;
}

/* Follows the reference at `position` to a vector or a string, which must lie within the bytes. */
static FlatVector follow(MlirString bytes, uint64_t position, unsigned item_size)
{
    uint64_t start = position + read_unsigned(bytes, position, 4);
    FlatVector vector = {start + 4, read_unsigned(bytes, start, 4)};
    return position && vector.first + vector.count * item_size <= bytes.length ? vector
                                                                               : (FlatVector){0};
}

static MlirString string_at(MlirString bytes, uint64_t position)
{
    FlatVector vector = follow(bytes, position, 1);
    return (MlirString){bytes.at + vector.first, vector.count};
}

bool mlir_is_export(MlirString bytes)
{
    MlirString module = string_at(bytes, find_field(bytes, FIELD_MODULE));
    return module.length >= 4 && memcmp(module.at, MLIR_MAGIC, 4) == 0;
}

/* Our own platform, or else the CPU's, whose custom calls we serve, or else the first. */
static int choose_platform(MlirString bytes, FlatVector platforms)
{
    int chosen = 0;
    for (uint64_t i = 0; i < platforms.count; i++) {
        MlirString name = string_at(bytes, platforms.first + 4 * i);
        if (mlir_string_is(name, "xla_exec"))
            return (int)i;
        if (mlir_string_is(name, "cpu"))
            chosen = (int)i;
    }
    return chosen;
}

MlirExport mlir_read_export(Mlir *mlir, MlirString bytes, MlirString *out_bytecode)
{
    uint64_t convention = find_field(bytes, FIELD_CALLING_CONVENTION);
    if (convention && read_unsigned(bytes, convention, 2) > NEWEST_CALLING_CONVENTION)
        mlir_fail(mlir, CODE_UNIMPLEMENTED,
                  "the export has calling convention %d, which is newer than %d",
                  (int)read_unsigned(bytes, convention, 2), NEWEST_CALLING_CONVENTION);

    FlatVector arguments = follow(bytes, find_field(bytes, FIELD_ARGUMENT_INDICES), 4);
    if (!arguments.count)
        arguments = follow(bytes, find_field(bytes, FIELD_ARGUMENTS), 4);
    FlatVector kept = follow(bytes, find_field(bytes, FIELD_KEPT_ARGUMENTS), 2);
    int64_t *indices = ARENA_ARRAY(mlir->arena, int64_t, kept.count);
    for (uint64_t i = 0; i < kept.count; i++) {
        indices[i] = (int64_t)read_unsigned(bytes, kept.first + 2 * i, 2);
        if ((uint64_t)indices[i] >= arguments.count || (i && indices[i] <= indices[i - 1]))
            MLIR_INVALID(mlir, "the export is damaged: it keeps an argument that it lacks");
    }

    FlatVector platforms = follow(bytes, find_field(bytes, FIELD_PLATFORMS), 4);
    *out_bytecode = string_at(bytes, find_field(bytes, FIELD_MODULE));
    return (MlirExport){
        .platform_count = (int)platforms.count,
        .platform_index = choose_platform(bytes, platforms),
        .argument_count = (int)arguments.count,
        .kept_arguments = {(int)kept.count, indices},
    };
}
