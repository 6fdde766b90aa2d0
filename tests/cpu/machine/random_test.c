/* Seeded random kernels, with nested loops and branches and more live values than registers. */
#include <stdlib.h>

#include "cpu/machine/trial.h"

enum { QUICK_SEEDS = 400, DEEPEST = 4, SCRATCH = TRIAL_BYTES - 256 };

typedef VECTOR(KirValue *) Values;

typedef struct {
    Trial *trial;
    KirBuilder *builder;
    int lanes;
    int reach;     /* how far back an operand may come from, which sets the pressure */
    int favourite; /* a kind of value that most statements use, or -1 */
    Values values[KIR_F64 + 1][2], variables; /* by scalar, and whether they have several lanes */
} Generator;

static int roll(Generator *generator, int count)
{
    return (int)random_between(&generator->trial->random, 0, count - 1);
}

static KirType any_type(Generator *generator)
{
    int kind =
        generator->favourite >= 0 && roll(generator, 4) ? generator->favourite : roll(generator, 8);
    KirType type = {KIR_I32 + kind / 2, kind % 2 ? generator->lanes : 1};
    if (!trial_fits(generator->trial, type))
        type.scalar--;
    return type;
}

static KirValue *remember(Generator *generator, KirValue *value)
{
    VECTOR_PUSH(generator->trial->arena,
                &generator->values[value->type.scalar][value->type.lanes > 1], value);
    return value;
}

static KirValue *pick(Generator *generator, KirType type)
{
    Values *values = &generator->values[type.scalar][type.lanes > 1];
    while (values->count && !kir_in_scope(generator->builder, values->at[values->count - 1]))
        values->count--;
    int back = roll(generator, generator->reach);
    if (back < values->count &&
        kir_in_scope(generator->builder, values->at[values->count - 1 - back]))
        return values->at[values->count - 1 - back];
    if (type.scalar != KIR_PRED)
        return remember(generator, trial_input(generator->trial, type));
    KirType compared = {any_type(generator).scalar, type.lanes};
    if (!trial_fits(generator->trial, compared))
        compared.scalar--;
    KirValue *a = pick(generator, compared), *b = pick(generator, compared);
    return remember(generator, kir_compare(generator->builder, roll(generator, KIR_LE + 1), a, b));
}

/* Keeps floats finite, so that nothing is unspecified. */
static KirValue *bounded(Generator *generator, KirValue *a)
{
    KirBuilder *builder = generator->builder;
    a = kir_binary(builder, KIR_MIN, a,
                   kir_float(builder, a->type.scalar, 500 + roll(generator, 40)));
    return kir_binary(builder, KIR_MAX, a, kir_float(builder, a->type.scalar, -700.25));
}

static KirValue *float_expression(Generator *generator, KirValue *a, KirValue *b)
{
    KirBuilder *builder = generator->builder;
    int choice = roll(generator, 40);
    if (choice == 0)
        return kir_call(builder, KIR_CALL_FMOD, a,
                        kir_binary(builder, KIR_MAX, b, kir_float(builder, b->type.scalar, 1.75)));
    if (choice < 20)
        a = kir_ternary(builder, KIR_FMA + choice % 3, a, b, pick(generator, a->type));
    else
        a = kir_binary(builder, KIR_ADD + choice % 3, a, b);
    return bounded(generator, a);
}

static KirValue *integer_expression(Generator *generator, KirValue *a, KirValue *b)
{
    static const KirOp ops[] = {KIR_ADD, KIR_ADD,  KIR_SUB, KIR_SUB, KIR_XOR,  KIR_XOR,     KIR_MUL,
                                KIR_MIN, KIR_UMAX, KIR_SHR, KIR_DIV, KIR_UDIV, KIR_MUL_HIGH};
    KirBuilder *builder = generator->builder;
    KirOp op = ops[roll(generator, COUNT_OF(ops))];
    if (op == KIR_SHR || op == KIR_DIV || op == KIR_UDIV)
        b = kir_binary_integer(builder, KIR_OR, kir_binary_integer(builder, KIR_AND, b, 7), 1);
    a = kir_binary(builder, op, a, b);
    return roll(generator, 3) ? a
                              : kir_binary_integer(builder, KIR_ADD, a, roll(generator, 1 << 30));
}

