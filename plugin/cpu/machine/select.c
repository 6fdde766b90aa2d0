/* The walk over a kernel's IR. Loops and branches become labels and edges, and variables become
 * phis where paths meet. The target selects the rest. */
#include "base/integer.h"
#include "cpu/machine/selector.h"

enum {
    MOST_COUNTERS = 4, /* of one loop, since each takes a register */
    LARGEST_FACTOR = 1 << 20,
};

/* What a loop or a branch contains, which must be known before its first instruction. */
struct Region {
    int first_write, last_write;
    int regions_in[2];
    bool calls_in[2];
    VECTOR(const KirValue *) variables; /* those from outside that it writes */
};

/* Variables */

/* Lists the regions in the order that they open. Returns whether `block` holds a call. */
static bool survey(Selector *selector, const KirBlock *block)
{
    Arena *arena = selector->program->arena;
    bool calls = false;
    for (int i = 0; i < block->values.count; i++) {
        const KirValue *value = block->values.at[i];
        calls |= value->op == KIR_CALL;
        if (value->op == KIR_DOT_BYTES)
            selector->program->assembler->has_byte_dots = true;
        if (value->op == KIR_WRITE)
            VECTOR_PUSH(arena, &selector->written, value->operands[0]);
        if (value->op < KIR_FOR || !value->bodies[0])
            continue;
        int index = selector->regions.count;
        Region region = {selector->written.count};
        VECTOR_PUSH(arena, &selector->regions, region);
        for (int j = 0; j < 2 && value->bodies[j]; j++) {
            int before = selector->regions.count;
            region.calls_in[j] = survey(selector, value->bodies[j]);
            region.regions_in[j] = selector->regions.count - before;
            calls |= region.calls_in[j];
        }
        region.last_write = selector->written.count;
        selector->regions.at[index] = region;
    }
    return calls;
}

static const Region *open_region(Selector *selector, const KirValue *owner)
{
    Region *region = &selector->regions.at[selector->next_region++];
    for (int i = region->first_write; i < region->last_write; i++) {
        const KirValue *variable = selector->written.at[i];
        if (variable->block->depth > owner->block->depth ||
            selector->marks[variable->id] == selector->next_region)
            continue;
        selector->marks[variable->id] = selector->next_region;
        VECTOR_PUSH(selector->program->arena, &region->variables, variable);
    }
    return region;
}

/* The variables' present values, after `skipped` empty places. */
static Operand *read_variables(Selector *selector, const Region *region, int skipped)
{
    int count = region->variables.count;
    Operand *operands = ARENA_ARRAY(selector->program->arena, Operand, skipped + count);
    for (int i = 0; i < count; i++)
        operands[skipped + i] = selector->values[region->variables.at[i]->id].operand;
    return operands;
}

static void write_variables(Selector *selector, const Region *region, const Operand *operands)
{
    for (int i = 0; i < region->variables.count; i++)
        selector->values[region->variables.at[i]->id].operand = operands[i];
}

/* Gives each variable a new register, which the next instruction defines. */
static Operand *renew_variables(Selector *selector, const Region *region, int skipped)
{
    Operand *operands = read_variables(selector, region, skipped);
    for (int i = 0; i < region->variables.count; i++) {
        KirType type = region->variables.at[i]->type;
        Operand *operand = &operands[skipped + i];
        *operand = machine_new_virtual(selector->program, kind_of(*operand));
        fit_to_type(selector, *operand, type);
    }
    write_variables(selector, region, operands + skipped);
    return operands;
}

/* Control */

static void select_block(Selector *selector, const KirBlock *block);

static Label *new_label(Selector *selector, int phi_count)
{
    Label *label = ARENA_NEW(selector->program->arena, Label);
    label->phi_count = phi_count;
    return label;
}

static void jump(Selector *selector, Condition condition, Label *target, const Region *region)
{
    machine_control(selector->program, JUMP,
                    (Edge){target, condition, read_variables(selector, region, 0)});
}

static void join(Selector *selector, Label *label, const Region *region)
{
    label->phis = renew_variables(selector, region, 0);
    machine_control(selector->program, LABEL, (Edge){label, ALWAYS});
}

static void select_arm(Selector *selector, const KirBlock *block, int first_region, bool is_cold)
{
    int coldness = selector->program->coldness;
    selector->program->coldness |= is_cold ? COLD : 0;
    selector->next_region = first_region;
    select_block(selector, block);
    selector->program->coldness = coldness;
}

/* The arm that comes first decides the registers at the join, so the cold arm comes last. Code asks
 * whether any lane is unusual, and calls the library, when it expects not to. */
