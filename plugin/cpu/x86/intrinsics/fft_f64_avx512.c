/* The Fourier steps for f64 on AVX-512. */
#include "cpu/x86/intrinsics/fft_avx512.h"
#include "cpu/x86/intrinsics/kernels.h"

typedef double Real;
#define LANES 8
#define FUSED _mm512_fmadd_pd

#include "cpu/routines/fft/kernels_template.h"

const FftKernels fft_f64_avx512 = {LANES, run_pass, run_copy};
