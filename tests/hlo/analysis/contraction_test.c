#include "hlo/analysis/contraction.h"
#include "support/program.h"

/* Each axis as its kind, its size, and its stride in the lhs, the rhs and the result. */
static const char *describe(const char *program)
{
    static const char *const kinds[] = {"batch", "row", "column", "depth"};
    const HloInstruction *root = parse_module(program)->entry->root;
    Contraction contraction;
    contraction_describe(root, &contraction);
    Text text = {test_arena()};
    for (int i = 0; i < contraction.count; i++) {
        const ContractionAxis *axis = &contraction.axes[i];
        text_print(&text, "%s%s %d:", axis->window ? "window " : "", kinds[axis->kind],
                   (int)axis->size);
        for (ArrayRole array = 0; array < ARRAY_COUNT; array++) {
            int64_t strides[MAX_RANK];
            shape_strides((array == ARRAY_RESULT ? root : root->operands[array])->shape, strides);
            text_print(&text, " %d", (int)contraction_stride(axis, array, strides));
        }
        text_print(&text, "; ");
    }
    return text_string(&text);
}

Test(contraction, lists_a_dots_result_and_then_its_depth)
{
    cr_assert_str_eq(describe("a = f32[5,2,3] parameter(0)\n"
                              "b = f32[7,5,2] parameter(1)\n"
                              "ROOT c = f32[2,3,7] dot(a, b), lhs_batch_dims={1}, "
                              "rhs_batch_dims={2}, lhs_contracting_dims={0}, "
                              "rhs_contracting_dims={1}"),
                     "batch 2: 3 1 21; row 3: 1 0 7; column 7: 0 10 1; depth 5: 6 2 0; ");
}

Test(contraction, splits_groups_from_features)
{
    cr_assert_str_eq(describe("a = f32[5,9,6] parameter(0)\n"
                              "b = f32[3,3,8] parameter(1)\n"
                              "ROOT c = f32[5,7,8] convolution(a, b), window={size=3}, "
                              "dim_labels=b0f_0io->b0f, feature_group_count=2"),
                     "batch 2: 3 4 4; row 5: 54 0 56; column 4: 0 1 1; depth 3: 1 8 0; "
                     "window row 7: 6 0 8; window depth 3: 6 24 0; ");
}

Test(contraction, splits_groups_from_images)
{
    cr_assert_str_eq(describe("a = f32[10,9,3] parameter(0)\n"
                              "b = f32[3,3,8] parameter(1)\n"
                              "ROOT c = f32[5,7,8] convolution(a, b), window={size=3}, "
                              "dim_labels=b0f_0io->b0f, batch_group_count=2"),
                     "batch 2: 135 4 4; row 5: 27 0 56; column 4: 0 1 1; depth 3: 1 8 0; "
                     "window row 7: 3 0 8; window depth 3: 3 24 0; ");
}
