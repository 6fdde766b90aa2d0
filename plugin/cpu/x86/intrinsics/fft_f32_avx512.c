/* The Fourier steps for f32 on AVX-512. */
#include "cpu/x86/intrinsics/fft_avx512.h"
#include "cpu/x86/intrinsics/kernels.h"

typedef float Real;
#define LANES 16
#define FUSED _mm512_fmadd_ps

#include "cpu/routines/fft/kernels_template.h"

const FftKernels fft_f32_avx512 = {LANES, run_pass, run_copy};