static void select_if(Selector *selector, const KirValue *branch)
{
    const Region *region = open_region(selector, branch);
    KirBlock *const *arms = branch->bodies;
    int starts[2] = {selector->next_region, selector->next_region + region->regions_in[0]};
    bool one_calls = region->calls_in[0] != region->calls_in[1];
    int last = !arms[1]->values.count ? 0 : !(one_calls && region->calls_in[0]), first = !last;
    bool is_cold = one_calls || (last == 0 && branch->operands[0]->op == KIR_ANY);

    Label *end = new_label(selector, region->variables.count);
    Condition condition = selector->target->test(selector, branch->operands[0]);
    Condition takes_first = first == 0 ? condition : opposite(condition);
    if (arms[first]->values.count) {
        const Operand *before = read_variables(selector, region, 0);
        Label *other = new_label(selector, 0);
        machine_control(selector->program, JUMP, (Edge){other, opposite(takes_first)});
        select_arm(selector, arms[first], starts[first], false);
        jump(selector, ALWAYS, end, region);
        machine_control(selector->program, LABEL, (Edge){other, ALWAYS});
        write_variables(selector, region, before);
    } else {
        jump(selector, takes_first, end, region);
    }
    select_arm(selector, arms[last], starts[last], is_cold);
    jump(selector, ALWAYS, end, region);
    join(selector, end, region);
    selector->next_region = starts[1] + region->regions_in[1];
}

static void enter_loop(Program *program)
{
    program->depth++;
    program->greatest_depth = (int)max_int(program->greatest_depth, program->depth);
    program->coldness = 0;
}

/* A FOR's counter, and multiples of it that are counted alongside instead of being multiplied. */
typedef struct {
    int count;
    const KirValue *values[MOST_COUNTERS];
    int64_t factors[MOST_COUNTERS];
} Counters;

/* A shift that an address applies needs no counter. A multiple may stand in for the counter in the
 * test at the loop's end, so its factor is kept too small for it to wrap round to its limit. */
static Counters find_counters(const KirValue *loop, int free_shift)
{
    Counters counters = {1, {loop}, {1}};
    const KirBlock *body = loop->bodies[0];
    for (int i = 0; i < body->values.count && counters.count < MOST_COUNTERS; i++) {
        const KirValue *value = body->values.at[i];
        if (value->operands[0] != loop || (value->op != KIR_MUL && value->op != KIR_SHL) ||
            value->operands[1]->op != KIR_CONSTANT)
            continue;
        int64_t bits = value->operands[1]->bits;
        int64_t factor = value->op == KIR_MUL             ? bits
                         : bits > free_shift && bits < 63 ? (int64_t)1 << bits
                                                          : 0;
        if (factor && factor > -LARGEST_FACTOR && factor < LARGEST_FACTOR) {
            counters.values[counters.count] = value;
            counters.factors[counters.count++] = factor;
        }
    }
    return counters;
}

