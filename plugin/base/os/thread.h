/* Starts the plugin's own threads. */
#pragma once

#include <pthread.h>

/* As pthread_create(). The host's signals go to the host's threads, so only faults and profiling
 * reach this one. */
int thread_start(pthread_t *out_thread, void *(*body)(void *context), void *context);
