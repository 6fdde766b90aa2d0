/* Which processors share a core, a last-level cache and a NUMA node. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOST_PROCESSORS = 1024 };

typedef struct {
    uint64_t words[MOST_PROCESSORS / 64];
} ProcessorSet;

static inline bool processor_set_has(const ProcessorSet *set, int id)
{
    return set->words[id / 64] >> id % 64 & 1;
}

static inline void processor_set_add(ProcessorSet *set, int id)
{
    set->words[id / 64] |= UINT64_C(1) << id % 64;
}

/* A cache is known by its lowest processor. What the system does not say is taken to be one node
 * with one cache, and a core for each processor. */
typedef struct {
    int16_t id, node, cache;
    int16_t sibling; /* how many of its core's processors come before it */
} Processor;

/* One processor of each core comes first, with those of a node and of a cache together. */
typedef struct {
    int count, core_count;
    Processor processors[MOST_PROCESSORS];
} Topology;

#define TOPOLOGY_OWN_FOLDER "/sys/devices/system"

/* Those that the calling thread may use. It is empty if the system has too many to list. */
ProcessorSet topology_allowed(void);
void topology_read(const char *folder, const ProcessorSet *allowed, Topology *out_topology);

/* Where one of `thread_count` threads belongs: on any processor of one cache. It is empty if there
 * is only one cache, or if the threads are not one for each processor or for each core. Then the
 * system knows better where there is room. */
ProcessorSet topology_home(const Topology *topology, int thread_count, int thread);
/* Keeps the calling thread there, unless that is empty or it may not use all of it. */
void topology_move_to(const ProcessorSet *home);
