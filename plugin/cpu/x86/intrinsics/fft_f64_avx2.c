/* The Fourier steps for f64 on AVX2. */
#include "cpu/x86/intrinsics/fft_avx2.h"
#include "cpu/x86/intrinsics/kernels.h"

typedef double Real;
#define LANES 4
#define FUSED _mm256_fmadd_pd

#include "cpu/routines/fft/kernels_template.h"

const FftKernels fft_f64_avx2 = {LANES, run_pass, run_copy};