static int64_t wrapping_product(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static Operand multiple_of(Selector *selector, const KirValue *value, int64_t factor)
{
    if (value->op == KIR_CONSTANT)
        return machine_constant(selector->program, GENERAL_64, HOME_PATTERN,
                                wrapping_product(value->bits, factor));
    Operand operand = selector->values[value->id].operand;
    return factor == 1 ? operand : selector->target->multiply(selector, operand, factor);
}

/* Sets the flags for the condition on which the loop has no turns. */
static Condition test_for_no_turns(Selector *selector, const KirValue *loop)
{
    const KirValue *begin = loop->operands[0], *end = loop->operands[1];
    if (begin->op == KIR_CONSTANT && end->op == KIR_CONSTANT &&
        (loop->bits > 0 ? begin->bits < end->bits : begin->bits > end->bits))
        return NEVER;
    selector->target->compare(selector, multiple_of(selector, begin, 1),
                              multiple_of(selector, end, 1));
    return loop->bits > 0 ? IF_GREATER_OR_EQUAL : IF_LESS_OR_EQUAL;
}

static bool is_counter_used(const Program *program, const Label *top, const Operand *arguments)
{
    for (int i = 0; i < top->phi_count; i++)
        if (number_of(arguments[i]) == number_of(top->phis[0]))
            return true;
    return virtual_of(program, top->phis[0])->uses;
}

static void select_for(Selector *selector, const KirValue *loop)
{
    Program *program = selector->program;
    const Region *region = open_region(selector, loop);
    Counters counters = find_counters(loop, selector->target->largest_index_shift);
    Label *top = new_label(selector, counters.count + region->variables.count);
    int coldness = program->coldness;

    Operand limits[MOST_COUNTERS] = {0};
    Operand *arguments = read_variables(selector, region, counters.count);
    for (int i = 0; i < counters.count; i++) {
        arguments[i] = multiple_of(selector, loop->operands[0], counters.factors[i]);
        limits[i] = multiple_of(selector, loop->operands[1], counters.factors[i]);
    }
    Condition skips = test_for_no_turns(selector, loop);
    enter_loop(program);
    top->phis = renew_variables(selector, region, counters.count);
    for (int i = 0; i < counters.count; i++)
        top->phis[i] = selector->values[counters.values[i]->id].operand =
            machine_new_virtual(program, GENERAL_64);
    machine_control(program, LOOP_BEGIN, (Edge){top, skips, arguments});

    select_block(selector, loop->bodies[0]);

    /* If only its multiples are used, the counter itself need not be kept. */
    arguments = read_variables(selector, region, counters.count);
    bool is_replaced =
        counters.count > 1 && loop->bits == 1 && !is_counter_used(program, top, arguments);
    for (int i = is_replaced; i < counters.count; i++)
        arguments[i] = selector->target->add(selector, top->phis[i],
                                             wrapping_product(loop->bits, counters.factors[i]));
    selector->target->compare(selector, arguments[is_replaced], limits[is_replaced]);
    program->depth--;
    top->results = renew_variables(selector, region, counters.count);
    Condition continues = is_replaced ? IF_NOT_EQUAL : loop->bits > 0 ? IF_LESS : IF_GREATER;
    machine_control(program, LOOP_END, (Edge){top, continues, arguments});
    program->coldness = coldness;
}

static void select_loop(Selector *selector, const KirValue *loop)
{
    Program *program = selector->program;
    const Region *region = open_region(selector, loop), *outer_region = selector->exit_region;
    Label *top = new_label(selector, region->variables.count), *outer_exit = selector->exit;
    int coldness = program->coldness;
    selector->exit = new_label(selector, region->variables.count);
    selector->exit_region = region;

    Operand *arguments = read_variables(selector, region, 0);
    enter_loop(program);
    top->phis = renew_variables(selector, region, 0);
    machine_control(program, LOOP_BEGIN, (Edge){top, NEVER, arguments});
    select_block(selector, loop->bodies[0]);
    machine_control(program, LOOP_END, (Edge){top, ALWAYS, read_variables(selector, region, 0)});
    program->depth--;
    join(selector, selector->exit, region);

    program->coldness = coldness;
    selector->exit = outer_exit;
    selector->exit_region = outer_region;
}

/* The walk */

/* Returns the index of the last value that it has dealt with. */
static inline int select_value(Selector *selector, const KirBlock *block, int index)
{
    const MachineSelection *target = selector->target;
    const KirValue *value = block->values.at[index];
    KirValue *const *operands = value->operands;
    Selected *values = selector->values, *selected = &values[value->id];
    switch (value->op) {
    case KIR_CONSTANT:
    case KIR_LANE_CONSTANT: break;
    case KIR_BUFFER:
        selected->operand =
            machine_constant(selector->program, GENERAL_64, HOME_BUFFER, value->bits);
        break;
    case KIR_RANGE_BEGIN: selected->operand = make_operand(GENERAL_64, RANGE_BEGIN); break;
    case KIR_RANGE_END: selected->operand = make_operand(GENERAL_64, RANGE_END); break;
    case KIR_VARIABLE: *selected = target->hold(selector, operands[0]); break;
    case KIR_READ: *selected = values[operands[0]->id]; break;
    case KIR_WRITE: values[operands[0]->id] = target->hold(selector, operands[1]); break;
    case KIR_FOR: select_for(selector, value); break;
    case KIR_LOOP: select_loop(selector, value); break;
    case KIR_IF: select_if(selector, value); break;
    case KIR_BREAK_IF:
        jump(selector, target->test(selector, operands[0]), selector->exit, selector->exit_region);
        break;
    default:
        /* A multiple that its loop counts has its register already. */
        return selected->operand ? index : target->select(selector, block, index);
    }
    return index;
}

static void select_block(Selector *selector, const KirBlock *block)
{
    int widest = selector->program->machine->vector_bytes;
    for (int i = 0; i < block->values.count && !selector->unsupported; i++) {
        KirType type = block->values.at[i]->type;
        if (bytes_in(type) > widest || type.lanes > widest / 4)
            selector->unsupported = block->values.at[i];
        else
            i = select_value(selector, block, i);
    }
}

Status machine_select(Program *program, const KirFunction *function)
{
    Selector selector = {program, ARENA_ARRAY(program->arena, Selected, function->value_count),
                         .target = program->machine->selection};
    survey(&selector, function->body);
    if (selector.written.count)
        selector.marks = ARENA_ARRAY(program->arena, int, function->value_count);
    select_block(&selector, function->body);

    const KirValue *value = selector.unsupported;
    if (!value)
        return STATUS_OK;
    return status_error(CODE_INTERNAL, "this processor has no code for a %s of %d lanes",
                        kir_op_name(value->op), value->type.lanes);
}
