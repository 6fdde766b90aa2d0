#include "graph/run.h"

#include "compiler/compiler.h"
#include "graph/def/attribute.h"
#include "runtime/memory/transfer.h"

enum { MOST_WORDS = 16 };

LauncherFacts latest_facts;

static void destroy_platform(void *platform)
{
    platform_destroy(platform);
}

Platform *test_platform(void)
{
    static Platform *platform;
    if (!platform) {
        Options options;
        ASSERT_OK(options_from_environment(&options));
        options.verify = true;
        ASSERT_OK(compiler_create_platform(&options, &platform));
        arena_defer(test_arena(), destroy_platform, platform);
    }
    return platform;
}

static void release_session(void *session)
{
    session_release(session);
}

Session *open_session(const char *text)
{
    ProtobufCBinaryData bytes = graph_bytes(text);
    Session *session;
    ASSERT_OK(session_create(test_platform(), test_registry(), bytes.data, bytes.len, &session));
    arena_defer(test_arena(), release_session, session);
    return session;
}

static void release_buffer(void *buffer)
{
    buffer_release(buffer);
}

Buffer *parse_buffer(const char *text)
{
    const Graph *graph = parse_graph(text_format(test_arena(), "c = Const() value=%s", text));
    const Value *value = node_attribute(test_arena(), graph->nodes.at[0], "value");
    Shape shape;
    Literal literal;
    Buffer *buffer;
    ASSERT_OK(tensor_shape(test_arena(), value->tensor, &shape));
    ASSERT_OK(tensor_elements(test_arena(), value->tensor, shape, &literal));
    const int64_t repeated[MAX_RANK] = {0};
    ASSERT_OK(transfer_to_device(test_platform()->devices, shape, literal.data,
                                 literal.shape.rank ? NULL : repeated, &buffer));
    arena_defer(test_arena(), release_buffer, buffer);
    return buffer;
}

const char *buffer_text(Buffer *buffer)
{
    Literal literal = literal_create(test_arena(), buffer->shape);
    ASSERT_OK(transfer_to_host(buffer, literal.data, NULL, NULL));
    Text text = {test_arena()};
    literal_print(&text, literal);
    return text_string(&text);
}

Status try_step(Session *session, const char *request, const char **out_fetched)
{
    const char *feeds[MOST_WORDS], *fetches[MOST_WORDS], *targets[MOST_WORDS];
    Buffer *fed[MOST_WORDS], *fetched[MOST_WORDS];
    DataType types[MOST_WORDS];
    StepRequest names = {{0, feeds}, {0, fetches}, {0, targets}, types};
    char *words = arena_string(test_arena(), request, strlen(request));
    for (char *word; (word = strsep(&words, " "));) {
        const char *name = strsep(&word, "=");
        if (word) {
            fed[names.feeds.count] = parse_buffer(word);
            types[names.feeds.count] = data_type_from_element(fed[names.feeds.count]->shape.type);
            feeds[names.feeds.count++] = name;
        } else if (*name == '^') {
            targets[names.targets.count++] = name + 1;
        } else {
            fetches[names.fetches.count++] = name;
        }
    }
    SessionStep *step;
    TRY(session_step_create(test_arena(), session, &names, &step));
    TRY(session_step_run(step, test_platform()->devices, fed, fetched));
    latest_facts = session_step_facts(step);
    Text text = {test_arena()};
    for (int i = 0; i < names.fetches.count; i++) {
        text_print(&text, "%s%s", i ? " " : "", buffer_text(fetched[i]));
        buffer_release(fetched[i]);
    }
    *out_fetched = text_string(&text);
    return STATUS_OK;
}

const char *step_result(Session *session, const char *request)
{
    const char *fetched;
    ASSERT_OK(try_step(session, request, &fetched));
    return fetched;
}
