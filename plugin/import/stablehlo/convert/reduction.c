/* Ops that apply a function of scalars to arrays. StableHLO lets that function work in a wider
 * type than the arrays have, and HLO does not, so the arrays are converted first. */
#include "import/stablehlo/convert/convert.h"

static HloComputation *scalar_function(Site *site, int region, const char *name)
{
    return convert_closed_region(site->converter, site_region(site, region), name);
}

/* Gives `count` operands, from `first` on, the types of the function's first parameters. */
static void promote(Site *site, int first, int count, const HloComputation *function)
{
    for (int i = 0; i < count && i < function->parameters.count; i++) {
        ElementType type = function->parameters.at[i]->shape.type;
        if (type_kind(type) != KIND_OTHER)
            site->operands[first + i] = hlo_convert(site->builder, site->operands[first + i], type);
    }
}

static HloInstruction *build_reduction(Site *site, HloOp op, HloComputation *reducer,
                                       HloAttributes attributes)
{
    int count = site->operand_count / 2;
    promote(site, 0, count, reducer);
    promote(site, count, count, reducer);
    return site_build(site, (HloInstruction){op, .callee_count = 1, .callees = &reducer,
                                             .attributes = attributes});
}

HloInstruction *convert_reduce(Site *site)
{
    HloAttributes attributes = {.dimensions = site_sorted_list(site, "dimensions")};
    return build_reduction(site, HLO_REDUCE, scalar_function(site, 0, "reducer"), attributes);
}

HloInstruction *site_reduce_window(Site *site, HloComputation *reducer, WindowLists lists)
{
    HloAttributes attributes = {.window = site_window(site, lists)};
    return build_reduction(site, HLO_REDUCE_WINDOW, reducer, attributes);
}

static WindowLists window_lists(Site *site)
{
    return (WindowLists){
        .sizes = site_list(site, "window_dimensions"),
        .strides = site_list(site, "window_strides"),
        .padding = site_list(site, "padding"),
        .base_dilations = site_list(site, "base_dilations"),
        .window_dilations = site_list(site, "window_dilations"),
    };
}

HloInstruction *convert_reduce_window(Site *site)
{
    return site_reduce_window(site, scalar_function(site, 0, "reducer"), window_lists(site));
}

HloInstruction *convert_select_and_scatter(Site *site)
{
    HloComputation *callees[] = {scalar_function(site, 0, "select"),
                                 scalar_function(site, 1, "scatter")};
    promote(site, 1, 1, callees[1]);
    promote(site, 2, 1, callees[1]);
    HloWindow window = site_window(site, window_lists(site));
    return site_build(site, (HloInstruction){HLO_SELECT_AND_SCATTER, .callee_count = 2,
                                             .callees = callees, .attributes.window = window});
}

HloInstruction *convert_scatter(Site *site)
{
    HloIndexing *indexing = ARENA_NEW(site->mlir->arena, HloIndexing);
    *indexing = (HloIndexing){
        .window_dims = site_list(site, "update_window_dims"),
        .collapsed_dims = site_list(site, "inserted_window_dims"),
        .operand_batching_dims = site_list(site, "input_batching_dims"),
        .indices_batching_dims = site_list(site, "scatter_indices_batching_dims"),
        .index_map = site_list(site, "scatter_dims_to_operand_dims"),
        .index_vector_dim = site_integer_or(site, "index_vector_dim", 0),
        .indices_are_sorted = site_integer_or(site, "indices_are_sorted", false),
        .unique_indices = site_integer_or(site, "unique_indices", false),
    };
    HloComputation *combiner = scalar_function(site, 0, "combiner");
    int count = (site->operand_count - 1) / 2;
    promote(site, 0, count, combiner);
    promote(site, count + 1, count, combiner);
    return site_build(site, (HloInstruction){HLO_SCATTER, .callee_count = 1, .callees = &combiner,
                                             .attributes.indexing = indexing});
}

HloInstruction *convert_sort(Site *site)
{
    int64_t dimension = site_integer_or(site, "dimension", -1);
    if (dimension < 0)
        dimension += site->operands[0]->shape.rank;
    HloComputation *comparator = scalar_function(site, 0, "comparator");
    return site_build(site, (HloInstruction){HLO_SORT, .callee_count = 1, .callees = &comparator,
                                             .attributes.dimension = dimension});
}

HloInstruction *convert_map(Site *site)
{
    HloComputation *function = scalar_function(site, 0, "mapped");
    return site_build(site, (HloInstruction){HLO_MAP, .callee_count = 1, .callees = &function});
}
