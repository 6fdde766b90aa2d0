/* Checks what ties instructions and computations together. What makes one instruction well formed
 * is its op's shape rule. Callees are checked before their callers, and operands before their
 * users, so a rule only ever looks at shapes that are known to be sound. */
#include "hlo/verifier.h"

#include "base/integer.h"
#include "hlo/rules/infer.h"
#include "hlo/rules/rules.h"

/* How deep the calls, and the other regions, go under a computation. */
typedef struct {
    bool is_known, has_callees;
    int calls, regions;
} Nesting;

typedef struct {
    const HloModule *module;
    Arena *scratch;
    const HloComputation **listed; /* by id */
    Nesting *nestings;             /* by id */
} Verifier;

static bool is_listed(const Verifier *verifier, const HloComputation *computation)
{
    return computation && computation->id >= 0 &&
           computation->id < verifier->module->next_computation_id &&
           verifier->listed[computation->id] == computation;
}

/* Whether `instruction` stands in `computation` before position `end`. */
static bool stands_before(const HloComputation *computation, const HloInstruction *instruction,
                          int end)
{
    return instruction && instruction->id >= 0 && instruction->id < end &&
           computation->instructions.at[instruction->id] == instruction;
}

static Status check_links(const Verifier *verifier, const HloComputation *computation, int position)
{
    const HloInstruction *instruction = computation->instructions.at[position];
    REQUIRE(instruction->id == position, "has id %d at position %d of '%s'", instruction->id,
            position, computation->name);
    for (int i = 0; i < instruction->operand_count; i++)
        REQUIRE(stands_before(computation, instruction->operands[i], position),
                "operand %d is not defined before it in '%s'", i, computation->name);
    for (int i = 0; i < instruction->callee_count; i++)
        REQUIRE(is_listed(verifier, instruction->callees[i]),
                "calls a computation that is not in the module");
    if (instruction->op == HLO_PARAMETER) {
        int64_t number = instruction->attributes.index;
        REQUIRE(number >= 0 && number < computation->parameters.count,
                "the number %" PRId64 " is out of range in '%s'", number, computation->name);
        REQUIRE(computation->parameters.at[number] == instruction,
                "the number %" PRId64 " is used twice in '%s'", number, computation->name);
    }
    return STATUS_OK;
}

static Status check_structure(const Verifier *verifier, const HloComputation *computation)
{
    int count = computation->instructions.count;
    for (int i = 0; i < count; i++) {
        const HloInstruction *instruction = computation->instructions.at[i];
        REQUIRE((unsigned)instruction->op < HLO_OP_COUNT, "'%s' holds an unknown op",
                computation->name);
        TRY(hlo_annotate(instruction, check_links(verifier, computation, i)));
    }
    for (int i = 0; i < computation->parameters.count; i++) {
        const HloInstruction *parameter = computation->parameters.at[i];
        REQUIRE(stands_before(computation, parameter, count) && parameter->op == HLO_PARAMETER &&
                    parameter->attributes.index == i,
                "'%s' has no parameter %d", computation->name, i);
    }
    REQUIRE(stands_before(computation, computation->root, count), "'%s' has no result",
            computation->name);
    return STATUS_OK;
}

/* The nesting under `caller`, given that in its callee. */
static Nesting nesting_through(const HloInstruction *caller, Nesting inner)
{
    /* An op that applies its callee to each element keeps far more on the stack than a loop does.
     * The innermost is free, so that a sum may stand at any depth. */
    enum { LEVELS_OF_A_REDUCER = 8 };
    if (caller->op == HLO_CALL || caller->op == HLO_FUSION)
        inner.calls++;
    else if (caller->op == HLO_WHILE || caller->op == HLO_CONDITIONAL)
        inner.regions++;
    else if (inner.has_callees)
        inner.regions += LEVELS_OF_A_REDUCER;
    return inner;
}

static Status check_instruction(const Verifier *verifier, const HloInstruction *instruction,
                                Nesting *nesting)
{
    for (int i = 0; i < instruction->callee_count; i++) {
        const HloComputation *callee = instruction->callees[i];
        if (!verifier->nestings[callee->id].is_known)
            return hlo_error(instruction, CODE_INVALID_ARGUMENT,
                             "'%s' calls itself, and recursion is not supported", callee->name);
        Nesting below = nesting_through(instruction, verifier->nestings[callee->id]);
        if (below.calls > MAX_NESTING || below.regions > MAX_NESTING)
            return hlo_error(instruction, CODE_INVALID_ARGUMENT, "%s are nested more than %d deep",
                             below.calls > MAX_NESTING ? "calls" : "loops, branches and reducers",
                             MAX_NESTING);
        nesting->has_callees = true;
        nesting->calls = (int)max_int(nesting->calls, below.calls);
        nesting->regions = (int)max_int(nesting->regions, below.regions);
    }
    Shape inferred;
    TRY(hlo_infer_shape(verifier->scratch, instruction, &inferred));
    if (!shape_equal(inferred, instruction->shape))
        return hlo_error(instruction, CODE_INVALID_ARGUMENT, "gives %s, but is declared as %s",
                         shape_string(verifier->scratch, inferred),
                         shape_string(verifier->scratch, instruction->shape));
    return STATUS_OK;
}

