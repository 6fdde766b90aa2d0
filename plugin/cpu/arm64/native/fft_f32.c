/* The Fourier steps for f32 on NEON. */
#include "cpu/arm64/native/fft.h"
#include "cpu/arm64/native/kernels.h"

typedef float Real;
#define LANES 4
#define FUSED(a, b, c) vfmaq_f32(c, a, b)

#include "cpu/routines/fft/kernels_template.h"

const FftKernels fft_f32_neon = {LANES, run_pass, run_copy};
