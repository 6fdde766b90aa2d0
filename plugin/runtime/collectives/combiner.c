#include "runtime/collectives/combiner.h"

#include <math.h>

#include "base/integer.h"
#include "base/memory.h"
#include "eval/eval.h"
#include "hlo/analysis/match.h"
#include "hlo/collective.h"

enum {
    BLOCK_SIZE = 2048, /* the partial folds of one block stay in the nearest cache */
    FOLD_DEPTH = 17,   /* for MAX_GRID_SIZE sources */
    GRAIN = 16 * BLOCK_SIZE,
};

/* The inner loop has a fixed length and its own output, so that the compiler vectorises it. */
#define DEFINE(name, Type, expression)                                          \
    static void name(char *out, const char *lhs, const char *rhs, int64_t size) \
    {                                                                           \
        const Type *x = (const Type *)lhs, *y = (const Type *)rhs;              \
        Type lanes[16 / sizeof(Type)];                                          \
        int64_t count = size / (int64_t)sizeof(Type), i = 0;                    \
        for (; i + COUNT_OF(lanes) <= count; i += COUNT_OF(lanes)) {            \
            for (int lane = 0; lane < COUNT_OF(lanes); lane++) {                \
                Type a = x[i + lane], b = y[i + lane];                          \
                lanes[lane] = (Type)(expression);                               \
            }                                                                   \
            memcpy((Type *)out + i, lanes, sizeof lanes);                       \
        }                                                                       \
        for (; i < count; i++) {                                                \
            Type a = x[i], b = y[i];                                            \
            ((Type *)out)[i] = (Type)(expression);                              \
        }                                                                       \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define FLOAT_KERNELS(suffix, Type)                                                     \
    DEFINE(add_##suffix, Type, a + b)                                                   \
    DEFINE(multiply_##suffix, Type, a *b)                                               \
    DEFINE(maximum_##suffix, Type, isnan(a) || a > b || (a == b && signbit(b)) ? a : b) \
    DEFINE(minimum_##suffix, Type, isnan(a) || a < b || (a == b && signbit(a)) ? a : b)

#define INTEGER_KERNELS(bits)                               \
    DEFINE(add_##bits, uint##bits##_t, a + b)               \
    DEFINE(multiply_##bits, uint##bits##_t, (uint64_t)a *b) \
    DEFINE(maximum_u##bits, uint##bits##_t, a > b ? a : b)  \
    DEFINE(minimum_u##bits, uint##bits##_t, a < b ? a : b)  \
    DEFINE(maximum_s##bits, int##bits##_t, a > b ? a : b)   \
    DEFINE(minimum_s##bits, int##bits##_t, a < b ? a : b)
/* NOLINTEND(bugprone-macro-parentheses) */

FLOAT_KERNELS(f32, float)
FLOAT_KERNELS(f64, double)
INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
DEFINE(and_bytes, uint8_t, (a & b))
DEFINE(or_bytes, uint8_t, a | b)
DEFINE(xor_bytes, uint8_t, a ^ b)
DEFINE(and_preds, uint8_t, (a != 0) & (b != 0))
DEFINE(or_preds, uint8_t, (a | b) != 0)
DEFINE(xor_preds, uint8_t, !a != !b)

typedef void CombineFunction(char *out, const char *lhs, const char *rhs, int64_t size);

#define BITWISE and_bytes, or_bytes, xor_bytes

static const HloOp kernel_ops[] = {HLO_ADD, HLO_MULTIPLY, HLO_MAXIMUM, HLO_MINIMUM,
                                   HLO_AND, HLO_OR,       HLO_XOR};

static CombineFunction *const kernels[TYPE_COUNT][COUNT_OF(kernel_ops)] = {
    [TYPE_PRED] = {or_preds, and_preds, or_preds, and_preds, and_preds, or_preds, xor_preds},
    [TYPE_S8] = {add_8, multiply_8, maximum_s8, minimum_s8, BITWISE},
    [TYPE_S16] = {add_16, multiply_16, maximum_s16, minimum_s16, BITWISE},
    [TYPE_S32] = {add_32, multiply_32, maximum_s32, minimum_s32, BITWISE},
    [TYPE_S64] = {add_64, multiply_64, maximum_s64, minimum_s64, BITWISE},
    [TYPE_U8] = {add_8, multiply_8, maximum_u8, minimum_u8, BITWISE},
    [TYPE_U16] = {add_16, multiply_16, maximum_u16, minimum_u16, BITWISE},
    [TYPE_U32] = {add_32, multiply_32, maximum_u32, minimum_u32, BITWISE},
    [TYPE_U64] = {add_64, multiply_64, maximum_u64, minimum_u64, BITWISE},
    [TYPE_F32] = {add_f32, multiply_f32, maximum_f32, minimum_f32},
    [TYPE_F64] = {add_f64, multiply_f64, maximum_f64, minimum_f64},
    [TYPE_C64] = {add_f32},
    [TYPE_C128] = {add_f64},
};

Combiner combiner_for(const HloComputation *reducer)
{
    ElementType type = reducer->root->shape.type;
    Combiner combiner = {NULL, reducer, type_size(type)};
    for (int i = 0; i < COUNT_OF(kernel_ops); i++)
        if (kernel_ops[i] == match_reducer_op(reducer))
            combiner.apply = kernels[type][i];
    return combiner;
}

typedef struct {
    const Combiner *combiner;
    int source_count, target_count;
    char *const *sources, *const *targets;
    _Atomic(Status) failure;
} Combination;

static void combine(Combination *fold, char *out, const char *lhs, const char *rhs, int64_t size)
{
    const Combiner *combiner = fold->combiner;
    if (combiner->apply) {
        combiner->apply(out, lhs, rhs, size);
        return;
    }
    for (int64_t at = 0; at < size && !fold->failure; at += combiner->element_size) {
        _Alignas(16) char value[16];
        Status none = STATUS_OK;
        Status status =
            eval_computation(combiner->reducer, NULL,
                             (void *[]){(void *)(lhs + at), (void *)(rhs + at)}, (void *[]){value});
        if (!status_failed(status))
            memcpy(out + at, value, (size_t)combiner->element_size);
        else if (!atomic_compare_exchange_strong(&fold->failure, &none, status))
            status_free(status);
    }
}

/* Returns where the fold of `count` sources is: at `out`, unless there is only one. The blocks from
 * `spare` on are free. */
static const char *fold_block(Combination *fold, int first, int count, int64_t at, int64_t size,
                              char *out, char *spare)
{
    if (count == 1)
        return fold->sources[first] + at;
    int half = 1 << (31 - __builtin_clz((unsigned)count - 1));
    const char *lhs = fold_block(fold, first, half, at, size, spare, spare + BLOCK_SIZE);
    spare += BLOCK_SIZE;
    const char *rhs = fold_block(fold, first + half, count - half, at, size, spare, spare);
    combine(fold, out, lhs, rhs, size);
    return out;
}

static void fold_range(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    Combination *fold = context;
    _Alignas(MEMORY_ALIGNMENT) char spare[(FOLD_DEPTH + 1) * BLOCK_SIZE];
    for (int64_t at = begin; at < end; at += BLOCK_SIZE) {
        int64_t size = min_int(BLOCK_SIZE, end - at);
        const char *outcome =
            fold_block(fold, 0, fold->source_count, at, size, fold->targets[0] + at, spare);
        for (int i = 0; i < fold->target_count; i++)
            if (fold->targets[i] + at != outcome)
                memcpy(fold->targets[i] + at, outcome, (size_t)size);
    }
}

Status combiner_fold(const Combiner *combiner, ThreadPool *pool, int source_count,
                     char *const *sources, int target_count, char *const *targets, int64_t size)
{
    Combination fold = {combiner, source_count, target_count, sources, targets};
    thread_pool_run(pool, size, GRAIN, fold_range, &fold);
    return fold.failure;
}
