/* Decides which products are not rounded before they are added.
 *
 * Fusion may compute a value in several kernels, and each must give the same bits. So the choice is
 * made once, here, where all of a product's users are in sight, and code generators fuse nothing by
 * themselves. A product with a second user stays rounded, and so does one behind a barrier.
 *
 * So does one in an exponent. In exp(x * scale - top), `top` is often that very product, rounded by
 * an earlier pass over the data, and at a masked -1e30 the rounding error alone would overflow. */
#include "hlo/analysis/match.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

/* A term of a sum, which may be negated. */
typedef struct {
    HloInstruction *value;
    bool is_negated;
} Summand;

/* Which of an instruction's operands is fused into it, if any. */
typedef enum { FUSES_NEITHER, FUSES_LEFT, FUSES_RIGHT } Choice;

static bool is_lone_product(const HloInstruction *value, const int *uses)
{
    ElementType type = value->shape.type;
    return value->op == HLO_MULTIPLY && (type == TYPE_F32 || type == TYPE_F64) &&
           uses[value->id] == 1;
}

static bool is_fusible(const HloInstruction *term, const int *uses)
{
    bool is_lone_negation = term->op == HLO_NEGATE && uses[term->id] == 1;
    return is_lone_product(is_lone_negation ? term->operands[0] : term, uses);
}

/* Of two products the later one fuses: the earlier is likelier to be ready. */
static Choice choose_product(const HloInstruction *sum, const int *uses)
{
    const HloInstruction *left = sum->operands[0], *right = sum->operands[1];
    if (is_fusible(right, uses) && (right->id > left->id || !is_fusible(left, uses)))
        return FUSES_RIGHT;
    return is_fusible(left, uses) ? FUSES_LEFT : FUSES_NEITHER;
}

static HloInstruction *with_sign(HloBuilder *builder, Summand term)
{
    return term.is_negated ? hlo_unary(builder, HLO_NEGATE, term.value) : term.value;
}

static HloInstruction *fuse(HloBuilder *builder, HloInstruction *sum, void *choices)
{
    Choice choice = ((const Choice *)choices)[sum->id];
    if (choice == FUSES_NEITHER)
        return NULL;
    Summand terms[] = {{sum->operands[0], false}, {sum->operands[1], sum->op == HLO_SUBTRACT}};
    Summand product = terms[choice == FUSES_RIGHT], addend = terms[choice == FUSES_LEFT];
    if (product.value->op == HLO_NEGATE)
        product = (Summand){product.value->operands[0], !product.is_negated};
    HloInstruction *operands[3] = {product.value->operands[0]};
    operands[1] = with_sign(builder, (Summand){product.value->operands[1], product.is_negated});
    operands[2] = with_sign(builder, addend);
    return hlo_build(builder, (HloInstruction){HLO_FMA, .operand_count = 3, .operands = operands});
}

/* A reduction is computed in one place, so its kernel may fuse the terms or not, as suits it. */
static bool mark_terms(const HloInstruction *reduce, const int *uses)
{
    HloInstruction *terms = reduce->operands[0];
    while ((terms->op == HLO_RESHAPE || terms->op == HLO_TRANSPOSE) && uses[terms->id] == 1)
        terms = terms->operands[0];
    if (match_reducer_op(reduce->callees[0]) != HLO_ADD || !is_lone_product(terms, uses) ||
        terms->attributes.product.is_term)
        return false;
    return terms->attributes.product.is_term = true;
}

static Status fuse_in(Arena *scratch, HloComputation *computation, bool *out_changed)
{
    const int *uses = hlo_count_uses(scratch, computation);
    Choice *choices = ARENA_ARRAY(scratch, Choice, computation->instructions.count);
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *user = computation->instructions.at[i];
        if (user->op == HLO_ADD || user->op == HLO_SUBTRACT)
            choices[i] = choose_product(user, uses);
        else if (user->op == HLO_EXP || user->op == HLO_EXP2)
            choices[user->operands[0]->id] = FUSES_NEITHER;
        else if (user->op == HLO_REDUCE && mark_terms(user, uses))
            *out_changed = true;
    }
    TRY(hlo_rewrite(computation, fuse, choices, out_changed));
    hlo_remove_dead(computation);
    return STATUS_OK;
}

Status pass_fuse_products(HloModule *module, bool *out_changed)
{
    Arena *scratch = arena_create_child(module->arena);
    for (int i = 0; i < module->computations.count; i++)
        if (sweep_contains(module->computations.at[i], HLO_MULTIPLY))
            TRY(fuse_in(scratch, module->computations.at[i], out_changed));
    arena_destroy(scratch);
    return STATUS_OK;
}
