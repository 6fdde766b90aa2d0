/* GraphDefs: rewritten, and then compiled and run as far as their last node. */
#include <unistd.h>

#include "compiler/compiler.h"
#include "fuzz/fuzzer.h"
#include "fuzz/refusal.h"
#include "graph/def/graph_def.h"
#include "graph/encapsulate/encapsulate.h"
#include "graph/registry.h"
#include "graph/session.h"

typedef struct {
    Arena *arena;
    Session *session;
} Attempt;

static Platform *platform;
static OpRegistry *registry;

/* A graph may loop for ever, and is within its rights to. */
static void *cancel_long_runs(void *unused)
{
    for (;; usleep(50000))
        device_cancel(&platform->devices[0], NULL);
    return unused;
}

static Status set_up(void)
{
    Options options = {.threads = 1, .devices = 1, .verify = true, .memory_limit = 1 << 20};
    pthread_t thread;
    TRY(compiler_create_platform(&options, &platform));
    TRY(op_registry_create(NULL, &registry));
    if (pthread_create(&thread, NULL, cancel_long_runs, NULL) != 0)
        return status_error(CODE_INTERNAL, "cannot start a thread");
    return STATUS_OK;
}

static Status rewrite(void *context)
{
    Attempt *attempt = context;
    Graph *rewritten;
    TRY(encapsulate(graph_copy(attempt->arena, attempt->session->graph), "", &rewritten));
    ProtobufCBinaryData bytes = graph_write(attempt->arena, rewritten);
    graph_print(&(Text){attempt->arena}, rewritten);
    return graph_read(attempt->arena, registry, bytes.data, bytes.len, &rewritten);
}

static Status run_last_node(void *context)
{
    Attempt *attempt = context;
    NodeList nodes = attempt->session->graph->nodes;
    if (nodes.count == 0)
        return STATUS_OK;
    Names last = {1, &nodes.at[nodes.count - 1]->name};
    SessionStep *step;
    Buffer *result = NULL;
    Status status = session_step_create(attempt->arena, attempt->session,
                                        &(StepRequest){.fetches = last}, &step);
    if (status_failed(status)) {
        fuzz_accept(status);
        TRY(session_step_create(attempt->arena, attempt->session, &(StepRequest){.targets = last},
                                &step));
    }
    TRY(session_step_run(step, &platform->devices[0], NULL, &result));
    buffer_release(result);
    return STATUS_OK;
}

void fuzz_graph(const uint8_t *bytes, size_t size)
{
    Attempt attempt = {0};
    if (!platform)
        fuzz_accept(set_up());
    if (fuzz_accept(arena_create(&attempt.arena)) == CODE_OK &&
        fuzz_accept(session_create(platform, registry, bytes, size, &attempt.session)) == CODE_OK) {
        fuzz_accept(arena_guard(rewrite, &attempt));
        fuzz_accept(arena_guard(run_last_node, &attempt));
    }
    arena_destroy(attempt.arena);
    session_release(attempt.session);
}
