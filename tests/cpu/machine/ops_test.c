/* Every op that computes, for every type and number of lanes, with each instruction set. */
#include <math.h>

#include "cpu/machine/trial.h"
#include "kir/fold.h"

enum { REPEATS = 12 };

static KirBuilder *begin(Trial *trial, const char *what, KirType type)
{
    return trial_begin(trial, "%s of scalar %d x %d", what, type.scalar, type.lanes);
}

static void check(Trial *trial)
{
    cr_assert(trial_check(trial) > 0);
}

/* A load, a computed value or a constant: each takes its own way to an instruction. */
static KirValue *any_operand(Trial *trial, KirType type)
{
    static const int64_t constants[] = {0,  1,    3,       8,          -7,
                                        16, 1000, -200000, 0x7654321f, -0x123456789};
    KirBuilder *builder = trial->builder;
    int64_t choice = random_between(&trial->random, 0, 5), lanes[KIR_MAX_LANES];
    if (choice > 1) {
        KirValue *value = trial_input(trial, type);
        return choice == 2 ? kir_binary_integer(builder, KIR_XOR, value, 1) : value;
    }
    for (int i = 0; i < type.lanes; i++) {
        int64_t constant = constants[random_between(&trial->random, 0, COUNT_OF(constants) - 1)];
        if (kir_scalar_is_float(type.scalar))
            constant = kir_float_to_bits(type.scalar, (double)constant);
        lanes[i] = choice && i ? lanes[0] : constant;
    }
    return kir_lane_constant(builder, type, lanes);
}

static bool applies(const Trial *trial, KirOp op, KirType type)
{
    bool is_extreme = op == KIR_MIN || op == KIR_MAX || op == KIR_MINIMUM || op == KIR_MAXIMUM;
    if (is_extreme && kir_scalar_is_float(type.scalar))
        return trial->target.has_op(op, type);
    bool for_integers = op <= KIR_AND_NOT || op == KIR_MUL_HIGH;
    bool for_floats = op <= KIR_DIV || (op >= KIR_AND && op <= KIR_ROUND_EVEN);
    return kir_scalar_is_float(type.scalar) ? for_floats : for_integers;
}

static KirValue *apply(Trial *trial, KirOp op, KirType type)
{
    KirBuilder *builder = trial->builder;
    KirValue *a = any_operand(trial, type), *b = any_operand(trial, type);
    if (op >= KIR_SQRT && op <= KIR_ROUND_EVEN)
        return kir_unary(builder, op, a);
    if (op >= KIR_FMA && op <= KIR_FNMA)
        return kir_ternary(builder, op, a, b, any_operand(trial, type));
    if (op >= KIR_SHL && op <= KIR_SAR)
        b = kir_binary_integer(builder, KIR_AND, b, 8 * kir_scalar_size(type.scalar) - 1);
    return kir_binary(builder, op, a, b);
}

static void check_arithmetic(Trial *trial, KirType type)
{
    for (KirOp op = KIR_ADD; op <= KIR_MAXIMUM; op++) {
        for (int round = 0; applies(trial, op, type) && round < 3; round++) {
            begin(trial, kir_op_name(op), type);
            for (int i = 0; i < 4 * REPEATS; i++)
                trial_output(trial, apply(trial, op, type));
            check(trial);
        }
    }
}

Test(machine_ops, arithmetic_matches_the_interpreter)
{
    for_each_type(check_arithmetic);
}

static void check_optional_ops(Trial *trial, KirType type)
{
    KirBuilder *builder = begin(trial, "rotate or scale", type);
    for (int count = 1; count < 8 * kir_scalar_size(type.scalar); count++) {
        KirValue *a = trial_input(trial, type);
        if (!kir_scalar_is_float(type.scalar))
            a = kir_binary_integer(builder, KIR_ROTATE, a, count);
        else if (kir_target_has(builder, KIR_SCALE, type))
            a = kir_binary(builder, KIR_SCALE, a, kir_float(builder, type.scalar, count - 20));
        trial_output(trial, a);
    }
    check(trial);
}

Test(machine_ops, rotates_and_scales_by_every_count)
{
    for_each_type(check_optional_ops);
}

static void check_dots(Trial *trial, KirType type)
{
    for (KirOp op = KIR_DOT_BFLOATS; op <= KIR_DOT_BYTES; op++) {
        KirBuilder *builder = begin(trial, kir_op_name(op), type);
        if (type.scalar != (op == KIR_DOT_BFLOATS ? KIR_F32 : KIR_I32) ||
            !kir_target_has(builder, op, type))
            continue;
        for (int i = 0; i < 4 * REPEATS; i++) {
            KirValue *a = any_operand(trial, type), *b = any_operand(trial, type);
            trial_output(trial, kir_ternary(builder, op, a, b, any_operand(trial, type)));
        }
        check(trial);
    }
}

