/* An all-reduce's own kernels must do what the evaluator does with the same reducer. */
#include "base/float_mode.h"
#include "hlo/rules/infer.h"
#include "runtime/collectives/combiner.h"
#include "support/compare.h"
#include "support/program.h"

enum { LENGTH = 203 };

static Literal fold(Combiner combiner, const Literal operands[2])
{
    Literal result = literal_create(test_arena(), operands[0].shape);
    FloatMode saved = float_mode_enter();
    ASSERT_OK(combiner_fold(&combiner, NULL, 2, (char *[]){operands[0].data, operands[1].data}, 1,
                            (char *[]){result.data}, shape_byte_size(result.shape)));
    float_mode_restore(saved);
    return result;
}

/* Returns whether there is a kernel. */
static bool check_kernel(HloOp op, ElementType type, Random *random)
{
    const char *name = type_name(type);
    const char *text =
        text_format(test_arena(), "a = %s[] parameter(0) b = %s[] parameter(1) c = %s(a, b)", name,
                    name, hlo_op_name(op));
    Combiner kernel = combiner_for(parse_module(text)->entry), evaluator = kernel;
    if (!kernel.apply)
        return false;
    evaluator.apply = NULL;

    /* A pred may be any byte. */
    Shape shape = {type == TYPE_PRED ? TYPE_U8 : type, 1, .dims = (int64_t[]){LENGTH}};
    Literal operands[2];
    for (int i = 0; i < 2; i++) {
        operands[i] = random_literal(test_arena(), random, shape, VALUES_EDGES);
        operands[i].shape.type = type;
    }
    ASSERT_OK(status_annotate(compare_literals(fold(evaluator, operands), fold(kernel, operands),
                                               (Tolerance){MATCH_SIGNS}),
                              "%s", text));
    return true;
}

Test(combiner, agrees_with_the_evaluator)
{
    Random random = {1};
    int checked = 0;
    for (HloOp op = 0; op < HLO_OP_COUNT; op++)
        for (ElementType type = 0; type < TYPE_COUNT; type++)
            if (hlo_op_is(op, COMMUTATIVE) && hlo_op_accepts(op, type))
                checked += check_kernel(op, type, &random);
    cr_assert_gt(checked, 70);
}
