#include "passes/expect.h"

#define X_AND_W(taps) "x = f32[1,5,2] parameter(0) w = f32[" #taps ",2,4] parameter(1) "
#define LABELS "dim_labels=b0f_0io->b0f"

Test(plain_windows, makes_padding_an_op)
{
    expect_rewrite(pass_plain_windows,
                   X_AND_W(3) "c = f32[1,6,4] convolution(x, w), window={size=3 pad=1_2}, " LABELS,
                   X_AND_W(3) "z = f32[] constant(0) p = pad(x, z), padding=0_0x1_2x0_0 "
                              "c = f32[1,6,4] convolution(p, w), window={size=3}, " LABELS);
}

Test(plain_windows, leaves_to_the_window_what_it_skips)
{
    expect_rewrite(
        pass_plain_windows,
        X_AND_W(3) "c = f32[1,4,4] convolution(x, w), window={size=3 pad=-1_2}, " LABELS,
        X_AND_W(3) "z = f32[] constant(0) p = pad(x, z), padding=0_0x0_2x0_0 "
                   "c = f32[1,4,4] convolution(p, w), window={size=3 pad=-1_0}, " LABELS);
}

Test(plain_windows, fills_the_holes_under_a_window_that_strides)
{
    expect_rewrite(
        pass_plain_windows,
        X_AND_W(
            3) "c = f32[1,3,4] convolution(x, w), window={size=3 stride=3 lhs_dilate=2}, " LABELS,
        X_AND_W(3) "z = f32[] constant(0) p = pad(x, z), padding=0_0_0x0_0_1x0_0_0 "
                   "c = f32[1,3,4] convolution(p, w), window={size=3 stride=3}, " LABELS);
}

Test(plain_windows, makes_the_phases_of_a_dilated_input_more_features)
{
    expect_rewrite(
        pass_plain_windows,
        X_AND_W(
            2) "c = f32[1,10,4] convolution(x, w), window={size=2 pad=1_1 lhs_dilate=2}, " LABELS,
        X_AND_W(2) "g = f32[2,2,1,4] reshape(w) s = f32[1,2,2,1,4] reshape(g) "
                   "r = reverse(s), dimensions={1} t = transpose(r), dimensions={0,2,3,1,4} "
                   "k = f32[1,2,8] reshape(t) "
                   "c = f32[1,5,8] convolution(x, k), window={size=1}, " LABELS
                   " p = f32[1,5,1,2,4] reshape(c) u = transpose(p), dimensions={0,1,3,2,4} "
                   "v = f32[1,10,4] reshape(u)");
}
