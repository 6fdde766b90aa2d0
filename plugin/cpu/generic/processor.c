/* Standard C can choose the rounding, but can neither flush subnormals nor pause. */
#include <fenv.h>

#include "base/float_mode.h"
#include "base/os/pause.h"

FloatMode float_mode_switch(bool flushes)
{
    (void)flushes;
    FloatMode saved = (FloatMode)fegetround();
    fesetround(FE_TONEAREST);
    return saved;
}

void float_mode_restore(FloatMode saved)
{
    fesetround((int)saved);
}

void processor_pause(void)
{
}
