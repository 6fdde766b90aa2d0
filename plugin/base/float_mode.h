/* Programs run with subnormals flushed and rounding to nearest, as they do on XLA:CPU. */
#pragma once

#include <stdbool.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

typedef unsigned FloatMode;

/* Switches this thread to rounding to nearest with no traps, and returns the mode to restore. */
static inline FloatMode float_mode_switch(bool flushes)
{
#if defined(__x86_64__)
    enum { FLUSH_TO_ZERO = 0x8000, MASK_EXCEPTIONS = 0x1f80, SUBNORMALS_ARE_ZERO = 0x40 };
    FloatMode saved = _mm_getcsr();
    _mm_setcsr(MASK_EXCEPTIONS | (flushes ? FLUSH_TO_ZERO | SUBNORMALS_ARE_ZERO : 0));
    return saved;
#else
    (void)flushes;
    return 0;
#endif
}

/* The same, to the programs' mode. */
static inline FloatMode float_mode_enter(void)
{
    return float_mode_switch(true);
}

static inline void float_mode_restore(FloatMode saved)
{
#if defined(__x86_64__)
    _mm_setcsr(saved);
#else
    (void)saved;
#endif
}