Test(machine_ops, adds_the_products_of_the_narrow_numbers_in_each_lane)
{
    for_each_type(check_dots);
}

static void check_casts(Trial *trial, KirType type)
{
    for (KirType to = {KIR_I32, type.lanes}; to.scalar <= KIR_F64; to.scalar++) {
        if (!trial_fits(trial, to))
            continue;
        KirBuilder *builder = begin(trial, "casts", type);
        for (int i = 0; i < REPEATS; i++) {
            KirValue *a = any_operand(trial, type);
            trial_output(trial, kir_cast(builder, KIR_CONVERT, a, to.scalar));
            if (kir_scalar_size(type.scalar) == kir_scalar_size(to.scalar))
                trial_output(trial, kir_cast(builder, KIR_BITCAST, a, to.scalar));
            if (type.scalar == KIR_I32 && to.scalar == KIR_I64)
                trial_output(trial, kir_cast(builder, KIR_ZERO_EXTEND, a, KIR_I64));
            if (type.scalar == KIR_I32 && to.scalar == KIR_F32)
                trial_output(trial, kir_cast(builder, KIR_FROM_HALF, a, KIR_F32));
            if (type.scalar == KIR_F32 && to.scalar == KIR_I32) {
                KirValue *half = kir_cast(builder, KIR_TO_HALF, a, KIR_I32);
                trial_output(trial, half);
                if (kir_target_has(builder, KIR_TO_BFLOAT, type))
                    trial_output(trial, kir_cast(builder, KIR_TO_BFLOAT, a, KIR_I32));
                trial_output(trial, kir_cast(builder, KIR_FROM_HALF, half, KIR_F32));
            }
        }
        check(trial);
    }
}

Test(machine_ops, casts_between_all_types)
{
    for_each_type(check_casts);
}

static KirValue *any_comparison(Trial *trial, KirType type)
{
    KirCondition condition = (KirCondition)random_between(&trial->random, KIR_EQ, KIR_UNSIGNED_LE);
    if (kir_scalar_is_float(type.scalar) && condition >= KIR_UNSIGNED_LT)
        condition = KIR_UNORDERED;
    KirValue *a = trial_input(trial, type), *b = any_operand(trial, type);
    if (random_between(&trial->random, 0, 3) == 0)
        b = kir_binary(trial->builder, KIR_AND, a, b);
    return random_between(&trial->random, 0, 1) ? kir_compare(trial->builder, condition, a, b)
                                                : kir_compare(trial->builder, condition, b, a);
}

static KirValue *any_predicate(Trial *trial, KirType type, KirType other)
{
    KirBuilder *builder = trial->builder;
    KirValue *predicate = any_comparison(trial, type);
    KirOp logic = (KirOp)random_between(&trial->random, KIR_AND, KIR_AND_NOT);
    int64_t lanes[KIR_MAX_LANES];
    for (int i = 0; i < type.lanes; i++)
        lanes[i] = random_between(&trial->random, 0, 1);
    switch (random_between(&trial->random, 0, 6)) {
    case 0: return kir_not(builder, predicate);
    case 1: return kir_binary(builder, logic, predicate, any_comparison(trial, other));
    case 2:
        return kir_binary(builder, logic, any_comparison(trial, (KirType){other.scalar, 1}),
                          predicate);
    case 3:
        return kir_binary(builder, logic, predicate,
                          kir_lane_constant(builder, predicate->type, lanes));
    case 4: return kir_read(builder, kir_variable(builder, predicate));
    default: return predicate;
    }
}

static void check_predicates(Trial *trial, KirType type)
{
    for (int round = 0; round < 4 * REPEATS; round++) {
        KirType other = {KIR_I32 + round % 4, type.lanes};
        if (!trial_fits(trial, other))
            continue;
        KirBuilder *builder = begin(trial, "predicates", type);
        for (int i = 0; i < REPEATS; i++) {
            KirValue *predicate = any_predicate(trial, type, other);
            KirValue *a = any_operand(trial, other), *b = any_operand(trial, other);
            trial_output(trial, kir_select(builder, predicate, a, b));
            trial_output(trial, kir_select(builder, kir_any(builder, predicate), a, b));
            trial_output(trial, kir_extract(builder, predicate, (i + round) % type.lanes));
            kir_if(builder, kir_any(builder, predicate));
            trial_output(trial, predicate);
            kir_end(builder);
        }
        check(trial);
    }
}

