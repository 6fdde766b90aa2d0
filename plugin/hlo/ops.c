#include "hlo/ops.h"

#include <string.h>

#include "base/arena.h"

static const struct {
    const char *name;
    size_t length;
    unsigned traits;
} op_table[HLO_OP_COUNT] = {
#define OP(id, name, operands, traits, ...) {name, sizeof name - 1, traits},
#include "hlo/ops.def"
#undef OP
};

const char *hlo_op_name(HloOp op)
{
    return op_table[op].name;
}

bool hlo_op_from_name(const char *name, size_t length, HloOp *out_op)
{
    for (int op = 0; op < HLO_OP_COUNT; op++) {
        if (op_table[op].length == length && memcmp(op_table[op].name, name, length) == 0) {
            *out_op = (HloOp)op;
            return true;
        }
    }
    return false;
}

bool hlo_op_is(HloOp op, HloTrait trait)
{
    return op_table[op].traits & trait;
}

void hlo_op_missing(HloOp op, const char *place)
{
    arena_abandon(status_error(CODE_INTERNAL, "%s has no case in %s", hlo_op_name(op), place));
}
