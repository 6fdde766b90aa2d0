#include "emit/element/element_check.h"

#include <math.h>

#include "base/float_mode.h"
#include "base/integer.h"
#include "cpu/codegen.h"
#include "emit/element/element.h"
#include "eval/eval.h"
#include "support/program.h"

enum { RESULT = 3, MOST_RUNS = 2 * ISA_COUNT };

/* pow(NaN, 0) and hypot(NaN, inf) are numbers, which C promises only of a quiet NaN. */
static void make_nans_quiet(Literal literal)
{
    int64_t count = shape_element_count(literal.shape) * (1 + type_is_complex(literal.shape.type));
    literal.shape.type = type_real_part(literal.shape.type);
    for (int64_t i = 0; i < count && type_is_float(literal.shape.type); i++)
        if (isnan(literal_get_float(literal, i)))
            literal_set_float(literal, i, NAN);
}

bool element_case_parse(const char *text, Random *random, Values values, ElementCase *out_case)
{
    HloModule *module;
    Status status = try_parse_module(text, &module);
    if (status_failed(status)) {
        status_free(status);
        return false;
    }
    const HloInstruction *root = module->entry->root;
    *out_case = (ElementCase){test_arena(), root};
    for (int i = 0; i < root->operand_count; i++) {
        out_case->operands[i] =
            random_literal(test_arena(), random, root->operands[i]->shape, values);
        if (root->op == HLO_POWER || root->op == HLO_ABS)
            make_nans_quiet(out_case->operands[i]);
    }
    return true;
}

void element_case_fix(ElementCase *test, int operand)
{
    Literal literal = test->operands[operand];
    int64_t size = type_size(literal.shape.type);
    for (int64_t i = 1; i < shape_element_count(literal.shape); i++)
        memcpy((char *)literal.data + i * size, literal.data, size);
    test->constants |= 1U << operand;
}

static ElementPlace place_of(KirBuilder *builder, int buffer, ElementType type, KirValue *position,
                             int lanes, int count)
{
    KirValue *offset = kir_binary_integer(builder, KIR_MUL, position, type_size(type));
    return (ElementPlace){kir_binary(builder, KIR_ADD, kir_buffer(builder, buffer), offset), lanes,
                          count, 1};
}

static void emit(KirBuilder *builder, const ElementCase *test, KirValue *position, int lanes,
                 int count)
{
    Element operands[3];
    for (int i = 0; i < test->instruction->operand_count; i++) {
        ElementType type = test->operands[i].shape.type;
        operands[i] =
            test->constants >> i & 1
                ? element_constant(builder, type, test->operands[i].data)
                : element_load(builder, type, place_of(builder, i, type, position, lanes, count));
    }
    Element result = element_apply(builder, test->instruction, operands);
    cr_assert_eq(result.type, test->instruction->shape.type);
    element_store(builder, result, place_of(builder, RESULT, result.type, position, lanes, count));
}

static bool calls_library(const KirBlock *block)
{
    for (int i = 0; block && i < block->values.count; i++) {
        const KirValue *value = block->values.at[i];
        if (value->op == KIR_CALL || calls_library(value->bodies[0]))
            return true;
    }
    return false;
}

static KirFunction *build(KirBuilder *builder, const ElementCase *test, int lanes)
{
    int64_t count = shape_element_count(test->instruction->shape);
    KirValue *end = kir_integer(builder, KIR_I64, count - count % lanes);
    emit(builder, test, kir_for(builder, kir_integer(builder, KIR_I64, 0), end, lanes), lanes,
         lanes);
    kir_end(builder);
    if (count % lanes)
        emit(builder, test, end, lanes, (int)(count % lanes));
    return kir_function(builder);
}

static void expect(const ElementCase *test, int run, Status status)
{
    const HloInstruction *instruction = test->instruction;
    if (status_failed(status))
        cr_expect_fail("%s of %s to %s, run %d, constants %u: %s", hlo_op_name(instruction->op),
                       type_name(test->operands[0].shape.type), type_name(instruction->shape.type),
                       run, test->constants, status_message(status));
    status_free(status);
}

static Literal run_once(const ElementCase *test, const CpuTarget *target, int lanes,
                        bool *out_calls)
{
    Arena *arena = arena_create_child(test->arena);
    CodeModule *module = code_module_create(arena, target, NULL, false);
    KirFunction *function = build(code_module_builder(module, arena, "test"), test, lanes);
    *out_calls = calls_library(function->body);
    const Kernel *kernel;
    int64_t size;
    ASSERT_OK(code_module_add(module, function, &kernel));
    ASSERT_OK(code_module_finish(module, &size));
    Literal result = literal_create(test->arena, test->instruction->shape);
    const Literal *in = test->operands;
    FloatMode mode = float_mode_enter();
    kernel->code((void *[]){in[0].data, in[1].data, in[2].data, result.data}, 0, 1);
    float_mode_restore(mode);
    arena_destroy(arena);
    return result;
}

static int run_all(const ElementCase *test, Literal out_results[MOST_RUNS])
{
    int count = 0;
    for (Isa isa = ISA_NATIVE + 1; isa < ISA_COUNT; isa++) {
        CpuTarget target;
        Status detected = cpu_target_detect(isa, 1, &target);
        for (int wide = 0; wide < 2 && !status_failed(detected); wide++, count++) {
            int lanes = wide ? target.vector_bytes / element_width(test->instruction) : 1;
            bool calls;
            out_results[count] = run_once(test, &target, lanes, &calls);
            if (!calls)
                expect(
                    test, count,
                    compare_literals(out_results[0], out_results[count], (Tolerance){MATCH_SIGNS}));
        }
        status_free(detected);
    }
    if (count == 0)
        cr_skip_test("this processor runs no generated code");
    return count;
}

Literal element_case_run(const ElementCase *test)
{
    Literal results[MOST_RUNS];
    return results[run_all(test, results) - 1];
}

void element_case_check(const ElementCase *test, Tolerance tolerance)
{
    const Literal *in = test->operands;
    Literal expected = literal_create(test->arena, test->instruction->shape), results[MOST_RUNS];
    ASSERT_OK(eval_instruction(test->instruction, NULL,
                               (void *[]){in[0].data, in[1].data, in[2].data}, &expected.data));
    for (int i = 0, count = run_all(test, results); i < count; i++) {
        Status status = compare_literals(expected, results[i], tolerance);
        expect(test, i, status);
        if (status_failed(status))
            break;
    }
}
