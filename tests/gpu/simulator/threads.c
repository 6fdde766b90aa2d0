/* Runs a grid. Each thread of a block is a fiber, and the order is unkind. Blocks and warps go in a
 * scrambled order, and a warp runs as far ahead of the others as its barriers let it. Within a
 * warp, every thread stops before each write, so that two that read and then write one place
 * collide. */
#include <sys/mman.h>
#include <ucontext.h>

#include "gpu/simulator/arithmetic.h"
#include "gpu/simulator/simulator.h"

enum {
    WARP = 32,
    MOST_THREADS = 1024,
    STACK_SIZE = 512 << 10,
    STATIC_SHARED_SIZE = 48 << 10,
    SHARED_SIZE = 228 << 10,
    MOST_SHARED_ARRAYS = 4096,
    SHARED_GAP = 64, /* between arrays, where no access may fall */
    STRIDE = 7919,   /* a prime, by which the order is scrambled */
};

typedef enum { READY, AT_EXCHANGE, AT_BARRIER, DONE } State;

typedef struct {
    void *start[5], *resume[5]; /* for __builtin_longjmp() */
    bool exists, has_started;
    State state;
    Triple index;
    unsigned long long offered, received;
    unsigned distance;
} Fiber;

typedef struct {
    int line;
    unsigned start, size;
} SharedArray;

Machine the_machine;

static Fiber fibers[MOST_THREADS], *running;
static void *scheduler[5];
static const Grid *grid;
static CUcontext grid_context;
static CUresult fault;

static _Alignas(16) char shared[2 * STATIC_SHARED_SIZE + MOST_SHARED_ARRAYS * SHARED_GAP];
static _Alignas(16) char dynamic_shared[SHARED_SIZE];
static SharedArray shared_arrays[MOST_SHARED_ARRAYS];
static unsigned shared_count, shared_size;

/* Fibers */

/* A caller must not count on any register that such a function seems to leave alone. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

OPAQUE __attribute__((noreturn)) static void jump(void **target)
{
    __builtin_longjmp(target, 1);
}

OPAQUE static void switch_to(void **from, void **to)
{
    if (!__builtin_setjmp(from))
        jump(to);
}

static void stop(State state)
{
    running->state = state;
    switch_to(running->resume, scheduler);
}

/* Each thread that the fiber is ever given begins at the mark in here. */
static void fiber_main(void)
{
    if (__builtin_setjmp(running->start)) {
        grid->entry(grid->arguments);
        running->state = DONE;
    }
    jump(scheduler);
}

OPAQUE static void create_fiber(void)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_size = STACK_SIZE};
    context.uc_stack.ss_sp = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (context.uc_stack.ss_sp == MAP_FAILED)
        abort();
    makecontext(&context, fiber_main, 0);
    if (!__builtin_setjmp(scheduler))
        setcontext(&context);
    running->exists = true;
}

static void resume(Fiber *fiber)
{
    running = fiber;
    the_machine.thread = fiber->index;
    if (!fiber->exists)
        create_fiber();
    bool has_started = fiber->has_started;
    fiber->has_started = true;
    switch_to(scheduler, has_started ? fiber->resume : fiber->start);
}

/* What a thread may ask for */

static void note_fault(CUresult result, const char *what)
{
    fault = violation(result, "kernel %s, block %u, thread %u: %s", grid->name, the_machine.block.x,
                      the_machine.thread.x, what);
}

__attribute__((noreturn)) static void fail(CUresult result, const char *what)
{
    note_fault(result, what);
    jump(scheduler);
}

static bool is_within_shared(const void *address, unsigned size)
{
    uintptr_t offset = (uintptr_t)address - (uintptr_t)shared;
    for (const SharedArray *array = shared_arrays; array < shared_arrays + shared_count; array++)
        if (offset >= array->start && offset + size <= (uintptr_t)array->start + array->size)
            return offset < sizeof shared;
    return false;
}

