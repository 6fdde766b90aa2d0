/* Comparisons whose outcome is known, and selects with nothing to choose. */
#include "hlo/analysis/match.h"
#include "hlo/analysis/range.h"
#include "passes/simplify/rules.h"

/* Sets of the ways in which two integers can be ordered. */
enum { LESS = 1, EQUAL = 2, GREATER = 4 };

static const int accepted[] = {
    [COMPARE_EQ] = EQUAL,        [COMPARE_NE] = LESS | GREATER, [COMPARE_LT] = LESS,
    [COMPARE_LE] = LESS | EQUAL, [COMPARE_GT] = GREATER,        [COMPARE_GE] = GREATER | EQUAL,
};

static int possible_orders(HloInstruction *lhs, HloInstruction *rhs)
{
    Range a, b;
    if (lhs == rhs)
        return EQUAL;
    if (!range_of(lhs, &a) || !range_of(rhs, &b))
        return LESS | EQUAL | GREATER;
    return (a.low < b.high ? LESS : 0) | (a.low <= b.high && b.low <= a.high ? EQUAL : 0) |
           (a.high > b.low ? GREATER : 0);
}

HloInstruction *simplify_compare(HloBuilder *builder, HloInstruction *compare)
{
    HloInstruction *lhs = compare->operands[0], *rhs = compare->operands[1];
    HloDirection direction = compare->attributes.compare.direction;
    ElementType type = lhs->shape.type;
    if (type != TYPE_PRED && !type_is_integer(type))
        return NULL;
    int possible = possible_orders(lhs, rhs), holding = possible & accepted[direction];
    if (holding == 0 || holding == possible)
        return hlo_fill_integer(builder, compare->shape, holding != 0);

    /* A pred, perhaps made an integer, tested against zero. */
    HloInstruction *flag = lhs->op == HLO_CONVERT && type_bits(type) > 1 ? lhs->operands[0] : lhs;
    if (flag->shape.type != TYPE_PRED || !match_number(rhs, 0))
        return NULL;
    return holding == GREATER ? flag : hlo_unary(builder, HLO_NOT, flag);
}

HloInstruction *simplify_select(HloBuilder *builder, HloInstruction *select)
{
    HloInstruction *predicate = select->operands[0];
    HloInstruction *on_true = select->operands[1], *on_false = select->operands[2];
    int64_t known;
    if (match_integer(predicate, &known))
        return known ? on_true : on_false;
    if (on_true == on_false)
        return on_true;
    if (predicate->op == HLO_NOT)
        return hlo_select(builder, predicate->operands[0], on_false, on_true);
    if (on_true->op == HLO_SELECT && on_true->operands[0] == predicate)
        return hlo_select(builder, predicate, on_true->operands[1], on_false);
    if (on_false->op == HLO_SELECT && on_false->operands[0] == predicate)
        return hlo_select(builder, predicate, on_true, on_false->operands[2]);
    if (on_true->op == HLO_SELECT && on_true->operands[2] == on_false && match_splat(predicate) &&
        match_splat(on_true->operands[0]))
        return hlo_select(builder, hlo_binary(builder, HLO_AND, predicate, on_true->operands[0]),
                          on_true->operands[1], on_false);
    if (select->shape.type != TYPE_PRED)
        return NULL;
    if (match_number(on_false, 0))
        return hlo_binary(builder, HLO_AND, predicate, on_true);
    return match_number(on_true, 1) ? hlo_binary(builder, HLO_OR, predicate, on_false) : NULL;
}