/* Memory that is both written and read, at addresses that are computed. */
static KirValue *scratch_address(Generator *generator)
{
    KirBuilder *builder = generator->builder;
    KirValue *index =
        kir_binary_integer(builder, KIR_AND, pick(generator, (KirType){KIR_I64, 1}), 15);
    return kir_binary(builder, KIR_ADD, trial_address(generator->trial, OUTPUT, SCRATCH),
                      kir_binary_integer(builder, KIR_MUL, index, 8));
}

static KirValue *expression(Generator *generator, KirType type)
{
    KirBuilder *builder = generator->builder;
    KirType predicate = {KIR_PRED, roll(generator, 3) ? type.lanes : 1};
    if (type.scalar == KIR_PRED)
        return kir_binary(builder, KIR_AND + roll(generator, 4), pick(generator, type),
                          pick(generator, predicate));
    bool is_float = kir_scalar_is_float(type.scalar);
    KirValue *a = pick(generator, type), *b = pick(generator, type);
    int64_t lanes[KIR_MAX_LANES];
    switch (roll(generator, 12)) {
    case 0:
    case 1: return kir_select(builder, pick(generator, predicate), a, b);
    case 2:
        b = pick(generator, any_type(generator));
        b = b->type.lanes == type.lanes ? b
                                        : kir_extract(builder, b, roll(generator, b->type.lanes));
        b = kir_splat(builder, kir_cast(builder, KIR_CONVERT, b, type.scalar), type.lanes);
        return is_float ? bounded(generator, b) : b;
    case 3:
        for (int i = 0; i < type.lanes; i++)
            lanes[i] = roll(generator, 2 * type.lanes);
        return kir_shuffle(builder, a, b, lanes);
    case 4:
        if (is_float)
            return a;
        b = kir_binary_integer(builder, KIR_AND, b, 7);
        return roll(generator, 2)
                   ? kir_load(builder, type, whole_access(type), scratch_address(generator), NULL)
                   : kir_gather(builder, type, whole_access(type), scratch_address(generator), NULL,
                                b);
    default:
        return is_float ? float_expression(generator, a, b) : integer_expression(generator, a, b);
    }
}

static KirValue *any_variable(Generator *generator)
{
    Values *variables = &generator->variables;
    KirValue *variable = variables->at[roll(generator, variables->count)];
    return kir_in_scope(generator->builder, variable) ? variable : variables->at[0];
}

static KirType any_type_or_predicate(Generator *generator)
{
    KirType type = any_type(generator);
    return roll(generator, 6) ? type : (KirType){KIR_PRED, type.lanes};
}

static void declare(Generator *generator)
{
    KirValue *initial = pick(generator, any_type_or_predicate(generator));
    VECTOR_PUSH(generator->trial->arena, &generator->variables,
                kir_variable(generator->builder, initial));
}

/* Reads many variables, and writes each with one of the values read or with something new. */
static void churn_variables(Generator *generator)
{
    enum { MOST = 64 };
    KirValue *chosen[MOST];
    int count = 1 + roll(generator, (int)min_int(generator->variables.count, MOST));
    for (int i = 0; i < count; i++) {
        chosen[i] = any_variable(generator);
        remember(generator, kir_read(generator->builder, chosen[i]));
    }
    for (int i = 0; i < count; i++)
        kir_write(generator->builder, chosen[i],
                  roll(generator, 3) ? expression(generator, chosen[i]->type)
                                     : pick(generator, chosen[i]->type));
}

static KirValue *condition(Generator *generator)
{
    return kir_any(generator->builder,
                   pick(generator, (KirType){KIR_PRED, any_type(generator).lanes}));
}

static void generate_block(Generator *generator, int depth);

static void generate_loop(Generator *generator, int depth)
{
    KirBuilder *builder = generator->builder;
    KirValue *turns = kir_variable(builder, kir_integer(builder, KIR_I32, roll(generator, 3)));
    kir_loop(builder);
    if (roll(generator, 2))
        generate_block(generator, depth + 1);
    KirValue *turn = remember(generator, kir_read(builder, turns));
    kir_break_if(builder, kir_compare(builder, KIR_LT, kir_integer(builder, KIR_I32, 1), turn));
    kir_write(builder, turns, kir_binary_integer(builder, KIR_ADD, turn, 1));
    generate_block(generator, depth + 1);
    if (roll(generator, 2)) {
        kir_break_if(builder, condition(generator));
        churn_variables(generator);
    }
}

