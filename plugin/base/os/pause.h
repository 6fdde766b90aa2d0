#pragma once

/* Rests the core for a moment, in a loop that waits for another thread. The folder of cpu/ that is
 * built for this architecture implements it. */
void processor_pause(void);
