/* Adds a sparse array to another a patch at a time, which can be done in place. The gradient of a
 * loop that indexes an array makes such a sum on every trip.
 *
 * The zeros are not added, so a negative zero stays. Patches that overlap are added to the total
 * one after another, which reorders a sum. */
#include <stdlib.h>

#include "hlo/analysis/match.h"
#include "hlo/analysis/region.h"
#include "hlo/build/phrases.h"
#include "passes/passes.h"
#include "passes/updates/patches.h"

enum { NEITHER = -1 };

typedef struct {
    HloBuilder builder;
    Arena *scratch;
    Sparsities known;
    int count; /* of the instructions that were there before. The rest are by their ids. */
    const int *sides;
    bool *is_absorbed;
    HloInstruction **replacements;
} Adder;

/* For each sum that is to be rewritten, which operand is the sparse one. An array that fuses into
 * its users costs little, so it is taken apart only if the total can be overwritten where it lies.
 */
static int *choose_sides(Arena *scratch, const HloComputation *computation, const Sparsities *known,
                         bool *out_any)
{
    HloInstructions instructions = computation->instructions;
    const int *whole_uses = count_whole_uses(scratch, computation);
    int *sides = ARENA_ARRAY(scratch, int, instructions.count);
    for (int i = 0; i < instructions.count; i++) {
        const HloInstruction *sum = instructions.at[i];
        sides[i] = NEITHER;
        if (sum->op != HLO_ADD && sum->op != HLO_SUBTRACT)
            continue;
        for (int side = 1; side >= (sum->op == HLO_SUBTRACT) && sides[i] == NEITHER; side--) {
            Sparsity term = sparsity_of_operand(known, sum, side);
            const HloInstruction *total = sum->operands[!side];
            bool can_overwrite =
                (is_in_memory(total) || sides[total->id] != NEITHER) && whole_uses[total->id] == 1;
            if (term.touched > 0 && !(term.has_control && sum->op == HLO_SUBTRACT) &&
                (term.is_stored || can_overwrite))
                sides[i] = side;
        }
        *out_any |= sides[i] != NEITHER;
    }
    return sides;
}

/* Gives a branch one more array, and returns it as the branch sees it. */
static HloInstruction *pass_to_branch(HloBuilder *inner, HloInstruction *arguments,
                                      HloInstruction *array)
{
    extend_tuple(inner->arena, arguments, 1, &array);
    HloInstruction *parameter = region_parameter(inner->computation);
    parameter->shape = arguments->shape;
    return hlo_tuple_element(inner, parameter, arguments->operand_count - 1);
}

/* Has each branch add its own result to `total`, which may be another of its results. */
static void add_in_branches(HloInstruction *conditional, int index, HloInstruction *total)
{
    bool is_own = total->op == HLO_GET_TUPLE_ELEMENT && total->operands[0] == conditional;
    for (int i = 0; i < conditional->callee_count; i++) {
        HloBuilder inner = hlo_builder(conditional->callees[i]);
        HloInstruction **results = inner.computation->root->operands;
        inner.location = conditional->location;
        HloInstruction *start = is_own
                                    ? results[total->attributes.index]
                                    : pass_to_branch(&inner, region_operand(conditional, i), total);
        results[index] = is_all_zeros(results[index])
                             ? start
                             : hlo_binary(&inner, HLO_ADD, start, results[index]);
        hlo_substitute(inner.computation, 0, NULL);
    }
}

static int compare_sources(const void *a, const void *b)
{
    const HloInstruction *x = *(HloInstruction *const *)a, *y = *(HloInstruction *const *)b;
    int order = x->operands[0]->id - y->operands[0]->id;
    return order ? order : x->id - y->id;
}

static HloInstruction *add_sparse(Adder *adder, HloInstruction *total, int ready,
                                  HloInstruction *term, bool subtracts);

