#include "hosts/abi/tree.h"

#include "base/memory.h"
#include "runtime/memory/transfer.h"

static Status create(Device *device, int element_count, xp_buffer **out_buffer)
{
    xp_buffer *buffer =
        memory_allocate_zeroed(1, sizeof *buffer + (size_t)element_count * sizeof buffer);
    if (!buffer)
        return status_out_of_memory();
    buffer->references = 1;
    buffer->device = device;
    buffer->element_count = element_count;
    platform_retain(device->platform);
    *out_buffer = buffer;
    return STATUS_OK;
}

Status tree_leaf(Device *device, Buffer *array, xp_buffer **out_buffer)
{
    Status status = create(device, 0, out_buffer);
    if (status_failed(status))
        buffer_release(array);
    else
        (*out_buffer)->array = array;
    return status;
}

Status tree_tuple(Device *device, int element_count, xp_buffer **out_buffer)
{
    TRY(create(device, element_count, out_buffer));
    (*out_buffer)->is_tuple = true;
    return STATUS_OK;
}

xp_buffer *tree_retain(xp_buffer *buffer)
{
    atomic_fetch_add(&buffer->references, 1);
    return buffer;
}

/* Drops a reference, and puts the buffer on the list if that was the last. */
static xp_buffer *drop(xp_buffer *buffer, xp_buffer *dead)
{
    if (!buffer || atomic_fetch_sub(&buffer->references, 1) != 1)
        return dead;
    buffer->next_dead = dead;
    return buffer;
}

void tree_release(xp_buffer *buffer)
{
    for (xp_buffer *dead = drop(buffer, NULL); (buffer = dead);) {
        dead = buffer->next_dead;
        for (int i = 0; i < buffer->element_count; i++)
            dead = drop(buffer->elements[i], dead);
        buffer_release(buffer->array);
        platform_release(buffer->device->platform);
        memory_free(buffer);
    }
}

static Status push(Nodes *nodes, const void *node)
{
    /* A literal that contains itself ends here too. */
    if (nodes->count == MAX_TUPLE_NODES)
        return status_error(CODE_INVALID_ARGUMENT, "a tuple has more than %d parts",
                            MAX_TUPLE_NODES);
    if (nodes->count == nodes->capacity) {
        int capacity = nodes->capacity ? 2 * nodes->capacity : 16;
        void **grown = memory_reallocate(nodes->at, (size_t)capacity * sizeof *grown);
        if (!grown)
            return status_out_of_memory();
        nodes->at = grown;
        nodes->capacity = capacity;
    }
    nodes->at[nodes->count++] = (void *)node;
    return STATUS_OK;
}

/* Lists `node`, and puts its elements on the stack, the last one first. */
typedef Status Visit(void *context, const void *node, Nodes *nodes, Nodes *stack);

static Status walk(const void *root, Visit *visit, void *context, Nodes *nodes)
{
    Nodes stack = {0};
    Status status = visit(context, root, nodes, &stack);
    while (!status_failed(status) && stack.count > 0)
        status = visit(context, stack.at[--stack.count], nodes, &stack);
    memory_free(stack.at);
    return status;
}

static Status visit_buffer(void *context, const void *node, Nodes *nodes, Nodes *stack)
{
    (void)context;
    const xp_buffer *buffer = node;
    for (int i = buffer->element_count - 1; i >= 0; i--)
        TRY(push(stack, buffer->elements[i]));
    return push(nodes, node);
}

Status tree_list_buffers(xp_buffer *root, Nodes *nodes)
{
    return walk(root, visit_buffer, NULL, nodes);
}

static Status visit_literal(void *context, const void *node, Nodes *nodes, Nodes *stack)
{
    (void)context;
    const xp_literal *literal = node;
    if (literal->type == XP_TUPLE) {
        TRY(abi_need_list(literal->elements, literal->rank, "a tuple", "elements"));
        for (int i = literal->rank - 1; i >= 0; i--)
            TRY(push(stack, &literal->elements[i]));
    }
    return push(nodes, node);
}

Status tree_list_literals(const xp_literal *root, Nodes *nodes)
{
    return walk(root, visit_literal, NULL, nodes);
}

typedef struct {
    Arena *arena;
    Table table;
    const void *node;
    bool is_new;
} Seen;

static Status note_node(void *context)
{
    Seen *seen = context;
    /* The hash is invertible, so it serves as the key. */
    uint64_t key = hash_combine(0, (uintptr_t)seen->node);
    seen->is_new = !table_find(&seen->table, key, NULL, NULL);
    if (seen->is_new)
        table_insert(seen->arena, &seen->table, key, (void *)seen->node);
    return STATUS_OK;
}

static Status visit_new_buffer(void *context, const void *node, Nodes *nodes, Nodes *stack)
{
    Seen *seen = context;
    seen->node = node;
    TRY(arena_guard(note_node, seen));
    return seen->is_new ? visit_buffer(NULL, node, nodes, stack) : STATUS_OK;
}

Status tree_list_distinct(xp_buffer *root, Nodes *nodes)
{
    Seen seen = {0};
    TRY(arena_create(&seen.arena));
    Status status = walk(root, visit_new_buffer, &seen, nodes);
    arena_destroy(seen.arena);
    return status;
}

/* The tuple's elements have their arrays. */
static Status write_addresses(xp_buffer *tuple)
{
    void **addresses = memory_allocate_zeroed((size_t)tuple->element_count, sizeof(void *));
    if (!addresses)
        return status_out_of_memory();
    Status status = STATUS_OK;
    for (int i = 0; i < tuple->element_count && !status_failed(status); i++)
        status = buffer_address(tuple->elements[i]->array, &addresses[i]);

    Buffer *table = NULL, *none = NULL;
    Shape shape = {TYPE_U8, 1, .dims = &(int64_t){tuple->element_count * sizeof(void *)}};
    if (!status_failed(status))
        status = transfer_to_device(tuple->device, shape, addresses, NULL, &table);
    if (table && !atomic_compare_exchange_strong(&tuple->array, &none, table))
        buffer_release(table);
    memory_free(addresses);
    return status;
}

Status tree_bytes(xp_buffer *buffer, Buffer **out_array)
{
    Nodes nodes = {0};
    Status status = buffer->array ? STATUS_OK : tree_list_buffers(buffer, &nodes);
    for (int i = nodes.count - 1; i >= 0 && !status_failed(status); i--)
        if (!((xp_buffer *)nodes.at[i])->array)
            status = write_addresses(nodes.at[i]);
    memory_free(nodes.at);
    *out_array = buffer->array;
    return status;
}
