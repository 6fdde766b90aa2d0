#include "hlo/module.h"

#include "base/os.h"
#include "hlo/build/builder.h"

static const char *copy_name(Arena *arena, const char *name, const char *fallback)
{
    return name ? arena_string(arena, name, strlen(name)) : fallback;
}

HloModule *hlo_module_create(Arena *arena, const char *name)
{
    HloModule *module = ARENA_NEW(arena, HloModule);
    module->arena = arena;
    module->name = copy_name(arena, name, "module");
    module->replica_count = module->partition_count = 1;
    return module;
}

/* A shape beyond the limits has no ports: the verifier rejects it before it looks for them. */
static int64_t count_ports(const HloInstruction *instruction)
{
    if (!instruction)
        return 0;
    Status status = shape_check(instruction->shape);
    bool is_sound = !status_failed(status);
    status_free(status);
    return is_sound ? shape_leaf_count(instruction->shape) : 0;
}

static HloPort *create_ports(Arena *arena, int64_t count)
{
    HloPort *ports = ARENA_ARRAY(arena, HloPort, count <= INT32_MAX ? (size_t)count : SIZE_MAX);
    for (int64_t i = 0; i < count; i++)
        ports[i].aliased_parameter = -1;
    return ports;
}

void hlo_module_set_entry(HloModule *module, HloComputation *entry)
{
    int64_t parameter_count = 0, result_count = count_ports(entry->root);
    for (int i = 0; i < entry->parameters.count; i++)
        parameter_count += count_ports(entry->parameters.at[i]);
    module->entry = entry;
    module->parameter_ports = create_ports(module->arena, parameter_count);
    module->result_ports = create_ports(module->arena, result_count);
    module->parameter_port_count = (int)parameter_count;
    module->result_port_count = (int)result_count;
}

/* How far a depth-first walk has looked through a computation's calls. */
typedef struct {
    HloComputation *computation;
    int instruction, callee;
} CallWalk;

static HloComputation *next_unseen_callee(CallWalk *visit, const bool *seen)
{
    const HloInstructions *instructions = &visit->computation->instructions;
    for (; visit->instruction < instructions->count; visit->instruction++, visit->callee = 0) {
        const HloInstruction *instruction = instructions->at[visit->instruction];
        while (visit->callee < instruction->callee_count) {
            HloComputation *callee = instruction->callees[visit->callee++];
            if (!seen[callee->id])
                return callee;
        }
    }
    return NULL;
}

int hlo_order_computations(Arena *arena, int root_count, HloComputation *const *roots,
                           HloComputation ***out_order)
{
    size_t limit = root_count ? (size_t)roots[0]->module->next_computation_id : 0;
    HloComputation **order = ARENA_ARRAY(arena, HloComputation *, limit);
    CallWalk *stack = ARENA_ARRAY(arena, CallWalk, limit);
    bool *seen = ARENA_ARRAY(arena, bool, limit);
    int count = 0, depth = 0;
    for (int i = 0; i < root_count; i++) {
        HloComputation *next = seen[roots[i]->id] ? NULL : roots[i];
        while (next || depth) {
            if (next) {
                seen[next->id] = true;
                stack[depth++] = (CallWalk){next};
            } else {
                order[count++] = stack[--depth].computation;
            }
            next = depth ? next_unseen_callee(&stack[depth - 1], seen) : NULL;
        }
    }
    *out_order = order;
    return count;
}

void hlo_module_prune(HloModule *module)
{
    Arena *scratch = arena_create_child(module->arena);
    HloComputation **order;
    int count = hlo_order_computations(scratch, 1, &module->entry, &order);
    module->computations.count = 0;
    for (int i = 0; i < count; i++)
        VECTOR_PUSH(module->arena, &module->computations, order[i]);
    arena_destroy(scratch);
}

HloComputation *hlo_computation_create(HloModule *module, const char *name)
{
    HloComputation *computation = ARENA_NEW(module->arena, HloComputation);
    computation->module = module;
    computation->name = copy_name(module->arena, name, "computation");
    computation->id = module->next_computation_id++;
    VECTOR_PUSH(module->arena, &module->computations, computation);
    return computation;
}

HloComputation *hlo_computation_clone(const HloComputation *computation)
{
    HloComputation *clone = hlo_computation_create(computation->module, computation->name);
    HloBuilder builder = hlo_builder(clone);
    for (int i = 0; i < computation->instructions.count; i++) {
        HloInstruction *copy = hlo_append(&builder, *computation->instructions.at[i]);
        for (int j = 0; j < copy->operand_count; j++)
            copy->operands[j] = clone->instructions.at[copy->operands[j]->id];
    }
    clone->root = clone->instructions.at[computation->root->id];
    return clone;
}

