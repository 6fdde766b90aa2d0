/* A task here runs until its gate opens, so a wrong order shows as a wait that never ends. */
#include "runtime/device/dispatcher.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "runtime/device/interrupt.h"
#include "support/check.h"

static Dispatcher *dispatcher;
static Event *gate;

static void set_up(void)
{
    ASSERT_OK(dispatcher_create(&dispatcher));
    ASSERT_OK(event_create(&gate));
}

static void tear_down(void)
{
    event_complete(gate, STATUS_OK);
    dispatcher_close(dispatcher);
    dispatcher_release(dispatcher);
    event_release(gate);
}

TestSuite(dispatcher, .init = set_up, .fini = tear_down, .timeout = 60);

typedef struct {
    DispatchedTask task;
    bool is_gated;
    int limit;
    Event *input;
    void (*action)(void *context);
    void *context;
} Probe;

static Status run_probe(DispatchedTask *task)
{
    Probe *probe = (Probe *)task;
    if (probe->action)
        probe->action(probe->context);
    event_release(probe->input);
    return probe->is_gated ? event_wait(gate) : STATUS_OK;
}

/* The caller releases the event. */
static Event *add(Probe prototype)
{
    Probe *probe = memory_allocate(sizeof *probe);
    Event *done;
    if (!probe || status_failed(event_promise(&done)))
        abort();
    *probe = prototype;
    probe->task.run = run_probe;
    probe->task.done = event_retain(done);
    probe->task.awaited = &probe->input;
    probe->task.awaited_count = event_retain(probe->input) != NULL;
    if (status_failed(dispatcher_reserve(dispatcher, &probe->task, probe->limit)))
        abort();
    dispatcher_add(&probe->task);
    return done;
}

static void finish(Event *done)
{
    if (status_failed(event_wait(done)))
        abort();
    event_release(done);
}

static const Probe endless = {{.is_unbounded = true, .kind = &endless}, .is_gated = true};

static void *add_endless(void *unused)
{
    (void)unused;
    return add(endless);
}

static Event *add_endless_from_another_thread(void)
{
    pthread_t thread;
    void *done;
    cr_assert(pthread_create(&thread, NULL, add_endless, NULL) == 0);
    pthread_join(thread, &done);
    return done;
}

Test(dispatcher, a_task_waits_neither_for_another_thread_nor_behind_tasks_that_do)
{
    Event *other = add_endless_from_another_thread();
    for (int i = 0; i < 4; i++)
        event_release(add((Probe){.input = other, .limit = 4}));
    finish(add((Probe){.task = endless.task, .limit = 4}));
    cr_assert(!event_is_ready(other));
    event_release(other);
}

Test(dispatcher, only_a_light_task_of_another_kind_overtakes_one_that_drags_on)
{
    Probe first = endless;
    first.task.orders = ORDER_EFFECTS | ORDER_COLLECTIVES;
    event_release(add(first));
    Event *held[] = {
        add((Probe){{.is_light = false}}),
        add((Probe){{.is_light = true, .kind = &endless}}),
        add((Probe){{.is_light = true, .orders = ORDER_EFFECTS}}),
        add((Probe){{.is_light = true, .orders = ORDER_COLLECTIVES}}),
    };
    finish(add((Probe){{.is_light = true}}));
    for (int i = 0; i < 4; i++)
        cr_assert(!event_is_ready(held[i]), "task %d", i);
    event_complete(gate, STATUS_OK);
    for (int i = 0; i < 4; i++)
        finish(held[i]);
}

Test(dispatcher, tasks_that_are_left_behind_hold_up_effects_only_if_told_to)
{
    Probe first = endless, next = {endless.task};
    first.task.orders = ORDER_EFFECTS;
    event_release(add(first));
    dispatcher_leave_behind(false);
    finish(add(next));
    next.task.orders = ORDER_EFFECTS;
    Event *held = add(next);
    dispatcher_leave_behind(true);
    cr_assert_null(dispatcher_last_effect(dispatcher));
    finish(add(next));
    cr_assert(!event_is_ready(held));
    event_release(held);
}

static int restored_count;

static int answer_no(void)
{
    return 0;
}

static int answer_yes(void)
{
    return 1;
}

static void restore(void)
{
    restored_count++;
}

Test(dispatcher, an_interrupt_ends_the_wait_for_room_and_stays_pending)
{
    static const InterruptSource source = {answer_no, answer_yes, restore};
    interrupt_set_source(&source);
    Probe probe = endless;
    probe.limit = 2;
    for (int i = 0; i < 4; i++)
        event_release(add(probe));
    cr_assert(interrupt_acknowledge() && !interrupt_acknowledge());
    cr_assert_eq(restored_count, 1);
}

static void count(void *counter)
{
    ++*(int *)counter;
}

/* Returns NULL if the links of its chain did not all run. */
static void *run_chain(void *seed)
{
    static Event *_Atomic shared;
    Random random = {(uintptr_t)seed};
    int total = 0;
    Event *last = event_completed(STATUS_OK);
    for (int i = 0; i < 1000; i++) {
        Event *next = add((Probe){.limit = 8, .input = last, .action = count, .context = &total});
        event_release(last);
        last = next;
        Event *foreign = atomic_exchange(&shared, i < 999 ? event_retain(last) : NULL);
        event_release(add((Probe){{.is_light = true, .is_unbounded = i % 2}, .input = foreign}));
        event_release(foreign);
        if (random_between(&random, 0, 20) == 0)
            dispatcher_leave_behind(true);
    }
    finish(last);
    return total == 1000 ? seed : NULL;
}

Test(dispatcher, many_threads_run_chains_that_await_each_other)
{
    pthread_t threads[6];
    for (uintptr_t i = 0; i < 6; i++)
        cr_assert(pthread_create(&threads[i], NULL, run_chain, (void *)(i + 1)) == 0);
    for (int i = 0; i < 6; i++) {
        void *passed;
        pthread_join(threads[i], &passed);
        cr_assert(passed);
    }
    dispatcher_drain(dispatcher);
}

static void close_dispatcher(void *closing)
{
    dispatcher_close(closing);
    dispatcher_release(closing);
}

Test(dispatcher, a_task_may_close_it_and_those_behind_still_run)
{
    event_release(add((Probe){.input = gate, .action = close_dispatcher, .context = dispatcher}));
    Event *behind = add((Probe){.input = gate});
    event_complete(gate, STATUS_OK);
    finish(behind);
    ASSERT_OK(dispatcher_create(&dispatcher));
}

/* ThreadSanitizer cannot follow threads that start after a fork. */
#if !defined(__SANITIZE_THREAD__)
Test(dispatcher, a_child_of_fork_finds_the_parents_tasks_failed_and_runs_its_own)
{
    Event *running = add(endless), *waiting = add((Probe){.input = running});
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        finish(add((Probe){.task = endless.task, .input = running}));
        dispatcher_drain(dispatcher);
        _exit(status_code(event_wait(waiting)));
    }
    int status;
    cr_assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
    cr_assert_eq(WEXITSTATUS(status), CODE_FAILED_PRECONDITION);
    event_complete(gate, STATUS_OK);
    finish(running);
    finish(waiting);
}
#endif
