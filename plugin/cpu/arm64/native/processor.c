/* The state of an Arm core that the layers below need to set. */
#include <stdint.h>

#include "base/float_mode.h"
#include "base/os/pause.h"

static uint64_t read_control(void)
{
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
}

/* A write may drain the pipeline, so one that changes nothing is left out. */
void float_mode_restore(FloatMode saved)
{
    if (read_control() != saved)
        __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)saved) : "memory");
}

/* One bit flushes both operands and results. With the others clear, rounding is to nearest, nothing
 * traps, and a NaN keeps its payload. */
FloatMode float_mode_switch(bool flushes)
{
    enum { FLUSH_TO_ZERO = 1 << 24 };
    FloatMode saved = (FloatMode)read_control();
    float_mode_restore(flushes ? FLUSH_TO_ZERO : 0);
    return saved;
}

/* `yield` does nothing on a core with one thread, whereas this waits for the pipeline to empty. */
void processor_pause(void)
{
    __asm__ volatile("isb" : : : "memory");
}