/* A loop starts from the total in place of zeros, and a branch adds to it. `ready` is the place in
 * the computation after which the total is known, and they cannot have it before that. */
static HloInstruction *add_results(Adder *adder, HloInstruction *total, int ready,
                                   HloInstructions results)
{
    if (results.count > 1)
        qsort((void *)results.at, results.count, sizeof(HloInstruction *), compare_sources);
    bool is_result = false;
    for (int i = 0; i < results.count; i++) {
        HloInstruction *result = results.at[i], *control = result->operands[0];
        int index = (int)result->attributes.index;
        if (control->op == HLO_WHILE && ready < control->id) {
            HloInstruction **initial = &control->operands[0]->operands[index];
            *initial = add_sparse(adder, total, ready, *initial, false);
        } else if (control->op == HLO_CONDITIONAL &&
                   (ready < control->id || (ready == control->id && is_result))) {
            add_in_branches(control, index, total);
        } else {
            result = hlo_binary(&adder->builder, HLO_ADD, total, result);
        }
        is_result = result == results.at[i];
        ready = ready > control->id ? ready : control->id;
        total = result;
    }
    return total;
}

static HloInstruction *add_sparse(Adder *adder, HloInstruction *total, int ready,
                                  HloInstruction *term, bool subtracts)
{
    HloBuilder *builder = &adder->builder;
    SparseSum terms = patches_collect(builder, &adder->known, term, adder->is_absorbed);
    total = add_results(adder, total, ready, terms.results);
    for (int i = 0; i < terms.patches.count; i++) {
        SparsePatch patch = terms.patches.at[i];
        if (subtracts)
            patch.values = hlo_unary(builder, HLO_NEGATE, patch.values);
        total = place_add(builder, patch.place, total, patch.values);
    }
    return total;
}

/* Users come first, so that a sum of sparse arrays goes straight into the total that takes it. */
static void rewrite_sums(void *context)
{
    Adder *adder = context;
    for (int i = adder->count - 1; i >= 0; i--) {
        const HloInstruction *sum = adder->builder.computation->instructions.at[i];
        if (adder->sides[i] == NEITHER || adder->is_absorbed[i])
            continue;
        HloInstruction *total = sum->operands[!adder->sides[i]];
        adder->builder.location = sum->location;
        adder->replacements[i] =
            add_sparse(adder, total, region_element(total) >= 0 ? -1 : total->id,
                       sum->operands[adder->sides[i]], sum->op == HLO_SUBTRACT);
    }
}

/* Callers come first, since they give their branches sums to rewrite. */
Status pass_add_in_place(HloModule *module, bool *out_changed)
{
    Arena *scratch = arena_create_child(module->arena);
    Sparsities *all = ARENA_ARRAY(scratch, Sparsities, module->next_computation_id);
    for (int c = 0; c < module->computations.count; c++)
        all[module->computations.at[c]->id] =
            sparsity_analyse(scratch, module->computations.at[c], all);
    bool changed = false;
    for (int c = module->computations.count - 1; c >= 0; c--) {
        HloComputation *computation = module->computations.at[c];
        int count = computation->instructions.count;
        Adder adder = {.builder = hlo_builder(computation), .scratch = scratch, .count = count};
        adder.known = changed ? sparsity_analyse(scratch, computation, all) : all[computation->id];
        bool has_any = false;
        adder.sides = choose_sides(scratch, computation, &adder.known, &has_any);
        if (!has_any)
            continue;
        adder.is_absorbed = ARENA_ARRAY(scratch, bool, count);
        adder.replacements = ARENA_ARRAY(scratch, HloInstruction *, count);
        TRY(hlo_builder_guard(&adder.builder, rewrite_sums, &adder));
        hlo_substitute(computation, count, adder.replacements);
        *out_changed = changed = true;
    }
    arena_destroy(scratch);
    if (changed)
        hlo_module_prune(module);
    return STATUS_OK;
}
