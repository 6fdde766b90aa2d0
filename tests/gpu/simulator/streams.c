/* Streams, events and graphs. Work is a node that follows the one before it on its stream, and
 * perhaps one on another. Nothing is done until the host waits; then only what it waits for is, and
 * where two orders are allowed, either may be taken. So work that lacks an event runs too early, or
 * not at all. */
#include <pthread.h>

#include "gpu/simulator/simulator.h"

typedef struct Node {
    struct Node *before[2];
    struct Node *waiter; /* while it is being finished */
    struct Capture *capture;
    int references;
    uint64_t pass; /* the last one that finished it; a graph is finished once for each launch */
    CUcontext context;
    Work *work; /* NULL if it only waits */
    uint64_t time;
    _Alignas(16) char details[];
} Node;

typedef struct Capture {
    CUstream origin;
    pthread_t thread;
    int work_count;
} Capture;

struct CUevent_st {
    CUcontext context;
    bool is_timed;
    Node *node;
};

struct CUgraph_st {
    CUcontext context;
    Node *last;
};

struct CUgraphExec_st {
    struct CUgraph_st graph;
};

enum { LIVE_PASS = 1 };

static CUstream streams;
static uint64_t last_pass = LIVE_PASS, ticks;

static Node *retain(Node *node)
{
    if (node)
        node->references++;
    return node;
}

static void release(Node *node)
{
    while (node && --node->references == 0) {
        Node *earlier = node->before[0];
        release(node->before[1]);
        free(node);
        node = earlier;
    }
}

static Node *unfinished_before(const Node *node, uint64_t pass)
{
    unsigned first = pick_below(4) > 0;
    for (unsigned i = 0; i < 2; i++)
        if (node->before[i ^ first] && node->before[i ^ first]->pass != pass)
            return node->before[i ^ first];
    return NULL;
}

/* Goes through `last` and all that it follows. Returns how many of them hold work. */
static int finish(Node *last, uint64_t pass, bool does_work)
{
    int count = 0;
    if (!last || last->pass == pass)
        return 0;
    last->waiter = NULL;
    for (Node *node = last; node;) {
        Node *earlier = unfinished_before(node, pass);
        if (earlier) {
            earlier->waiter = node;
            node = earlier;
            continue;
        }
        if (node->work && does_work && !node->context->fault)
            node->context->fault = node->work(node->context, node->details);
        count += node->work != NULL;
        node->pass = pass;
        node->time = ++ticks;
        for (int i = 0; i < 2 && pass == LIVE_PASS; i++) {
            release(node->before[i]);
            node->before[i] = NULL;
        }
        node = node->waiter;
    }
    return count;
}

static Node *append(CUstream stream, Node *awaited, size_t size)
{
    Node *node = malloc(sizeof *node + size);
    if (!node)
        abort();
    *node = (Node){
        {stream->last, retain(awaited)}, NULL, stream->capture, 1, .context = stream->context};
    return stream->last = node;
}

CUresult stream_enqueue(CUstream stream, Work *work, const void *details, size_t size)
{
    REQUIRE_OWN(stream);
    Node *node = append(stream, NULL, size);
    node->work = work;
    memcpy(node->details, details, size);
    if (stream->capture)
        stream->capture->work_count++;
    return stream->context->fault;
}

void streams_finish_all(void)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        finish(stream->capture ? stream->set_aside : stream->last, LIVE_PASS, true);
}

bool streams_are_capturing_here(void)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->capture && pthread_equal(stream->capture->thread, pthread_self()))
            return true;
    return false;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    IN_CONTEXT;
    REQUIRE(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE,
            "the default stream is not simulated");
    *stream = create_object(sizeof **stream);
    **stream = (struct CUstream_st){current_context(), .next = streams};
    streams = *stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    IN_CONTEXT;
    REQUIRE_OWN(stream);
    REQUIRE(!stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the stream is being captured");
    simulator_record.synchronizations++;
    finish(stream->last, LIVE_PASS, true);
    return stream->context->fault;
}

CUresult cuStreamDestroy(CUstream stream)
{
    IN_CONTEXT;
    REQUIRE_OWN(stream);
    finish(stream->last, LIVE_PASS, true);
    release(stream->last);
    CUstream *link = &streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    destroy_object(stream);
    return CUDA_SUCCESS;
}

