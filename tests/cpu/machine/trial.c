#include "cpu/machine/trial.h"

#include <math.h>
#include <stdio.h>

#include "base/float_mode.h"
#include "kir/fold.h"
#include "support/guarded.h"
#include "support/ir_interpreter.h"

enum { PART_BYTES = TRIAL_BYTES / 4 };

static Guarded *pages[2];
static uint8_t inputs[2][TRIAL_BYTES]; /* wild and tame */

static int64_t random_number(Random *random, KirScalar scalar, bool is_tame)
{
    static const int64_t integers[] = {0,         1,         -1,         2,         31,       63,
                                       INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN};
    static const double floats[] = {0,     -0.0, 1,     -1,       0.5,       -2.5, 1.5,
                                    65520, 3e9,  -1e19, INFINITY, -INFINITY, NAN};
    enum { TAME_FLOATS = 7 };
    int64_t choice = random_between(random, 0, 3);
    if (!kir_scalar_is_float(scalar))
        return choice == 0   ? integers[random_between(random, 0, COUNT_OF(integers) - 1)]
               : choice == 1 ? random_between(random, -5, 40)
                             : (int64_t)random_bits(random) >> random_between(random, 0, 50);
    int last = (is_tame ? TAME_FLOATS : COUNT_OF(floats)) - 1;
    int exponent = (int)random_between(random, -3, is_tame ? 8 : 36);
    return kir_float_to_bits(scalar, choice == 0 ? floats[random_between(random, 0, last)]
                                                 : ldexp(random_unit(random) - 0.5, exponent));
}

static void prepare_memory(void)
{
    Random random = {1};
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(guarded_allocate(test_arena(), TRIAL_BYTES, 64, GUARD_END, &pages[i]));
        for (int offset = 0; offset < TRIAL_BYTES;) {
            KirScalar scalar = KIR_I32 + offset / PART_BYTES;
            int64_t bits = random_number(&random, scalar, i);
            memcpy(inputs[i] + offset, &bits, kir_scalar_size(scalar));
            offset += kir_scalar_size(scalar);
        }
    }
}

static bool start(Trial *trial, Isa isa)
{
    if (!pages[0])
        prepare_memory();
    *trial = (Trial){.random = {isa}};
    Status status = cpu_target_detect(isa, 1, &trial->target);
    bool available = !status_failed(status);
    status_free(status);
    if (!available && isa == ISA_NATIVE)
        cr_skip_test("this processor cannot run generated code");
    available &= isa != ISA_NATIVE; /* which is one of the others */
    return available;
}

void for_each_target(void (*test)(Trial *trial))
{
    Trial trial;
    for (Isa isa = ISA_NATIVE; isa < ISA_COUNT; isa++)
        if (start(&trial, isa))
            test(&trial);
}

void for_each_type(void (*test)(Trial *trial, KirType type))
{
    Trial trial;
    for (Isa isa = ISA_NATIVE; isa < ISA_COUNT; isa++) {
        if (!start(&trial, isa))
            continue;
        for (KirScalar scalar = KIR_I32; scalar <= KIR_F64; scalar++)
            for (KirType type = {scalar, 1}; trial_fits(&trial, type); type.lanes *= 2)
                test(&trial, type);
    }
}

KirBuilder *trial_begin(Trial *trial, const char *format, ...)
{
    char name[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);

    arena_destroy(trial->arena);
    trial->arena = arena_create_child(test_arena());
    trial->output_size = 0;
    trial->module = code_module_create(trial->arena, &trial->target, NULL, false);
    trial->builder = code_module_builder(trial->module, trial->arena, name);
    return trial->builder;
}

KernelCode *trial_compile(Trial *trial, KirFunction *function)
{
    const Kernel *kernel;
    int64_t size;
    Status status = code_module_add(trial->module, function, &kernel);
    if (!status_failed(status))
        status = code_module_finish(trial->module, &size);
    if (status_failed(status))
        cr_assert_fail("%s", status_message(status));
    return kernel->code;
}

const char *trial_listing(Trial *trial, KirFunction *function)
{
    Text listing = {trial->arena};
    trial->module = code_module_create(trial->arena, &trial->target, &listing, false);
    trial_compile(trial, function);
    return text_string(&listing);
}

int trial_check(Trial *trial)
{
    KirFunction *function = kir_function(trial->builder);
    uint8_t expected[TRIAL_BYTES], unspecified[2][TRIAL_BYTES] = {0};
    memset(expected, 0xa5, TRIAL_BYTES);
    memcpy(pages[INPUT]->data, inputs[trial->is_tame], TRIAL_BYTES);
    memcpy(pages[OUTPUT]->data, expected, TRIAL_BYTES);

    IrBuffer buffers[] = {{inputs[trial->is_tame], unspecified[INPUT], TRIAL_BYTES},
                          {expected, unspecified[OUTPUT], TRIAL_BYTES}};
    Status status = ir_interpret(trial->arena, function, buffers, 2, TRIAL_BEGIN, TRIAL_END);
    if (status_failed(status))
        cr_assert_fail("%s: %s", function->name, status_message(status));

    KernelCode *code = trial_compile(trial, function);
    FloatMode mode = float_mode_enter();
    code((void *[]){pages[INPUT]->data, pages[OUTPUT]->data}, TRIAL_BEGIN, TRIAL_END);
    float_mode_restore(mode);

    const uint8_t *actual = (const uint8_t *)pages[OUTPUT]->data;
    int specified = 0;
    for (int i = 0; i < TRIAL_BYTES; i++) {
        if ((actual[i] ^ expected[i]) & ~unspecified[OUTPUT][i])
            cr_assert_fail("%s, %d-byte vectors: byte %d is %#x, not %#x\n%.6000s", function->name,
                           trial->target.vector_bytes, i, actual[i], expected[i],
                           trial_listing(trial, function));
        specified += i < trial->output_size && unspecified[OUTPUT][i] != 0xff;
    }
    return specified;
}

KirValue *trial_address(Trial *trial, int buffer, int64_t offset)
{
    return kir_binary_integer(trial->builder, KIR_ADD, kir_buffer(trial->builder, buffer), offset);
}

KirValue *trial_input(Trial *trial, KirType type)
{
    int size = kir_scalar_size(type.scalar);
    int64_t element = random_between(&trial->random, 0, PART_BYTES / size - type.lanes);
    KirValue *address =
        trial_address(trial, INPUT, (type.scalar - KIR_I32) * PART_BYTES + element * size);
    return kir_load(trial->builder, type, whole_access(type), address, NULL);
}

void trial_output(Trial *trial, KirValue *value)
{
    KirBuilder *builder = trial->builder;
    if (value->type.scalar == KIR_PRED)
        value = kir_select(builder, value, kir_integer(builder, KIR_I32, 7),
                           kir_integer(builder, KIR_I32, 2));
    kir_store(builder, whole_access(value->type), trial_address(trial, OUTPUT, trial->output_size),
              value);
    trial->output_size += value->type.lanes * kir_scalar_size(value->type.scalar);
}
