#include "hlo/build/matrices.h"

#include "hlo/build/phrases.h"

bool matrices_accept(Shape shape, int rank)
{
    return type_is_float(type_real_part(shape.type)) && shape.rank >= rank;
}

HloInstruction *matrices_enter(HloBuilder *builder, HloInstruction *array, int rank)
{
    int64_t dims[3] = {1};
    for (int d = 0, first = array->shape.rank - rank; d < array->shape.rank; d++) {
        if (d < first)
            dims[0] *= array->shape.dims[d];
        else
            dims[1 + d - first] = array->shape.dims[d];
    }
    if (type_bits(array->shape.type) < 32)
        array = hlo_convert(builder, array, TYPE_F32);
    return hlo_reshape(builder, array, (IntList){1 + rank, dims});
}

HloInstruction *matrices_leave(HloBuilder *builder, HloInstruction *array, Shape shape)
{
    return hlo_reshape(builder, hlo_convert(builder, array, shape.type),
                       (IntList){shape.rank, shape.dims});
}

HloInstruction *matrices_spread(HloBuilder *builder, HloInstruction *value,
                                const HloInstruction *model)
{
    static const int64_t leading[] = {0, 1, 2};
    return hlo_broadcast(builder, value, hlo_dims(model), (IntList){value->shape.rank, leading});
}

HloInstruction *matrices_apply(HloBuilder *builder, HloOp op, HloInstruction *lhs,
                               HloInstruction *rhs)
{
    rhs = hlo_convert(builder, rhs, lhs->shape.type);
    return hlo_binary(builder, op, lhs, matrices_spread(builder, rhs, lhs));
}

HloInstruction *matrices_conjugate(HloBuilder *builder, HloInstruction *value)
{
    if (!type_is_complex(value->shape.type))
        return value;
    HloInstruction *real = hlo_unary(builder, HLO_REAL, value);
    return hlo_binary(builder, HLO_COMPLEX, real,
                      hlo_unary(builder, HLO_NEGATE, hlo_unary(builder, HLO_IMAG, value)));
}

HloInstruction *matrices_fold(HloBuilder *builder, HloOp op, HloInstruction *value)
{
    return hlo_reduce(builder, op, value, build_scalar(builder, value->shape.type, 0),
                      INT_LIST(value->shape.rank - 1));
}

HloInstruction *matrices_identity(HloBuilder *builder, Shape shape)
{
    HloInstruction *rows = hlo_iota(builder, shape_with_type(shape, TYPE_S64), 1);
    HloInstruction *columns = hlo_iota(builder, rows->shape, 2);
    return hlo_convert(builder, hlo_compare(builder, COMPARE_EQ, rows, columns), shape.type);
}

HloInstruction *matrices_norm(HloBuilder *builder, HloInstruction *vectors)
{
    HloInstruction *sizes = hlo_unary(builder, HLO_ABS, vectors);
    HloInstruction *largest = matrices_fold(builder, HLO_MAXIMUM, sizes);
    HloInstruction *is_zero = build_compare_constant(builder, COMPARE_EQ, largest, 0);
    largest = hlo_select(builder, is_zero, hlo_fill_integer(builder, largest->shape, 1), largest);
    sizes = matrices_apply(builder, HLO_DIVIDE, sizes, largest);
    HloInstruction *sum =
        matrices_fold(builder, HLO_ADD, hlo_binary(builder, HLO_MULTIPLY, sizes, sizes));
    return hlo_binary(builder, HLO_MULTIPLY, hlo_unary(builder, HLO_SQRT, sum), largest);
}
