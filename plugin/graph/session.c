#include "graph/session.h"

#include "graph/def/attribute.h"
#include "graph/def/graph_def.h"
#include "graph/registry.h"

typedef struct {
    Session session;
    const void *bytes;
    size_t size;
    Session *made;
} SessionCreation;

static void release_variable(void *variable)
{
    variable_release(variable);
}

static bool variable_has_name(const void *variable, const void *name)
{
    return strcmp(((const Variable *)variable)->name, name) == 0;
}

/* Handles with the same container and shared name are one variable. */
static const char *variable_name(Arena *arena, const Node *node)
{
    static const char anonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"; /* TensorFlow's word */
    const char *container = node_text(arena, node, "container");
    const char *name = node_text(arena, node, "shared_name");
    if (!name || !*name || strcmp(name, anonymous) == 0)
        name = node->name;
    return container && *container ? text_format(arena, "%s:%s", container, name) : name;
}

static Status create_variables(Session *session)
{
    Arena *arena = session->arena;
    NodeList nodes = session->graph->nodes;
    session->variables = ARENA_ARRAY(arena, Variable *, nodes.count);
    Table by_name = {0};
    for (int i = 0; i < nodes.count; i++) {
        const Node *node = nodes.at[i];
        if (!node_is(node, "VarHandleOp") &&
            !(node_is(node, "Placeholder") && node_type(arena, node, "dtype") == DATA_RESOURCE))
            continue;
        const char *name = variable_name(arena, node);
        Variable **variable = &session->variables[i];
        *variable = table_find(&by_name, name_hash(name), variable_has_name, name);
        if (*variable)
            continue;
        TRY(variable_create(name, variable));
        arena_defer(arena, release_variable, *variable);
        table_insert(arena, &by_name, name_hash(name), *variable);
    }
    return STATUS_OK;
}

static Status create_session(void *context)
{
    SessionCreation *creation = context;
    Session *session = creation->made = ARENA_COPY(creation->session.arena, &creation->session, 1);
    Graph *graph;
    TRY(graph_read(session->arena, session->registry, creation->bytes, creation->size, &graph));
    session->graph = graph;
    return create_variables(session);
}

Status session_create(Platform *platform, OpRegistry *registry, const void *bytes, size_t size,
                      Session **out_session)
{
    SessionCreation creation = {{NULL, platform, registry, .references = 1}, bytes, size};
    TRY(arena_build(&creation.session.arena, create_session, &creation));
    platform_retain(platform);
    op_registry_retain(registry);
    *out_session = creation.made;
    return STATUS_OK;
}

Session *session_retain(Session *session)
{
    session->references++;
    return session;
}

void session_release(Session *session)
{
    if (!session || --session->references > 0)
        return;
    Platform *platform = session->platform;
    op_registry_release(session->registry);
    arena_destroy(session->arena);
    platform_release(platform);
}
