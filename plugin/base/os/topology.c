#include "base/os/topology.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/integer.h"

enum { UNREAD = -1, DEEPEST_CACHE_INDEX = 4 };

ProcessorSet topology_allowed(void)
{
    ProcessorSet allowed = {0};
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0)
        return allowed;
    for (int id = 0; id < MOST_PROCESSORS; id++)
        if (CPU_ISSET(id, &mask))
            processor_set_add(&allowed, id);
    return allowed;
}

void topology_move_to(const ProcessorSet *home)
{
    ProcessorSet allowed = topology_allowed();
    cpu_set_t mask;
    CPU_ZERO(&mask);
    for (int id = 0; id < MOST_PROCESSORS; id++) {
        if (!processor_set_has(home, id))
            continue;
        if (!processor_set_has(&allowed, id))
            return;
        CPU_SET(id, &mask);
    }
    if (CPU_COUNT(&mask) > 0)
        sched_setaffinity(0, sizeof mask, &mask); /* a failure costs speed alone */
}

/* Reading */

/* Reads a list such as "0-7,16-23". Returns its lowest number, or UNREAD. */
static int read_list(const char *path, ProcessorSet *out_set)
{
    *out_set = (ProcessorSet){0};
    char text[4096];
    FILE *file = fopen(path, "re");
    if (!file)
        return UNREAD;
    const char *at = fgets(text, sizeof text, file);
    fclose(file);
    int lowest = UNREAD;
    for (char *end; at && *at >= '0' && *at <= '9'; at = end + (*end == ',')) {
        long first = strtol(at, &end, 10), last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long id = first; id <= last && id < MOST_PROCESSORS; id++) {
            processor_set_add(out_set, (int)id);
            lowest = lowest == UNREAD ? (int)id : lowest;
        }
    }
    return lowest;
}

/* Each file tells of all the processors that it lists, so their own are not read. */
static void read_core(const char *folder, Topology *topology, int first)
{
    char path[PATH_MAX];
    ProcessorSet core;
    snprintf(path, sizeof path, "%s/cpu/cpu%d/topology/thread_siblings_list", folder,
             topology->processors[first].id);
    read_list(path, &core);
    topology->core_count++;
    for (int i = first, sibling = 0; i < topology->count; i++)
        if (i == first || processor_set_has(&core, topology->processors[i].id))
            topology->processors[i].sibling = (int16_t)sibling++;
}

static void read_cache(const char *folder, Topology *topology, int first)
{
    char path[PATH_MAX];
    ProcessorSet users;
    int cache = UNREAD;
    for (int index = DEEPEST_CACHE_INDEX; index >= 0 && cache == UNREAD; index--) {
        snprintf(path, sizeof path, "%s/cpu/cpu%d/cache/index%d/shared_cpu_list", folder,
                 topology->processors[first].id, index);
        cache = read_list(path, &users);
    }
    for (int i = first; i < topology->count; i++)
        if (i == first || processor_set_has(&users, topology->processors[i].id))
            topology->processors[i].cache = (int16_t)max_int(cache, 0);
}

static void read_nodes(const char *folder, Topology *topology)
{
    char path[PATH_MAX];
    ProcessorSet nodes, members;
    snprintf(path, sizeof path, "%s/node/has_cpu", folder);
    read_list(path, &nodes);
    for (int node = 0; node < MOST_PROCESSORS; node++) {
        if (!processor_set_has(&nodes, node))
            continue;
        snprintf(path, sizeof path, "%s/node/node%d/cpulist", folder, node);
        read_list(path, &members);
        for (int i = 0; i < topology->count; i++)
            if (processor_set_has(&members, topology->processors[i].id))
                topology->processors[i].node = (int16_t)node;
    }
}

static int compare_processors(const void *first, const void *second)
{
    const Processor *a = first, *b = second;
    if (a->sibling != b->sibling)
        return a->sibling - b->sibling;
    if (a->node != b->node)
        return a->node - b->node;
    return a->cache != b->cache ? a->cache - b->cache : a->id - b->id;
}

void topology_read(const char *folder, const ProcessorSet *allowed, Topology *out_topology)
{
    Topology *topology = out_topology;
    topology->count = topology->core_count = 0;
    for (int id = 0; id < MOST_PROCESSORS; id++)
        if (processor_set_has(allowed, id))
            topology->processors[topology->count++] =
                (Processor){.id = (int16_t)id, .cache = UNREAD, .sibling = UNREAD};
    for (int i = 0; i < topology->count; i++) {
        if (topology->processors[i].sibling == UNREAD)
            read_core(folder, topology, i);
        if (topology->processors[i].cache == UNREAD)
            read_cache(folder, topology, i);
    }
    read_nodes(folder, topology);
    qsort(topology->processors, (size_t)topology->count, sizeof(Processor), compare_processors);
}

/* Placing */

ProcessorSet topology_home(const Topology *topology, int thread_count, int thread)
{
    ProcessorSet home = {0};
    if (thread_count != topology->count && thread_count != topology->core_count)
        return home;
    Processor own = topology->processors[thread];
    int count = 0, cores = 0;
    for (int i = 0; i < topology->count; i++) {
        Processor other = topology->processors[i];
        if (other.node == own.node && other.cache == own.cache) {
            processor_set_add(&home, other.id);
            count++;
            cores += other.sibling == 0;
        }
    }
    /* A thread that had only one core could not step aside for the host's. */
    return count < topology->count && cores > 1 ? home : (ProcessorSet){0};
}