Test(machine_ops, predicates_of_one_width_choose_at_another)
{
    for_each_type(check_predicates);
}

static void check_lane_moves(Trial *trial, KirType type)
{
    KirBuilder *builder = begin(trial, "lane moves", type);
    for (int lane = 0; lane < type.lanes; lane++) {
        KirType one = {type.scalar, 1};
        KirValue *extracted = kir_extract(builder, trial_input(trial, type), lane);
        trial_output(trial, extracted);
        trial_output(
            trial, kir_splat(builder, lane % 2 ? extracted : trial_input(trial, one), type.lanes));
    }
    check(trial);
}

Test(machine_ops, splats_and_extracts_every_lane)
{
    for_each_type(check_lane_moves);
}

/* Lane i of one of the patterns that have instructions of their own. */
static int64_t patterned_lane(int family, int i, int count, int step, uint64_t noise)
{
    int group = 1 << step % 4, within = i % group;
    switch (family) {
    case 0: return i ^ step;
    case 1: return i + step;
    case 2: return 2 * (i - within) + step / 4 % 2 * group + within;
    case 3: return i / group % 2 * count + (i & ~group) + step / 4 % 2 * group;
    case 4: return i % 2 * count + (i & -group) + within / 2 + step / 4 % 2 * group / 2;
    case 5: return (noise >> i & 1) * count + i;
    case 6: return (noise >> 4 * (i / group) & 15) * group + within;
    case 7:
        return (noise >> 4 * within & 1) * count + i - within + (noise >> (4 * within + 1)) % group;
    case 8: return i < step ? count + i : i - step;
    case 9: return noise >> 4 * i & (count - 1);
    default: return (int64_t)(noise >> 3 * i & 31);
    }
}

static void check_shuffles(Trial *trial, KirType type)
{
    for (int family = 0; type.lanes > 1 && family <= 10; family++) {
        KirBuilder *builder = begin(trial, "shuffles", type);
        for (int step = 0; step < 64; step++) {
            int64_t lanes[KIR_MAX_LANES];
            uint64_t noise = random_bits(&trial->random);
            for (int i = 0; i < type.lanes; i++) {
                lanes[i] =
                    patterned_lane(family, i, type.lanes, step % 16, noise) % (2 * type.lanes);
                if (step >= 32 && random_between(&trial->random, 0, 3) == 0)
                    lanes[i] = -1;
            }
            KirValue *a = trial_input(trial, type);
            trial_output(trial, kir_shuffle(builder, a, any_operand(trial, type), lanes));
        }
        check(trial);
    }
}

Test(machine_ops, shuffles_in_every_pattern)
{
    for_each_type(check_shuffles);
}

static void check_calls(Trial *trial, KirType type)
{
    const double x = 0.625, y = 0.375;
    const double expected[] = {cos(x), fmod(x, y), pow(x, y), sin(x), tan(x)};
    _Static_assert(COUNT_OF(expected) == KIR_FUNCTION_COUNT, "one for each function, in order");
    int size = kir_scalar_size(type.scalar);
    for (int function = 0; kir_scalar_is_float(type.scalar) && function < KIR_FUNCTION_COUNT;
         function++) {
        KirBuilder *builder = begin(trial, "call", type);
        char memory[2][64];
        KirValue *operands[2];
        for (int i = 0; i < 2; i++) {
            int64_t bits = kir_float_to_bits(type.scalar, i ? y : x);
            for (int lane = 0; lane < type.lanes; lane++)
                memcpy(memory[i] + lane * size, &bits, size);
            operands[i] = kir_load(builder, type, whole_access(type), kir_buffer(builder, i), NULL);
        }
        trial_output(trial, kir_call(builder, function, operands[0], operands[1]));
        trial_compile(trial, kir_function(builder))((void *[]){memory[0], memory[1]}, 0, 0);
        for (int lane = 0; lane < type.lanes; lane++) {
            int64_t bits = 0;
            memcpy(&bits, memory[OUTPUT] + lane * size, size);
            int64_t ulps = bits - kir_float_to_bits(type.scalar, expected[function]);
            cr_assert(ulps >= -2 && ulps <= 2, "function %d on %d lanes", function, type.lanes);
        }
    }
}

Test(machine_ops, calls_each_library_function)
{
    for_each_type(check_calls);
}
