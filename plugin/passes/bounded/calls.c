/* Where a bounded array crosses into or out of a computation, its sizes are read on one side,
 * travel as scalars after the other values, and are set again on the other. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/bounded/bounded.h"

/* The tuple `shape`, bounded wherever it or `other` is. */
static Shape unite(Arena *arena, Shape shape, Shape other)
{
    Shape *elements = ARENA_COPY(arena, shape.elements, shape.rank);
    for (int i = 0; i < shape.rank; i++)
        elements[i].bounded |= other.elements[i].bounded;
    shape.elements = elements;
    return shape;
}

static int count_sizes(Shape tuple)
{
    int count = 0;
    for (int i = 0; i < tuple.rank; i++)
        count += __builtin_popcountll(tuple.elements[i].bounded);
    return count;
}

/* The elements of `tuple`, and then each size that `shape` calls bounded. */
static HloInstruction *append_sizes(HloBuilder *builder, HloInstruction *tuple, Shape shape)
{
    HloInstructions values = {0};
    build_leaves(builder, tuple, &values);
    for (int i = 0; i < shape.rank; i++) {
        for (DimSet left = shape.elements[i].bounded; left; left &= left - 1) {
            HloInstruction *size =
                hlo_build(builder, (HloInstruction){HLO_GET_DIMENSION_SIZE, .operand_count = 1,
                                                    .operands = &values.at[i],
                                                    .attributes.dimension = __builtin_ctzll(left)});
            VECTOR_PUSH(builder->arena, &values, size);
        }
    }
    return hlo_tuple(builder, values.count, values.at);
}

/* The reverse. */
static HloInstruction *apply_sizes(HloBuilder *builder, HloInstruction *tuple, Shape shape)
{
    HloInstructions values = {0};
    build_leaves(builder, tuple, &values);
    for (int i = 0, next = shape.rank; i < shape.rank; i++) {
        for (DimSet left = shape.elements[i].bounded; left; left &= left - 1) {
            HloInstruction *operands[] = {values.at[i], values.at[next++]};
            values.at[i] =
                hlo_build(builder, (HloInstruction){HLO_SET_DIMENSION_SIZE, .operand_count = 2,
                                                    .operands = operands,
                                                    .attributes.dimension = __builtin_ctzll(left)});
        }
    }
    return hlo_tuple(builder, shape.rank, values.at);
}

/* `result` is NULL for a loop's condition. */
static HloComputation *wrap(HloBuilder *outer, const HloComputation *callee, Shape with_sizes,
                            Shape argument, const Shape *result)
{
    HloBuilder builder = hlo_builder(hlo_computation_create(callee->module, callee->name));
    HloInstruction *value = apply_sizes(&builder, hlo_parameter(&builder, with_sizes), argument);
    value = hlo_inline(&builder, callee, &value);
    return hlo_builder_finish_callee(outer, &builder,
                                     result ? append_sizes(&builder, value, *result) : value);
}

static HloInstruction *pass_through(HloBuilder *builder, HloInstruction *caller, void *context)
{
    (void)context;
    if (!match_control_flow(caller))
        return NULL;
    Arena *arena = builder->arena;
    bool is_loop = caller->op == HLO_WHILE;
    Shape result = caller->shape;
    for (int i = is_loop; i < caller->callee_count; i++)
        result = unite(arena, result, caller->callees[i]->root->shape);
    if (is_loop) {
        result = unite(arena, result, caller->operands[0]->shape);
        result = unite(arena, result, caller->callees[1]->parameters.at[0]->shape);
        caller->operands[0] = append_sizes(builder, caller->operands[0], result);
    }
    for (int i = 0; i < caller->callee_count; i++) {
        HloInstruction **operand = &caller->operands[is_loop ? 0 : 1 + i];
        Shape argument = result;
        if (!is_loop) {
            argument = unite(arena, (*operand)->shape, caller->callees[i]->parameters.at[0]->shape);
            *operand = append_sizes(builder, *operand, argument);
        }
        caller->callees[i] = wrap(builder, caller->callees[i], (*operand)->shape, argument,
                                  is_loop && i == 0 ? NULL : &result);
    }
    return apply_sizes(builder, build_like(builder, caller, caller->operands), result);
}

static HloPort *add_ports(Arena *arena, const HloPort *ports, int *count, int extra)
{
    HloPort *grown = ARENA_ARRAY(arena, HloPort, *count + extra);
    for (int i = 0; i < *count + extra; i++)
        grown[i] = i < *count ? ports[i] : (HloPort){.aliased_parameter = -1};
    *count += extra;
    return grown;
}

static Status pass_through_entry(HloModule *module, const Shape *results)
{
    const HloComputation *old = module->entry;
    module->entry = hlo_computation_create(module, old->name);
    HloBuilder builder = hlo_builder(module->entry);
    int count = old->parameters.count;
    Shape *shapes = ARENA_ARRAY(module->arena, Shape, count);
    for (int i = 0; i < count; i++)
        shapes[i] = hlo_append(&builder, *old->parameters.at[i])->shape;
    Shape taken = {TYPE_TUPLE, count, .elements = shapes};
    Shape given = {TYPE_TUPLE, old->root->operand_count, .elements = results};
    for (int i = 0; i < count_sizes(taken); i++)
        hlo_parameter(&builder, shape_scalar(TYPE_S32));

    HloInstructions parameters = module->entry->parameters;
    HloInstruction *arguments =
        apply_sizes(&builder, hlo_tuple(&builder, parameters.count, parameters.at), taken);
    HloInstruction *root = hlo_inline(&builder, old, arguments->operands);
    module->parameter_ports = add_ports(module->arena, module->parameter_ports,
                                        &module->parameter_port_count, count_sizes(taken));
    module->result_ports = add_ports(module->arena, module->result_ports,
                                     &module->result_port_count, count_sizes(given));
    return hlo_builder_finish(&builder, append_sizes(&builder, root, given));
}

Status bounded_pass_sizes(HloModule *module, const Shape *results)
{
    bool changed;
    for (int c = 0, count = module->computations.count; c < count; c++)
        TRY(hlo_rewrite(module->computations.at[c], pass_through, NULL, &changed));
    TRY(pass_through_entry(module, results));
    hlo_module_prune(module);
    return STATUS_OK;
}