static void *check_read(const void *address, unsigned size)
{
    if ((uintptr_t)address % size != 0)
        fail(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access");
    if (memory_is_translated(address) ? !memory_allows(grid_context, address, size)
                                      : !is_within_shared(address, size))
        fail(CUDA_ERROR_ILLEGAL_ADDRESS, "an access out of bounds");
    return (void *)address;
}

static void *check_write(const void *address, unsigned size)
{
    stop(READY);
    return check_read(address, size);
}

static char *find_shared(int line, unsigned size)
{
    SharedArray *array = shared_arrays;
    while (array < shared_arrays + shared_count && array->line != line)
        array++;
    if (array == shared_arrays + shared_count) {
        unsigned room = (size + 15) / 16 * 16;
        if (shared_count == MOST_SHARED_ARRAYS || shared_size + room > STATIC_SHARED_SIZE)
            fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "too much shared memory");
        *array = (SharedArray){line, shared_size + ++shared_count * SHARED_GAP, size};
        shared_size += room;
        memset(shared + array->start, 0xcb, size);
    }
    return shared + array->start;
}

static void wait_at_barrier(void)
{
    stop(AT_BARRIER);
}

static unsigned long long exchange(unsigned mask, unsigned long long bits, unsigned distance)
{
    if (mask != ~0U || distance >= WARP)
        fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a shuffle that is not within one whole warp");
    running->offered = bits;
    running->distance = distance;
    stop(AT_EXCHANGE);
    return running->received;
}

/* Scheduling */

static unsigned count_in(const Fiber *first, unsigned count, State state)
{
    unsigned found = 0;
    for (unsigned i = 0; i < count; i++)
        found += first[i].state == state;
    return found;
}

/* Until all its threads have ended or reached a barrier. */
static void run_warp(Fiber *warp, unsigned count)
{
    while (!fault) {
        unsigned flip = pick_below(WARP);
        for (unsigned i = 0; i < WARP && !fault; i++)
            if ((i ^ flip) < count && warp[i ^ flip].state == READY)
                resume(&warp[i ^ flip]);
        if (fault || count_in(warp, count, READY) > 0)
            continue;
        unsigned exchanging = count_in(warp, count, AT_EXCHANGE);
        if (exchanging == 0)
            return;
        if (exchanging < WARP)
            note_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "not all of a warp reached a shuffle");
        for (unsigned i = 0; i < WARP && !fault; i++) {
            warp[i].received = warp[i ^ warp[i].distance].offered;
            warp[i].state = READY;
        }
    }
}

static Triple triple_at(uint64_t number, const unsigned *sizes)
{
    return (Triple){number % sizes[0], number / sizes[0] % sizes[1], number / sizes[0] / sizes[1]};
}

static uint64_t scrambled(uint64_t number, uint64_t count, unsigned start)
{
    return ((count - number) * (count % STRIDE ? STRIDE : 1) + start) % count;
}

static void run_block(unsigned count)
{
    unsigned warps = (count + WARP - 1) / WARP;
    shared_count = shared_size = 0;
    memset(dynamic_shared, 0xcb, grid->shared_size);
    for (unsigned i = 0; i < count; i++)
        fibers[i].has_started = false;
    for (unsigned waiting = count; waiting > 0 && !fault;) {
        for (unsigned i = 0; i < count; i++)
            fibers[i].state = READY;
        for (unsigned i = 0, start = pick_below(warps); i < warps; i++) {
            unsigned first = (unsigned)scrambled(i, warps, start) * WARP;
            run_warp(fibers + first, count - first < WARP ? count - first : WARP);
        }
        waiting = count_in(fibers, count, AT_BARRIER);
        if (!fault && waiting > 0 && waiting < count)
            note_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "not all of a block reached a barrier");
    }
}

CUresult grid_run(CUcontext context, const Grid *launched)
{
    const unsigned *block = launched->block, *blocks = launched->grid;
    grid = launched;
    grid_context = context;
    fault = CUDA_SUCCESS;
    the_machine = (Machine){.block_size = {block[0], block[1], block[2]},
                            {blocks[0], blocks[1], blocks[2]},
                            dynamic_shared,
                            check_read,
                            check_write,
                            find_shared,
                            wait_at_barrier,
                            exchange};
    arithmetic_install(&the_machine);
    unsigned threads = block[0] * block[1] * block[2];
    for (unsigned i = 0; i < threads; i++)
        fibers[i].index = triple_at(i, block);

    FloatMode saved = float_mode_switch(grid->flushes);
    uint64_t count = (uint64_t)blocks[0] * blocks[1] * blocks[2];
    for (uint64_t i = 0, start = pick_below(STRIDE); i < count && !fault; i++) {
        the_machine.block = triple_at(scrambled(i, count, (unsigned)start), blocks);
        run_block(threads);
    }
    float_mode_restore(saved);
    return fault;
}
