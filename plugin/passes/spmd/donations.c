/* Decides which results take over the memory of which donated parameters. That is known only after
 * partitioning, since it is their pieces that must be alike. */
#include "passes/spmd/steps.h"

static bool can_take_over(Shape result, Shape parameter, bool is_exact)
{
    if (result.bounded || parameter.bounded)
        return false;
    return is_exact ? shape_equal(result, parameter)
                    : shape_byte_size(result) == shape_byte_size(parameter);
}

/* Gives the parameter to the first result that fits and has no donor yet, if there is one. */
static bool find_heir(HloModule *module, Shape results, int parameter, Shape shape, bool is_exact)
{
    for (int r = 0; r < results.rank; r++) {
        int *donor = &module->result_ports[r].aliased_parameter;
        if (*donor < 0 && can_take_over(results.elements[r], shape, is_exact)) {
            *donor = parameter;
            return true;
        }
    }
    return false;
}

void spmd_match_donations(Arena *scratch, HloModule *module)
{
    Shape parameters = shape_flatten(scratch, hlo_parameter_shapes(scratch, module->entry));
    Shape results = shape_flatten(scratch, module->entry->root->shape);
    bool *is_offered = ARENA_ARRAY(scratch, bool, parameters.rank);
    for (int p = 0; p < parameters.rank; p++) {
        is_offered[p] = module->parameter_ports[p].may_donate;
        module->parameter_ports[p].may_donate = false; /* if no result takes it, it is spared */
    }
    /* A pair that the program names stands, if its pieces are of one size. */
    for (int r = 0; r < results.rank; r++) {
        int *donor = &module->result_ports[r].aliased_parameter;
        if (*donor < 0)
            continue;
        is_offered[*donor] =
            shape_byte_size(parameters.elements[*donor]) != shape_byte_size(results.elements[r]);
        if (is_offered[*donor])
            *donor = -1;
    }
    /* A result of the same shape may be computed in place, so those choose first. */
    for (int is_exact = 1; is_exact >= 0; is_exact--)
        for (int p = 0; p < parameters.rank; p++)
            if (is_offered[p] && find_heir(module, results, p, parameters.elements[p], is_exact))
                is_offered[p] = false;
}
