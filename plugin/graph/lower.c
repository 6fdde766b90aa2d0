#include "graph/lower.h"

#include "graph/def/graph_def.h"
#include "graph/ops/ops.h"

/* Inlining must end, however the functions call each other. */
enum { DEEPEST_CALL = 64, MOST_NODES = 1 << 22 };

/* A function that has been read. */
typedef struct {
    const char *name;
    Graph *graph;
    NodeList order;
} FunctionBody;

static bool body_has_name(const void *body, const void *name)
{
    return strcmp(((const FunctionBody *)body)->name, name) == 0;
}

static Status find_body(GraphLowering *lowering, const char *name, const FunctionBody **out_body)
{
    *out_body = table_find(&lowering->bodies, name_hash(name), body_has_name, name);
    if (*out_body)
        return STATUS_OK;
    FunctionBody *body = ARENA_NEW(lowering->scratch, FunctionBody);
    body->name = name;
    TRY(function_read(lowering->scratch, lowering->owner, name, &body->graph));
    TRY(graph_order_or_fail(lowering->scratch, body->graph, &body->order));
    table_insert(lowering->scratch, &lowering->bodies, name_hash(name), body);
    *out_body = body;
    return STATUS_OK;
}

static Status check_type(Arena *arena, EdgeValue operand, DataType type)
{
    DataType found =
        operand.resource ? DATA_RESOURCE : data_type_from_element(operand.array->shape.type);
    REQUIRE(found == type, "is %s, and should be %s",
            operand.resource ? "a resource" : shape_string(arena, operand.array->shape),
            data_type_name(type));
    return STATUS_OK;
}

static Status prepare_input(NodeSite *site, int input)
{
    const OpKernel *kernel = site->kernel;
    EdgeValue operand = site->operands.at[input];
    bool is_variable = input < kernel->variable_count;
    REQUIRE(kernel->constraints[0].types & ONLY(RESOURCE) || is_variable == !operand.array,
            "must %sbe a resource", is_variable ? "" : "not ");
    site->inputs[input] = operand.array;

    uint64_t bits =
        (input < 63 ? INPUT(input) : 0) | (input == site->operands.count - 1 ? LAST_INPUT : 0);
    if (!(kernel->constant_inputs & bits))
        return STATUS_OK;
    REQUIRE(operand.array, "must not be a resource");
    return lower_evaluate(site->lowering, operand.array, &site->constants[input]);
}

static Status run_kernel(NodeSite *site)
{
    int count = site->operands.count;
    REQUIRE(site->kernel->input_count == ANY_INPUTS || site->kernel->input_count == count,
            "takes %d inputs, not %d", site->kernel->input_count, count);
    site->inputs = ARENA_ARRAY(site->scratch, HloInstruction *, count);
    site->constants = ARENA_ARRAY(site->scratch, Literal, count);
    for (int i = 0; i < count; i++)
        TRY(status_annotate(prepare_input(site, i), "input %d", i));

    TRY(site->kernel->lower(site));
    REQUIRE(!site->complaint, "%s", site->complaint);
    REQUIRE(site->builder->complaint || site->results.count == site->expected.count,
            "gives %d outputs, and should give %d", site->results.count, site->expected.count);
    for (int i = 0; !site->builder->complaint && i < site->results.count; i++)
        TRY(status_annotate(
            check_type(site->scratch, site->results.at[i], site->expected.at[i].type), "output %d",
            i));
    return STATUS_OK;
}

static Status lower_node(GraphLowering *lowering, const Node *node, Operands inputs,
                         Operands *out_results)
{
    static const OpKernel direct_call = {"", ANY_INPUTS, 0, {{"", VALUES}}, lower_call};
    const Graph *owner = lowering->owner;
    HloBuilder *builder = lowering->builder;
    NodeSite site = {lowering, builder, lowering->scratch, node, .operands = inputs};
    site.kernel = graph_find_function(owner, node->op)
                      ? &direct_call
                      : op_registry_kernel(owner->registry, node->op);
    if (!site.kernel)
        return node_annotate(node, status_error(CODE_UNIMPLEMENTED, "is not supported"));
    TRY(node_outputs(site.scratch, owner, node, &site.expected));

    HloLocation *location = ARENA_NEW(builder->arena, HloLocation);
    location->scope = text_format(builder->arena, "%s: %s", node->name, node->op);
    builder->location = location;
    TRY(node_annotate(node, run_kernel(&site)));
    /* The builder's complaint names the node already, by its location. */
    REQUIRE(!builder->complaint, "%s", builder->complaint);
    *out_results = site.results;
    return STATUS_OK;
}

static Status gather_inputs(Arena *arena, const Node *node, const Operands *outputs,
                            Operands *out_inputs)
{
    *out_inputs = (Operands){0};
    for (int i = 0; i < node->inputs.count; i++) {
        Endpoint source = node->inputs.at[i];
        REQUIRE(source.output < outputs[source.node->id].count, "%s has no output %d",
                source.node->name, source.output);
        VECTOR_PUSH(arena, out_inputs, outputs[source.node->id].at[source.output]);
    }
    return STATUS_OK;
}

/* The _Arg nodes stand first in a body, and the _Retval nodes last, both in order. */
static Status lower_body(GraphLowering *lowering, const FunctionBody *body, Operands arguments,
                         Operands *out_results)
{
    Arena *scratch = lowering->scratch;
    Operands *outputs = ARENA_ARRAY(scratch, Operands, body->order.count);
    *out_results = (Operands){0};
    for (int i = 0; i < body->order.count; i++) {
        const Node *node = body->order.at[i];
        Operands inputs;
        TRY(node_annotate(node, gather_inputs(scratch, node, outputs, &inputs)));
        if (!node_is(node, "_Arg") && !node_is(node, "_Retval")) {
            TRY(lower_node(lowering, node, inputs, &outputs[node->id]));
            continue;
        }
        EdgeValue operand = inputs.count ? inputs.at[0] : arguments.at[node->id];
        TRY(status_annotate(check_type(scratch, operand, node_type(scratch, node, "T")),
                            "%s of the function %s", node->name, body->name));
        VECTOR_PUSH(scratch, inputs.count ? out_results : &outputs[node->id], operand);
    }
    return STATUS_OK;
}

Status lower_function(GraphLowering *lowering, const char *name, Operands arguments,
                      Operands *out_results)
{
    const FunctionBody *body;
    TRY(find_body(lowering, name, &body));
    size_t count = graph_find_function(lowering->owner, name)->signature->n_inputs;
    REQUIRE((size_t)arguments.count == count, "the function %s takes %zu arguments, not %d", name,
            count, arguments.count);
    REQUIRE(lowering->depth < DEEPEST_CALL, "calls nest more than %d deep", DEEPEST_CALL);
    lowering->node_count += body->order.count;
    REQUIRE(lowering->node_count <= MOST_NODES, "inlining makes more than %d nodes", MOST_NODES);

    const HloLocation *location = lowering->builder->location;
    lowering->depth++;
    TRY(lower_body(lowering, body, arguments, out_results));
    lowering->depth--;
    lowering->builder->location = location;
    return STATUS_OK;
}
