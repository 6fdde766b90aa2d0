/* The Fourier steps for f32 on AVX2. */
#include "cpu/x86/intrinsics/fft_avx2.h"
#include "cpu/x86/intrinsics/kernels.h"

typedef float Real;
#define LANES 8
#define FUSED _mm256_fmadd_ps

#include "cpu/routines/fft/kernels_template.h"

const FftKernels fft_f32_avx2 = {LANES, run_pass, run_copy};
