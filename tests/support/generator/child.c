/* Checks programs in child processes. */
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/generator/program.h"

enum { SECONDS_TO_CHECK = 30 };

/* One trial, or else the programs of some seeds. It lies in memory that the child shares. */
typedef struct {
    TrialCheck *check;
    const Trial *trial;
    uint64_t first_seed, count;

    uint64_t passed;
    char failure[4096];
} Errand;

static Status check_seed(uint64_t seed, TrialCheck *check)
{
    Arena *arena;
    Trial trial;
    TRY(arena_create(&arena));
    Status status = random_program(arena, seed, &trial);
    if (!status_failed(status))
        status = check(&trial);
    arena_destroy(arena);
    return status;
}

static _Noreturn void be_child(Errand *errand)
{
    for (; errand->passed < errand->count; errand->passed++) {
        alarm(SECONDS_TO_CHECK);
        Status status = errand->trial
                            ? errand->check(errand->trial)
                            : check_seed(errand->first_seed + errand->passed, errand->check);
        if (status_failed(status)) {
            snprintf(errand->failure, sizeof errand->failure, "%s", status_message(status));
            break;
        }
    }
    _exit(0);
}

static Status await_child(pid_t child, const Errand *errand)
{
    int outcome = 0;
    if (child < 0 || waitpid(child, &outcome, 0) != child)
        return status_error(CODE_UNAVAILABLE, "cannot run a child process");
    if (WIFSIGNALED(outcome))
        return status_error(CODE_ABORTED, "%s",
                            WTERMSIG(outcome) == SIGALRM ? "it hangs"
                                                         : strsignal(WTERMSIG(outcome)));
    if (errand->passed == errand->count && WEXITSTATUS(outcome) == 0)
        return STATUS_OK;
    return *errand->failure
               ? status_error(CODE_INTERNAL, "%s", errand->failure)
               : status_error(CODE_ABORTED, "it exits with status %d", WEXITSTATUS(outcome));
}

static Status send_child(Errand errand, uint64_t *out_passed)
{
    *out_passed = 0;
    Errand *shared =
        mmap(NULL, sizeof errand, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return status_out_of_memory();
    *shared = errand;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        be_child(shared);
    Status status = await_child(child, shared);
    *out_passed = shared->passed;
    munmap(shared, sizeof errand);
    return status;
}

Status trial_check_in_child(const Trial *trial, TrialCheck *check)
{
    return send_child((Errand){check, trial, .count = 1}, &(uint64_t){0});
}

Status script_check(Script *script, TrialCheck *check)
{
    Arena *arena;
    Trial trial;
    TRY(arena_create(&arena));
    Status status = script_play(arena, script, &trial);
    if (!status_failed(status))
        status = trial_check_in_child(&trial, check);
    arena_destroy(arena);
    return status;
}

Status random_programs_check(uint64_t first_seed, uint64_t count, TrialCheck *check,
                             uint64_t *out_passed)
{
    Status status = send_child((Errand){check, NULL, first_seed, count}, out_passed);
    return status_annotate(status, "seed %" PRIu64, first_seed + *out_passed);
}
