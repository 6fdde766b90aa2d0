/* The state of an x86 core that the layers below need to set. */
#include <xmmintrin.h>

#include "base/float_mode.h"
#include "base/os/pause.h"

FloatMode float_mode_switch(bool flushes)
{
    enum { FLUSH_TO_ZERO = 0x8000, MASK_EXCEPTIONS = 0x1f80, SUBNORMALS_ARE_ZERO = 0x40 };
    FloatMode saved = _mm_getcsr();
    _mm_setcsr(MASK_EXCEPTIONS | (flushes ? FLUSH_TO_ZERO | SUBNORMALS_ARE_ZERO : 0));
    return saved;
}

void float_mode_restore(FloatMode saved)
{
    _mm_setcsr(saved);
}

void processor_pause(void)
{
    _mm_pause();
}
