#include "fusion/masks.h"

#include "emit/view.h"
#include "hlo/analysis/match.h"

enum { PATIENCE = 10 };

typedef enum { ZERO, VERY_NEGATIVE } Filling;

static bool is_filled(HloInstruction *value, Filling filling)
{
    static const double underflows_exp = -1000;
    double number;
    return filling == ZERO ? match_number(value, 0)
                           : match_float(value, &number) && number <= underflows_exp;
}

static bool has_regions_of(HloInstruction *value, Filling filling, int patience)
{
    HloInstruction *const *operands = value->operands;
    if (patience-- == 0)
        return false;
    switch (value->op) {
    case HLO_SELECT:
        return match_mask(operands[0]) &&
               (is_filled(operands[1], filling) || is_filled(operands[2], filling));
    case HLO_EXP: return filling == ZERO && has_regions_of(operands[0], VERY_NEGATIVE, patience);
    case HLO_CONVERT:
    case HLO_DIVIDE:
    case HLO_NEGATE: return has_regions_of(operands[0], filling, patience);
    case HLO_ADD:
    case HLO_FMA:
    case HLO_SUBTRACT:
        if (filling == ZERO)
            return has_regions_of(operands[0], filling, patience) &&
                   has_regions_of(operands[value->operand_count - 1], filling, patience);
        break;
    case HLO_MULTIPLY: break;
    default: return view_is(value) && has_regions_of(operands[0], filling, patience);
    }
    for (int k = 0; k < value->operand_count; k++)
        if (has_regions_of(operands[k], filling, patience))
            return true;
    return false;
}

void masks_mark_dot(HloInstruction *dot, Arena *arena)
{
    for (int side = 0; side < 2; side++) {
        if (!has_regions_of(dot->operands[side], ZERO, PATIENCE))
            continue;
        HloDot *numbers = ARENA_COPY(arena, dot->attributes.dot, 1);
        numbers->is_masked[side] = true;
        dot->attributes.dot = numbers;
    }
}
