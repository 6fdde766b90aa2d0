/* random-programs: compares compiled code with the evaluator, for as long as you like. */
#include <getopt.h>
#include <malloc.h>
#include <stdlib.h>

#include "hlo/print/printer.h"
#include "support/generator/program.h"

/* The same command is built for each device. */
#ifdef COMPILED_CHECK
TrialCheck COMPILED_CHECK;
#else
#define COMPILED_CHECK differential_compiled
#endif

static const char usage[] =
    "usage: random-programs [--seed N] [--count M] [--passes-only | --print] [--survey] [--debug]\n"
    "  Checks the programs of M seeds from N on, and shrinks the first that fails.\n"
    "  --passes-only  evaluate the optimised program instead of compiling it\n"
    "  --print        write each program as HLO text, and check nothing\n"
    "  --survey       give one line for each failure, and carry on\n"
    "  --debug        run the shrunk program again in this process, where a debugger sees it,\n"
    "                 and print it after each pass, with its buffers and its code\n";

typedef struct {
    uint64_t seed, count;
    TrialCheck *check;
    bool survey, debug;
} Request;

static Status print_module(void *context)
{
    const HloModule *module = context;
    Text text = {module->arena};
    hlo_print_module(&text, module, (HloPrintOptions){0});
    puts(text_string(&text));
    fflush(stdout);
    return STATUS_OK;
}

static Status print_program(const Trial *trial)
{
    return arena_guard(print_module, (void *)trial->module);
}

static bool parse_number(const char *text, uint64_t *out_number)
{
    char *end;
    *out_number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && *end == '\0';
}

static bool parse_request(int argc, char **argv, Request *request)
{
    static const struct option options[] = {
        {"seed", required_argument, NULL, 's'},
        {"count", required_argument, NULL, 'c'},
        {"passes-only", no_argument, NULL, 'p'},
        {"survey", no_argument, NULL, 'u'},
        {"debug", no_argument, NULL, 'd'},
        {"print", no_argument, NULL, 'w'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 's':
        case 'c':
            if (!parse_number(optarg, option == 's' ? &request->seed : &request->count))
                return false;
            break;
        case 'p': request->check = differential_optimized; break;
        case 'w': request->check = print_program; break;
        case 'u': request->survey = true; break;
        case 'd': request->debug = true; break;
        default: return false;
        }
    }
    return optind == argc;
}

static void print_shrunk(const Request *request, uint64_t seed)
{
    Status status = random_program_check(seed, request->check, request->debug ? stdout : NULL);
    puts(status_failed(status)
             ? status_message(status)
             : "It passes alone: it fails at times, or after the seeds before it.");
    status_free(status);
}

/* Or else each program would give its memory to the system, and the next fault it in again. */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

int main(int argc, char **argv)
{
    Request request = {.count = 1000, .check = COMPILED_CHECK};
    if (!parse_request(argc, argv, &request)) {
        fputs(usage, stderr);
        return 2;
    }
    keep_freed_memory();
    unsigned long long checked = 0, failed = 0;
    while (checked < request.count && (request.survey || failed == 0)) {
        uint64_t passed;
        Status status = random_programs_check(request.seed + checked, request.count - checked,
                                              request.check, &passed);
        checked += passed;
        if (status_failed(status)) {
            puts(status_message(status));
            if (!request.survey)
                print_shrunk(&request, request.seed + checked);
            checked++, failed++;
        }
        status_free(status);
    }
    if (request.check != print_program)
        printf("%llu of %llu programs passed\n", checked - failed, checked);
    return failed > 0;
}