static Status check_computations(Verifier *verifier)
{
    const HloModule *module = verifier->module;
    int count = module->computations.count;
    for (int i = 0; i < count; i++) {
        const HloComputation *computation = module->computations.at[i];
        REQUIRE(computation->module == module && computation->id >= 0 &&
                    computation->id < module->next_computation_id &&
                    !verifier->listed[computation->id],
                "'%s' has no id of its own in the module", computation->name);
        verifier->listed[computation->id] = computation;
    }
    REQUIRE(is_listed(verifier, module->entry), "the program has no entry computation");
    for (int i = 0; i < count; i++)
        TRY(check_structure(verifier, module->computations.at[i]));

    HloComputation **order;
    hlo_order_computations(verifier->scratch, count, module->computations.at, &order);
    for (int i = 0; i < count; i++) {
        Nesting nesting = {.is_known = true};
        for (int j = 0; j < order[i]->instructions.count; j++)
            TRY(check_instruction(verifier, order[i]->instructions.at[j], &nesting));
        verifier->nestings[order[i]->id] = nesting;
    }
    return STATUS_OK;
}

/* Checks the ports for the leaves of `values`, and lists those leaves. */
static Status check_side(Arena *scratch, const char *side, const HloPort *ports, int port_count,
                         HloInstruction *const *values, int value_count, Shape **out_leaves)
{
    int64_t count = 0;
    for (int i = 0; i < value_count; i++)
        count += shape_leaf_count(values[i]->shape);
    REQUIRE(count == port_count, "the program has %" PRId64 " %ss, but describes %d", count, side,
            port_count);
    Shape *leaves = *out_leaves = ARENA_ARRAY(scratch, Shape, (size_t)count);
    for (int i = 0, next = 0; i < value_count; next += shape_leaf_count(values[i++]->shape))
        shape_leaves(values[i]->shape, leaves + next);
    for (int i = 0; i < port_count; i++) {
        IntList layout = ports[i].layout;
        REQUIRE(!layout.count ||
                    (layout.count == leaves[i].rank && int_list_is_permutation(layout)),
                "the layout of %s %d is not an order of the dimensions of %s", side, i,
                shape_string(scratch, leaves[i]));
    }
    return STATUS_OK;
}

static Status check_ports(const HloModule *module, Arena *scratch)
{
    const HloComputation *entry = module->entry;
    Shape *parameters = NULL, *results = NULL;
    TRY(check_side(scratch, "parameter", module->parameter_ports, module->parameter_port_count,
                   entry->parameters.at, entry->parameters.count, &parameters));
    TRY(check_side(scratch, "result", module->result_ports, module->result_port_count, &entry->root,
                   1, &results));

    bool *taken = ARENA_ARRAY(scratch, bool, (size_t)module->parameter_port_count);
    for (int i = 0; i < module->result_port_count; i++) {
        int aliased = module->result_ports[i].aliased_parameter;
        if (aliased == -1)
            continue;
        REQUIRE(aliased >= 0 && aliased < module->parameter_port_count,
                "result %d aliases parameter %d, which does not exist", i, aliased);
        REQUIRE(!taken[aliased], "parameter %d is aliased by two results", aliased);
        REQUIRE(shape_byte_size(results[i]) == shape_byte_size(parameters[aliased]),
                "result %d, %s, cannot take the place of parameter %d, %s", i,
                shape_string(scratch, results[i]), aliased,
                shape_string(scratch, parameters[aliased]));
        taken[aliased] = true;
    }
    for (int i = 0; module->kept_arguments.at && i < module->kept_arguments.count; i++) {
        int64_t kept = module->kept_arguments.at[i];
        REQUIRE(kept >= 0 && kept < module->argument_count,
                "the program keeps argument %" PRId64 " of only %d", kept, module->argument_count);
    }
    return STATUS_OK;
}

Status hlo_verify(const HloModule *module)
{
    Arena *scratch = arena_create_child(module->arena);
    size_t id_count = (size_t)module->next_computation_id;
    Verifier verifier = {module, scratch, ARENA_ARRAY(scratch, const HloComputation *, id_count),
                         ARENA_ARRAY(scratch, Nesting, id_count)};
    Status status = check_computations(&verifier);
    if (!status_failed(status))
        status = check_ports(module, scratch);
    arena_destroy(scratch);
    return status;
}
