/* The Fourier steps for f64 on NEON. */
#include "cpu/arm64/native/fft.h"
#include "cpu/arm64/native/kernels.h"

typedef double Real;
#define LANES 2
#define FUSED(a, b, c) vfmaq_f64(c, a, b)

#include "cpu/routines/fft/kernels_template.h"

const FftKernels fft_f64_neon = {LANES, run_pass, run_copy};
