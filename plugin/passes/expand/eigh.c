/* XLA's Eigh, the eigenvectors and eigenvalues of Hermitian matrices, as a call of LAPACK. Its
 * configuration is "lower,sort,iterations,tolerance". Only the first matters: LAPACK always sorts,
 * and iterates to full precision. */
#include <math.h>

#include "base/integer.h"
#include "hlo/build/matrices.h"
#include "hlo/build/phrases.h"
#include "hlo/fields.h"
#include "passes/expand/expand.h"

enum { VECTORS, VALUES, INFO, RESULT_COUNT };

static HloConfig letter_option(Arena *arena, const char *name, char letter)
{
    HloConfig option = {name, CONFIG_SCALAR, literal_create(arena, shape_scalar(TYPE_U8))};
    literal_set_integer(option.value, 0, letter);
    return option;
}

static const char *target_for(ElementType type)
{
    switch (type) {
    case TYPE_F32: return "lapack_ssyevd_ffi";
    case TYPE_F64: return "lapack_dsyevd_ffi";
    case TYPE_C64: return "lapack_cheevd_ffi";
    default: return "lapack_zheevd_ffi";
    }
}

/* Takes and gives column-major matrices. */
static HloInstruction *call_lapack(HloBuilder *builder, HloInstruction *matrices, bool lower)
{
    Arena *arena = builder->arena;
    Shape shape = matrices->shape;
    Shape results[] = {[VECTORS] = shape,
                       [VALUES] = {type_real_part(shape.type), 2, .dims = shape.dims},
                       [INFO] = {TYPE_S32, 1, .dims = shape.dims}};
    HloConfig options[] = {letter_option(arena, "mode", 'V'),
                           letter_option(arena, "uplo", lower ? 'L' : 'U')};
    HloCustomCall *call = ARENA_NEW(arena, HloCustomCall);
    *call = (HloCustomCall){target_for(shape.type), API_VERSION_TYPED_FFI,
                            .config = {.kind = CONFIG_DICTIONARY,
                                       .entry_count = COUNT_OF(options),
                                       .entries = ARENA_COPY(arena, options, COUNT_OF(options))}};
    return hlo_build(builder, (HloInstruction){HLO_CUSTOM_CALL,
                                               .shape = shape_tuple(arena, RESULT_COUNT, results),
                                               .operand_count = 1, .operands = &matrices,
                                               .attributes.custom_call = call});
}

/* NaN for each matrix that LAPACK failed on. */
static HloInstruction *checked_result(HloBuilder *builder, HloInstruction *call, int index)
{
    HloInstruction *result = hlo_tuple_element(builder, call, index);
    HloInstruction *succeeded =
        build_compare_constant(builder, COMPARE_EQ, hlo_tuple_element(builder, call, INFO), 0);
    return hlo_select(builder, matrices_spread(builder, succeeded, result), result,
                      hlo_fill_float(builder, result->shape, NAN));
}

HloInstruction *expand_eigh(HloBuilder *builder, HloInstruction *call)
{
    Shape shape = call->operand_count == 1 ? call->operands[0]->shape : (Shape){0};
    HloConfig config = call->attributes.custom_call->config;
    if (!matrices_accept(shape, 2) || shape.dims[shape.rank - 1] != shape.dims[shape.rank - 2])
        return expand_refuse(builder, call, "takes one array of square matrices");
    if (config.kind != CONFIG_STRING || shape_element_count(config.value.shape) == 0)
        return expand_refuse(builder, call, "needs a configuration that names a triangle");

    IntList swap = INT_LIST(0, 2, 1);
    HloInstruction *matrices =
        hlo_transpose(builder, matrices_enter(builder, call->operands[0], 2), swap);
    HloInstruction *solved =
        call_lapack(builder, matrices, literal_get_integer(config.value, 0) != '0');
    HloInstruction *vectors =
        hlo_transpose(builder, checked_result(builder, solved, VECTORS), swap);
    Shape values = {type_real_part(shape.type), shape.rank - 1, .dims = shape.dims};
    HloInstruction *results[] = {
        matrices_leave(builder, vectors, shape),
        matrices_leave(builder, checked_result(builder, solved, VALUES), values)};
    return hlo_tuple(builder, 2, results);
}
