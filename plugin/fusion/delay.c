/* An update can happen in place only if it is its target's last reader. So it is put off, with all
 * that depends on it, until the old array has been read. The order is otherwise kept. */
#include "fusion/grouping.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/region.h"

/* In bytes. A loop or a branch is not put off for a smaller array, which is quickly copied. */
enum { SMALLEST_AWAITED = 1024 };

typedef VECTOR(int) Positions;

/* All by id. */
typedef struct {
    Arena *arena;
    Positions *followers;
    int *waits;      /* for how many it follows, or -1 once it is ready */
    int *claimants;  /* the first instruction that overwrites the array, or 0 */
    Positions ready; /* a heap, with the earliest first */
} Precedence;

static void add_edge(Precedence *order, int first, int second)
{
    VECTOR_PUSH(order->arena, &order->followers[first], second);
    order->waits[second]++;
}

static void claim(Precedence *order, const HloInstruction *array, const HloInstruction *update)
{
    int *claimant = &order->claimants[under_reshapes(array)->id];
    if (*claimant == 0)
        *claimant = update->id;
}

/* Loops and branches count inside others, where a copy would be made on every trip. */
static void claim_targets(Precedence *order, const HloInstruction *update, bool is_inner)
{
    if (update->op == HLO_FUSION)
        for (int k = 0; k < fusion_target_count(update->callees[0]->root); k++)
            claim(order, update->operands[k], update);
    for (int c = 0; is_inner && match_control_flow(update) && c < update->callee_count; c++) {
        const HloInstruction *given = region_operand(update, c);
        for (int k = 0; k < given->operand_count; k++)
            if (shape_byte_size(given->operands[k]->shape) >= SMALLEST_AWAITED &&
                !(update->op == HLO_WHILE && region_is_invariant(update, k)))
                claim(order, given->operands[k], update);
    }
}

/* Returns whether it has made an earlier instruction wait. */
static bool add_reading(Precedence *order, const HloInstruction *reader,
                        const HloInstruction *value)
{
    bool has_added = false;
    for (int k = 0; value->op == HLO_TUPLE && k < value->operand_count; k++)
        has_added |= add_reading(order, reader, value->operands[k]);
    int claimant = order->claimants[under_reshapes(value)->id];
    if (claimant == 0 || claimant == reader->id)
        return has_added;
    add_edge(order, reader->id, claimant);
    return has_added || claimant < reader->id;
}

static bool add_readings(Precedence *order, const HloComputation *computation)
{
    bool has_added = false;
    for (int i = 0; i < computation->instructions.count; i++)
        claim_targets(order, computation->instructions.at[i],
                      computation != computation->module->entry);
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *reader = computation->instructions.at[i];
        bool only_names = reader->op == HLO_TUPLE || reader->op == HLO_RESHAPE;
        for (int k = 0; !only_names && k < reader->operand_count; k++)
            has_added |= add_reading(order, reader, reader->operands[k]);
    }
    return has_added;
}

static void add_dependences(Precedence *order, HloInstructions instructions)
{
    for (int i = 0, last_effect = -1; i < instructions.count; i++) {
        for (int k = 0; k < instructions.at[i]->operand_count; k++)
            add_edge(order, instructions.at[i]->operands[k]->id, i);
        if (!hlo_has_effect(instructions.at[i]))
            continue;
        if (last_effect >= 0)
            add_edge(order, last_effect, i);
        last_effect = i;
    }
}

static void make_ready(Precedence *order, int id)
{
    order->waits[id] = -1;
    VECTOR_PUSH(order->arena, &order->ready, id);
    int *heap = order->ready.at, hole = order->ready.count - 1;
    for (; hole > 0 && heap[(hole - 1) / 2] > id; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = id;
}

static int take_earliest(Precedence *order)
{
    int *heap = order->ready.at, count = --order->ready.count, earliest = heap[0], hole = 0;
    for (int child = 1; child < count; hole = child, child = 2 * hole + 1) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (heap[child] >= heap[count])
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = heap[count];
    return earliest;
}

void grouping_delay_updates(Arena *arena, HloComputation *computation)
{
    int count = computation->instructions.count;
    Precedence order = {.arena = arena,
                        .followers = ARENA_ARRAY(arena, Positions, count),
                        .waits = ARENA_ARRAY(arena, int, count),
                        .claimants = ARENA_ARRAY(arena, int, count)};
    if (!add_readings(&order, computation))
        return;
    add_dependences(&order, computation->instructions);
    HloInstruction **old = ARENA_COPY(arena, computation->instructions.at, count);
    for (int i = 0; i < count; i++)
        if (order.waits[i] == 0)
            make_ready(&order, i);
    for (int placed = 0, stuck = 0; placed < count; placed++) {
        /* Then a reader depends on the update that waits for it, and the target will be copied. */
        for (; order.ready.count == 0; stuck++)
            if (order.waits[stuck] > 0)
                make_ready(&order, stuck);
        int next = take_earliest(&order);
        computation->instructions.at[placed] = old[next];
        old[next]->id = placed;
        for (int i = 0; i < order.followers[next].count; i++) {
            int follower = order.followers[next].at[i];
            if (--order.waits[follower] == 0)
                make_ready(&order, follower);
        }
    }
}
