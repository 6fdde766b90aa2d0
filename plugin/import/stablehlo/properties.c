/* Which attributes each op has. */
#include <stdlib.h>

#include "base/integer.h"
#include "import/stablehlo/op_table.h"

typedef struct {
    const char *op, *names;
} Properties;

static const Properties properties[] = {
#define PROPERTIES(op, names) {op, names},
#include "import/stablehlo/properties.def"
#undef PROPERTIES
};

static int compare_with_properties(const void *op, const void *row)
{
    return strcmp(op, ((const Properties *)row)->op);
}

const char *mlir_properties(const char *versioned_name)
{
    const Properties *found = bsearch(versioned_name, properties, COUNT_OF(properties),
                                      sizeof *properties, compare_with_properties);
    return found ? found->names : "";
}

/* Those that VHLO has no op or no name for. */
static const char *const other_attributes[MLIR_OP_UNKNOWN] = {
    [MLIR_OP_CHLO_CONSTANT_LIKE] = "value",
    [MLIR_OP_CHLO_TOP_K] = "k largest is_stable",
    [MLIR_OP_COPY] = "cross_program_prefetch_index",
    [MLIR_OP_CROSS_REPLICA_SUM] = "replica_groups",
    [MLIR_OP_DOMAIN] = "kind entry_metadata exit_metadata",
    [MLIR_OP_FUSION] = "fusion_kind output_operand_aliases",
};

/* What XLA notes on any op that it turns into MLIR. As there, a function has one accuracy. */
static const char hints[] = "backend_config execution_thread layout result_accuracy result_layout "
                            "source_layout xla_shape";

static bool is_property(const char *op, MlirString name)
{
    size_t length = strlen(op);
    for (int i = 0; i < COUNT_OF(properties); i++) {
        const char *row = properties[i].op;
        if (row[0] == op[0] && strncmp(row, op, length) == 0 &&
            strncmp(row + length, "_v", 2) == 0 &&
            mlir_word_position(properties[i].names, name) >= 0)
            return true;
    }
    return false;
}

/* Programs and their tools hang what they like on these, and Shardy's ops compute nothing. */
static bool takes_any_attribute(MlirOpKind kind)
{
    return kind == MLIR_OP_UNKNOWN || kind == MLIR_OP_MODULE || kind == MLIR_OP_FUNC ||
           kind == MLIR_OP_CALL || kind == MLIR_OP_CUSTOM_CALL || kind == MLIR_OP_SDY_MESH ||
           mlir_op_table[kind].traits & FORWARDS;
}

bool mlir_knows_attribute(MlirOpKind kind, MlirString name)
{
    /* In MLIR, any pass may drop an attribute that is named after a dialect. */
    bool is_note = name.length && (name.at[0] == '_' || memchr(name.at, '.', name.length));
    return is_note || takes_any_attribute(kind) || is_property(mlir_op_table[kind].name, name) ||
           (other_attributes[kind] && mlir_word_position(other_attributes[kind], name) >= 0) ||
           mlir_word_position(hints, name) >= 0;
}
