/* Reshaping an array with bounded dimensions. The padding lies between the elements, so in general
 * they have to move. */
#include "hlo/analysis/reshape_map.h"
#include "hlo/build/phrases.h"
#include "passes/bounded/bounded.h"

static DimSet dynamic_dimensions(Sizes sizes, int rank)
{
    DimSet set = 0;
    for (int d = 0; d < rank; d++)
        set |= (DimSet)(sizes[d] != NULL) << d;
    return set;
}

static DimSet first_of(DimSet set)
{
    return set & -set;
}

static HloInstruction *with_size(HloBuilder *builder, HloOp op, HloInstruction *array,
                                 HloInstruction *size)
{
    size = build_with_constant(builder, HLO_MAXIMUM, hlo_convert(builder, size, TYPE_S64), 1);
    return hlo_binary(builder, op, array, build_splat(builder, size, hlo_dims(array)));
}

/* Each result element finds its number among the true elements, and from that its place. */
static HloInstruction *move_elements(const Padder *padder, const HloInstruction *reshape,
                                     Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    HloInstruction *operand = reshape->operands[0];
    IntList dims = hlo_dims(reshape);
    HloInstruction *number = build_zeros(builder, shape_with_type(reshape->shape, TYPE_S64));
    HloInstruction *place = number;
    for (int d = 0; d < dims.count; d++) {
        number = sizes[d] ? with_size(builder, HLO_MULTIPLY, number, sizes[d])
                          : build_with_constant(builder, HLO_MULTIPLY, number, dims.at[d]);
        number = hlo_binary(builder, HLO_ADD, number, build_iota(builder, TYPE_S64, dims, d));
    }
    int64_t stride = 1;
    for (int d = operand->shape.rank - 1; d >= 0; d--) {
        HloInstruction *size = bounded_size(padder, operand, d);
        HloInstruction *index = with_size(builder, HLO_REMAINDER, number, size);
        place = hlo_binary(builder, HLO_ADD, place,
                           build_with_constant(builder, HLO_MULTIPLY, index, stride));
        number = with_size(builder, HLO_DIVIDE, number, size);
        stride *= operand->shape.dims[d];
    }

    static const int64_t zero = 0, one = 1;
    HloIndexing *numbers = ARENA_NEW(builder->arena, HloIndexing);
    *numbers = (HloIndexing){.collapsed_dims = {1, &zero},
                             .index_map = {1, &zero},
                             .index_vector_dim = dims.count,
                             .slice_sizes = {1, &one}};
    HloInstruction *operands[] = {hlo_reshape(builder, operand, INT_LIST(stride)), place};
    return hlo_build(builder, (HloInstruction){HLO_GATHER, .operand_count = 2, .operands = operands,
                                               .attributes.indexing = numbers});
}

/* Gives a group's elements to its result dimension that is declared bounded, or else the first. */
static int size_group(const Padder *padder, const HloInstruction *reshape, ReshapeGroup group,
                      Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    DimSet declared = group.to & reshape->shape.bounded;
    int chosen = __builtin_ctzll(declared ? declared : group.to);
    HloInstruction *size = build_scalar(builder, TYPE_S32, 1);
    for (int d = 0; d < reshape->operands[0]->shape.rank; d++)
        if (dim_set_has(group.from, d))
            size = hlo_binary(builder, HLO_MULTIPLY, size,
                              bounded_size(padder, reshape->operands[0], d));
    for (int d = 0; d < reshape->shape.rank; d++)
        if (dim_set_has(group.to, d) && d != chosen)
            size = build_with_constant(builder, HLO_DIVIDE, size, reshape->shape.dims[d]);
    sizes[chosen] = size;
    return chosen;
}

HloInstruction *bounded_reshape(const Padder *padder, HloInstruction *reshape, Sizes sizes)
{
    const HloInstruction *operand = reshape->operands[0];
    if (match_empty(operand->shape) || reshape->shape.rank == 0)
        return NULL;
    DimSet dynamic = dynamic_dimensions(bounded_sizes(padder, operand), operand->shape.rank);
    ReshapeGroup groups[MAX_RANK + 1];
    int count = reshape_groups(hlo_dims(operand), hlo_dims(reshape), groups);
    DimSet dynamic_units = dynamic & dim_set_of_units(operand->shape);
    if (dynamic_units && dim_set_of_units(reshape->shape))
        groups[count++] = (ReshapeGroup){dynamic_units, dim_set_of_units(reshape->shape)};
    else if (dynamic_units)
        groups[0].from |= dynamic_units;

    bool stays = true;
    for (int i = 0; i < count; i++) {
        if (!(groups[i].from & dynamic))
            continue;
        int chosen = size_group(padder, reshape, groups[i], sizes);
        stays &= (groups[i].from & dynamic) == first_of(groups[i].from) &&
                 dim_set_has(first_of(groups[i].to), chosen);
    }
    return stays ? NULL : move_elements(padder, reshape, sizes);
}

HloInstruction *bounded_dynamic_reshape(const Padder *padder, HloInstruction *reshape, Sizes sizes)
{
    HloInstruction *operand = reshape->operands[0];
    for (int d = 0; d < reshape->shape.rank; d++)
        if (dim_set_has(reshape->shape.bounded, d))
            sizes[d] = reshape->operands[1 + d];
    /* With sizes only in front, the true elements come first on both sides. */
    DimSet dynamic = dynamic_dimensions(bounded_sizes(padder, operand), operand->shape.rank);
    if ((dynamic | reshape->shape.bounded) <= 1 || match_empty(operand->shape))
        return hlo_reshape(padder->builder, operand, hlo_dims(reshape));
    return move_elements(padder, reshape, sizes);
}
