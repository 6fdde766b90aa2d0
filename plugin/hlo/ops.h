/* The op table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
#define OP(id, ...) HLO_##id,
#include "hlo/ops.def"
#undef OP
    HLO_OP_COUNT
} HloOp;

typedef enum {
    ELEMENTWISE = 1 << 0, /* every operand has the result's dimensions, even a clamp's bounds */
    COMMUTATIVE = 1 << 1,
    COSTLY = 1 << 2,     /* not worth computing twice */
    MOVES_DATA = 1 << 3, /* each result element is a copy of an operand's */
    HAS_EFFECT = 1 << 4, /* never removed, merged, folded or reordered with another effect */
    ON_HOST = 1 << 5,    /* carried out through a HostOps table */
    /* The devices of a group carry it out together, so each must keep it, and in its order. */
    IS_COLLECTIVE = 1 << 6,
    COLLECTIVE = IS_COLLECTIVE | ON_HOST | HAS_EFFECT,
} HloTrait;

const char *hlo_op_name(HloOp op);
bool hlo_op_from_name(const char *name, size_t length, HloOp *out_op);
bool hlo_op_is(HloOp op, HloTrait trait);

/* The default of a switch that computes ops. It ends the guarded work with an error, so that an op
 * which was forgotten never runs as another. */
_Noreturn void hlo_op_missing(HloOp op, const char *place);