/* Events */

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    IN_CONTEXT;
    *event = create_object(sizeof **event);
    **event = (struct CUevent_st){current_context(), !(flags & CU_EVENT_DISABLE_TIMING)};
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    IN_CONTEXT;
    REQUIRE_OWN(event);
    release(event->node);
    destroy_object(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    IN_CONTEXT;
    REQUIRE_OWN(event);
    REQUIRE_OWN(stream);
    release(event->node);
    event->node = retain(append(stream, NULL, 0));
    return CUDA_SUCCESS;
}

static void join_capture(CUstream stream, Capture *capture)
{
    stream->capture = capture;
    stream->set_aside = stream->last;
    stream->last = NULL;
}

static bool is_open(const Capture *capture)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->capture == capture)
            return true;
    return false;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    IN_CONTEXT;
    REQUIRE_OWN(stream);
    REQUIRE(event && event->node && flags == 0, CUDA_ERROR_INVALID_HANDLE,
            "the event was never recorded");
    Capture *capture = event->node->capture;
    if (capture && !stream->capture && is_open(capture))
        join_capture(stream, capture);
    REQUIRE(capture == stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
            "the wait crosses the edge of a capture");
    simulator_record.event_waits++;
    if (!simulator_record.ignores_waits)
        append(stream, event->node, 0);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    IN_CONTEXT;
    REQUIRE(event && event->node, CUDA_ERROR_INVALID_HANDLE, "the event was never recorded");
    REQUIRE(!event->node->capture, CUDA_ERROR_CAPTURED_EVENT,
            "the event was last recorded in a capture");
    simulator_record.synchronizations++;
    finish(event->node, LIVE_PASS, true);
    return event->context->fault;
}

/* Each node counts as a microsecond: the number orders events, and is no timing. */
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    IN_CONTEXT;
    REQUIRE(start && end && start->node && end->node && start->is_timed && end->is_timed,
            CUDA_ERROR_INVALID_HANDLE, "both events must keep time, and have been recorded");
    if (start->node->pass != LIVE_PASS || end->node->pass != LIVE_PASS)
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(int64_t)(end->node->time - start->node->time) / 1000;
    return CUDA_SUCCESS;
}

/* Graphs */

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    IN_CONTEXT;
    REQUIRE_OWN(stream);
    REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
    REQUIRE(mode == CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE,
            "other modes are not simulated");
    Capture *capture = create_object(sizeof *capture);
    *capture = (Capture){stream, pthread_self()};
    join_capture(stream, capture);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    IN_CONTEXT;
    REQUIRE_OWN(stream);
    Capture *capture = stream->capture;
    REQUIRE(capture && capture->origin == stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
            "no capture began on this stream");
    bool is_joined = finish(stream->last, ++last_pass, false) == capture->work_count;
    *graph = is_joined && !simulator_record.breaks_captures ? create_object(sizeof **graph) : NULL;
    if (*graph)
        **graph = (struct CUgraph_st){stream->context, retain(stream->last)};
    for (CUstream member = streams; member; member = member->next) {
        if (member->capture == capture) {
            release(member->last);
            member->last = member->set_aside;
            member->capture = NULL;
        }
    }
    destroy_object(capture);
    REQUIRE(is_joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
            "a stream was not joined to the one that began the capture");
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    IN_CONTEXT;
    REQUIRE_OWN(graph);
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags are not simulated");
    *executable = create_object(sizeof **executable);
    (*executable)->graph = (struct CUgraph_st){graph->context, retain(graph->last)};
    simulator_record.graphs_made++;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    IN_CONTEXT;
    REQUIRE_OWN(graph);
    release(graph->last);
    destroy_object(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return cuGraphDestroy(executable ? &executable->graph : NULL);
}

static CUresult run_graph(CUcontext context, const void *details)
{
    Node *last = *(Node *const *)details;
    finish(last, ++last_pass, true);
    release(last);
    return context->fault;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    IN_CONTEXT;
    CUgraph graph = executable ? &executable->graph : NULL;
    REQUIRE_OWN(graph);
    REQUIRE(stream && !stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the stream is being captured");
    simulator_record.graph_launches++;
    return stream_enqueue(stream, run_graph, (const void *)&(Node *){retain(graph->last)},
                          sizeof(Node *));
}