int *hlo_count_uses(Arena *arena, const HloComputation *computation)
{
    int *uses = ARENA_ARRAY(arena, int, (size_t)computation->instructions.count);
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *instruction = computation->instructions.at[i];
        for (int j = 0; j < instruction->operand_count; j++)
            uses[instruction->operands[j]->id]++;
    }
    uses[computation->root->id]++;
    return uses;
}

static Shape tuple_of_shapes(Arena *arena, int count, HloInstruction *const *values)
{
    Shape *shapes = ARENA_ARRAY(arena, Shape, (size_t)count);
    for (int i = 0; i < count; i++)
        shapes[i] = values[i]->shape;
    return (Shape){TYPE_TUPLE, count, .elements = shapes};
}

Shape hlo_operand_shapes(Arena *arena, const HloInstruction *instruction)
{
    return tuple_of_shapes(arena, instruction->operand_count, instruction->operands);
}

Shape hlo_parameter_shapes(Arena *arena, const HloComputation *computation)
{
    return tuple_of_shapes(arena, computation->parameters.count, computation->parameters.at);
}

int hlo_operand_leaf_count(const HloInstruction *instruction)
{
    int count = 0;
    for (int i = 0; i < instruction->operand_count; i++)
        count += shape_leaf_count(instruction->operands[i]->shape);
    return count;
}

/* Remembers recent computations, so that a function called from many places is searched once. */
enum { RECENT_COUNT = 64 };

static bool has_own_effect(const HloInstruction *instruction)
{
    return hlo_op_is(instruction->op, HAS_EFFECT) ||
           (instruction->op == HLO_CUSTOM_CALL && instruction->attributes.custom_call->has_effect);
}

static bool calls_effect(const HloInstruction *caller, const HloComputation **recent, int depth)
{
    if (depth > MAX_CALL_DEPTH)
        return true;
    for (int i = 0; i < caller->callee_count; i++) {
        const HloComputation *callee = caller->callees[i];
        if (recent[callee->id % RECENT_COUNT] == callee)
            continue;
        for (int j = 0; j < callee->instructions.count; j++) {
            const HloInstruction *instruction = callee->instructions.at[j];
            if (has_own_effect(instruction) ||
                (instruction->callee_count && calls_effect(instruction, recent, depth + 1)))
                return true;
        }
        recent[callee->id % RECENT_COUNT] = callee;
    }
    return false;
}

int64_t hlo_fold_length(const HloInstruction *instruction)
{
    if (instruction->op == HLO_CUMULATIVE)
        return instruction->shape.dims[instruction->attributes.cumulative.dimension];
    int64_t length = 1;
    if (instruction->op == HLO_REDUCE_WINDOW) {
        for (int d = 0; d < instruction->attributes.window.count; d++)
            if (__builtin_mul_overflow(length, instruction->attributes.window.at[d].size, &length))
                return INT32_MAX;
        return length;
    }
    IntList reduced = instruction->attributes.dimensions;
    for (int i = 0; i < reduced.count; i++)
        length *= instruction->operands[0]->shape.dims[reduced.at[i]];
    return length;
}

bool hlo_has_effect(const HloInstruction *instruction)
{
    if (has_own_effect(instruction))
        return true;
    if (!instruction->callee_count)
        return false;
    const HloComputation *recent[RECENT_COUNT] = {0};
    return calls_effect(instruction, recent, 0);
}

Status hlo_annotate_at(const HloLocation *location, const char *op, Status status)
{
    if (!status_failed(status))
        return STATUS_OK;
    if (location && location->file && location->line)
        return status_annotate(status, "%s:%d: %s", location->file, location->line, op);
    if (location && location->line)
        return status_annotate(status, "line %d: %s", location->line, op);
    if (location && (location->file || location->scope))
        return status_annotate(status, "%s: %s", location->file ? location->file : location->scope,
                               op);
    return status_annotate(status, "%s", op);
}

Status hlo_annotate(const HloInstruction *instruction, Status status)
{
    return hlo_annotate_at(instruction->location, hlo_op_name(instruction->op), status);
}

Status hlo_error(const HloInstruction *instruction, StatusCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Status status = status_error_list(code, format, arguments);
    va_end(arguments);
    return hlo_annotate(instruction, status);
}

void hlo_module_page_out(const HloModule *module, const void *data)
{
    if ((uintptr_t)data - (uintptr_t)module->mapped_file < module->mapped_size)
        os_file_page_out(module->mapped_file, module->mapped_size);
}
