#include "passes/spmd/network.h"

#include "hlo/analysis/match.h"

struct Link {
    int count;
    NetworkNode **nodes;
    HloOp op;
    bool repeats;             /* it is a broadcast, and its result is larger than its operand */
    const OpFactors *factors; /* or NULL, and then it joins two nodes */
    const Sharding *border;   /* or NULL; the node outside is the first */
    unsigned stages, queued;
};

static void enqueue(Network *network, Link *link)
{
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if ((link->stages & ~link->queued) >> stage & 1)
            VECTOR_PUSH(network->arena, &network->queues[stage].links, link);
    link->queued = link->stages;
}

static void add_link(Network *network, Link prototype)
{
    Link *link = ARENA_COPY(network->arena, &prototype, 1);
    link->nodes = ARENA_COPY(network->arena, link->nodes, link->count);
    for (int i = 0; i < link->count; i++)
        VECTOR_PUSH(network->arena, &link->nodes[i]->links, link);
    enqueue(network, link);
}

void network_link_op(Network *network, HloOp op, const OpFactors *factors, NetworkNode **nodes)
{
    bool is_alike = hlo_op_is(op, ELEMENTWISE) || hlo_op_is(op, IS_COLLECTIVE) ||
                    (hlo_op_is(op, MOVES_DATA) && op != HLO_GATHER) || op == HLO_BITCAST_CONVERT;
    unsigned stages = is_alike ? 1 << STAGE_ALIKE : 1 << STAGE_DOMINANT | 1 << STAGE_ANY;
    if (!factors->list.count)
        return;
    bool repeats = op == HLO_BROADCAST &&
                   shape_element_count(nodes[1]->shape) > shape_element_count(nodes[0]->shape);
    stages |= repeats ? 1 << STAGE_BROADCAST : 0;
    add_link(network, (Link){factors->array_count, nodes, op, repeats, factors, .stages = stages});
}

void network_link_alike(Network *network, NetworkNode *a, NetworkNode *b)
{
    if (a != b && shape_is_array(a->shape) && a->shape.rank && !match_empty(a->shape))
        add_link(network, (Link){2, (NetworkNode *[]){a, b}, .stages = 1 << STAGE_ALIKE});
}

void network_link_border(Network *network, const Sharding *border, NetworkNode *outside,
                         NetworkNode *inside)
{
    add_link(network, (Link){2, (NetworkNode *[]){outside, inside}, .border = border,
                             .stages = 1 << STAGE_ALIKE});
}

static void offer(Network *network, NetworkNode *node, Sharding offered, bool must_divide)
{
    bool changed = false;
    for (int d = 0; d < offered.rank; d++) {
        int64_t size = node->shape.dims[d];
        if (dim_set_has(node->sharding.open, d))
            changed |= sharding_refine(network->arena, &node->sharding, d, offered.dims[d], size,
                                       must_divide || node->must_divide ? size : 0);
    }
    for (int i = 0; changed && i < node->links.count; i++)
        enqueue(network, node->links.at[i]);
}

static void follow_alike(Network *network, const NetworkNode *source, NetworkNode *target)
{
    if (!sharding_is_tiled(source->sharding))
        return;
    offer(network, target,
          shape_same_dims(source->shape, target->shape)
              ? source->sharding
              : reshape_cut(network->arena, source->sharding, source->shape, target->shape).to,
          false);
}

static void follow_border(Network *network, const Link *link)
{
    Arena *arena = network->arena;
    NetworkNode *outside = link->nodes[0], *inside = link->nodes[1];
    Sharding inward = sharding_copy(arena, inside->sharding),
             outward = sharding_copy(arena, inward);
    for (int d = 0; d < inward.rank; d++) {
        const Split *manual = link->border->dims[d], *all = outside->sharding.dims[d];
        inward.dims[d] =
            split_extends(all, manual) ? split_minor(arena, all, split_count(manual)) : NULL;
        bool fits = split_count(outward.dims[d]) <= inward.partition_count / split_count(manual);
        outward.dims[d] = fits ? split_join(arena, manual, outward.dims[d]) : NULL;
    }
    offer(network, inside, inward, true);
    offer(network, outside, outward, true);
}

/* A gather's result is laid out as its indices are, however large the table. */
static int64_t weight_of(const Link *link, int array)
{
    return link->op == HLO_GATHER && array == 1 ? INT64_MAX
                                                : shape_element_count(link->nodes[array]->shape);
}

/* The heaviest array has the first say, and the factors that the results have come first. */
static void follow_op(Network *network, const Link *link, NetworkStage stage)
{
    const OpFactors *factors = link->factors;
    int heaviest = factors->operand_count;
    int64_t least_weight = 0;
    bool is_tiled = false;
    for (int i = 0; i < link->count; i++) {
        is_tiled |= sharding_is_tiled(link->nodes[i]->sharding);
        if (i < factors->operand_count && weight_of(link, i) > weight_of(link, heaviest))
            heaviest = i;
        if (i < factors->operand_count && stage == STAGE_DOMINANT)
            least_weight = max_int(least_weight, weight_of(link, i));
    }
    if (!is_tiled)
        return;
    int first_source = link->repeats && stage == STAGE_ALIKE;
    Sharding result = link->nodes[factors->operand_count]->sharding;
    Sharding cut = sharding_whole(network->arena, result.partition_count, factors->list.count);
    cut.manual = result.manual;
    unsigned lacking = 1 << FACTOR_FOLDED | 1 << FACTOR_PICKED, kinds[] = {~lacking, lacking};
    for (int round = 0; round < COUNT_OF(kinds); round++) {
        for (int turn = -1; turn < link->count; turn++) {
            int i = turn < 0 ? heaviest : turn;
            if (i >= first_source && weight_of(link, i) >= least_weight)
                factors_adopt(network->arena, factors, i, link->nodes[i]->sharding, kinds[round],
                              &cut);
        }
    }
    for (int i = 0; i < link->count; i++)
        offer(network, link->nodes[i], factors_project(network->arena, factors, i, cut), false);
}

/* Splits only ever grow finer, so this ends. */
void network_settle(Network *network)
{
    for (int stage = 0; stage < STAGE_COUNT;) {
        if (network->queues[stage].next == network->queues[stage].links.count) {
            network->queues[stage].next = network->queues[stage].links.count = 0;
            stage++;
            continue;
        }
        Link *link = network->queues[stage].links.at[network->queues[stage].next++];
        link->queued &= ~(1U << stage);
        if (link->factors) {
            follow_op(network, link, stage);
        } else if (link->border) {
            follow_border(network, link);
        } else {
            follow_alike(network, link->nodes[0], link->nodes[1]);
            follow_alike(network, link->nodes[1], link->nodes[0]);
        }
        stage = 0;
    }
}