static void open_for(Generator *generator)
{
    KirBuilder *builder = generator->builder;
    KirValue *low =
        roll(generator, 2) ? kir_range_begin(builder) : kir_integer(builder, KIR_I64, 0);
    KirValue *high =
        kir_binary_integer(builder, KIR_AND, pick(generator, (KirType){KIR_I64, 1}), 3);
    if (roll(generator, 2))
        high = roll(generator, 2) ? kir_range_end(builder) : kir_integer(builder, KIR_I64, 2);
    KirValue *counter = roll(generator, 6) ? kir_for(builder, low, high, 1 + roll(generator, 4) / 3)
                                           : kir_for(builder, high, low, -1);
    if (roll(generator, 2))
        remember(generator, counter);
    for (int count = roll(generator, 5); count > 0; count--)
        remember(generator,
                 kir_binary_integer(builder, KIR_MUL, counter, 8 * (roll(generator, 12) - 3)));
}

static void generate_control(Generator *generator, int depth)
{
    KirBuilder *builder = generator->builder;
    int choice = roll(generator, 5);
    if (choice == 0) {
        generate_loop(generator, depth);
    } else if (choice <= 2) {
        open_for(generator);
        generate_block(generator, depth + 1);
    } else {
        kir_if(builder, condition(generator));
        if (roll(generator, 8))
            generate_block(generator, depth + 1);
        kir_else(builder);
        if (choice == 3)
            generate_block(generator, depth + 1);
    }
    kir_end(builder);
}

static void output(Generator *generator, KirValue *value)
{
    if (generator->trial->output_size + 64 <= SCRATCH)
        trial_output(generator->trial, value);
}

static void generate_block(Generator *generator, int depth)
{
    for (int count = 1 + roll(generator, depth ? 14 : 40); count > 0; count--) {
        int choice = roll(generator, 20);
        KirType type = any_type_or_predicate(generator);
        if (choice < 2 + !depth && depth < DEEPEST) {
            generate_control(generator, depth);
        } else if (choice < 5) {
            churn_variables(generator);
        } else if (choice == 5) {
            declare(generator);
        } else if (choice == 6 && type.scalar != KIR_PRED) {
            KirValue *value = pick(generator, type);
            kir_store(generator->builder, whole_access(type), scratch_address(generator), value);
        } else if (choice == 7 && generator->trial->output_size < SCRATCH / 4) {
            output(generator, pick(generator, type));
        } else {
            remember(generator, expression(generator, type));
        }
    }
}

static void check_seed(Trial *trial, int seed)
{
    trial->random = (Random){seed};
    Generator generator = {trial, trial_begin(trial, "seed %d", seed)};
    generator.lanes = trial->target.vector_bytes / 4 >> roll(&generator, 3);
    generator.reach = 2 << roll(&generator, 6);
    generator.favourite = roll(&generator, 12) - 4;
    for (int count = 1 + roll(&generator, 2 << roll(&generator, 6)); count > 0; count--)
        declare(&generator);
    generate_block(&generator, 0);
    for (int i = 0; i < generator.variables.count; i++)
        if (kir_in_scope(generator.builder, generator.variables.at[i]) && roll(&generator, 8))
            output(&generator, kir_read(generator.builder, generator.variables.at[i]));
    for (int i = 0; i < generator.reach; i++)
        output(&generator, pick(&generator, any_type(&generator)));
    cr_assert_eq(trial_check(trial), trial->output_size, "seed %d left something unspecified",
                 seed);
}

/* MACHINE_TEST_SEEDS=100000 makes a long run. */
static void check_seeds(Trial *trial)
{
    const char *setting = getenv("MACHINE_TEST_SEEDS");
    long count = setting ? strtol(setting, NULL, 10) : QUICK_SEEDS;
    trial->is_tame = true;
    for (int seed = 0; seed < count; seed++)
        check_seed(trial, seed);
}

Test(machine_random, kernels_match_the_interpreter)
{
    for_each_target(check_seeds);
}
