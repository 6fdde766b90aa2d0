/* The ops that move lanes. Each looks through the others for where a lane came from. */
#include "kir/rewrite.h"

KirValue *kir_splat(KirBuilder *builder, KirValue *a, int lanes)
{
    if (a->type.lanes == lanes)
        return a;
    KirType type = {a->type.scalar, lanes};
    if (a->op == KIR_CONSTANT)
        return kir_uniform(builder, type, a->bits);
    if (a->op == KIR_SPLAT)
        return kir_splat(builder, a->operands[0], lanes);
    return kir_intern(builder, &(KirValue){KIR_SPLAT, type, .operands = {a}});
}

KirValue *kir_any(KirBuilder *builder, KirValue *predicate)
{
    if (predicate->op == KIR_LANE_CONSTANT)
        return kir_integer(builder, KIR_PRED, true);
    if (predicate->type.lanes == 1 || kir_is_splat(predicate))
        return kir_extract(builder, predicate, 0);
    return kir_intern(builder, &(KirValue){KIR_ANY, {KIR_PRED, 1}, .operands = {predicate}});
}

KirValue *kir_extract(KirBuilder *builder, KirValue *a, int lane)
{
    int lanes = a->type.lanes;
    if (lanes == 1)
        return a;
    /* The search is bounded, so that a long chain of moves costs linear time. */
    for (int step = 0; step < 2 * KIR_MAX_LANES; step++) {
        if (a->op != KIR_SHUFFLE || a->lanes[lane] < 0)
            break;
        int source = (int)a->lanes[lane];
        a = a->operands[source / lanes];
        lane = source % lanes;
    }
    if (a->op == KIR_SPLAT)
        return a->operands[0];
    if (kir_is_known(a))
        return kir_constant_bits(builder, a->type.scalar, kir_known_lane(a, lane));
    return kir_intern(builder,
                      &(KirValue){KIR_EXTRACT, {a->type.scalar, 1}, .operands = {a}, .bits = lane});
}

typedef struct {
    KirValue *sources[2];
    int64_t lanes[KIR_MAX_LANES];
} Shuffle;

/* Restates `shuffle` over the vectors that it really reads, in the order that it first reads them,
 * and over their own sources if `look_through`. Fails if that takes more than two. */
static bool trace_lanes(const Shuffle *shuffle, bool look_through, Shuffle *out_traced)
{
    int count = shuffle->sources[0]->type.lanes;
    KirValue **sources = out_traced->sources;
    sources[0] = sources[1] = NULL;
    for (int i = 0; i < count; i++) {
        int64_t lane = shuffle->lanes[i];
        KirValue *source = shuffle->sources[lane >= count];
        if (look_through && lane >= 0 && source->op == KIR_SHUFFLE) {
            lane = source->lanes[lane % count];
            source = source->operands[lane >= count];
        }
        out_traced->lanes[i] = -1;
        if (lane < 0)
            continue;
        int side = sources[0] && sources[0] != source;
        if (sources[side] && sources[side] != source)
            return false;
        sources[side] = source;
        out_traced->lanes[i] = side * count + (kir_is_splat(source) ? i : lane % count);
    }
    return true;
}

KirValue *kir_shuffle(KirBuilder *builder, KirValue *a, KirValue *b, const int64_t *lanes)
{
    int count = a->type.lanes > b->type.lanes ? a->type.lanes : b->type.lanes;
    Shuffle given = {{kir_splat(builder, a, count), kir_splat(builder, b, count)}}, shuffle;
    memcpy(given.lanes, lanes, count * sizeof *lanes);
    /* Two shuffles become one only if that leaves a single source: mixing two vectors freely can
     * cost more than both steps of a transposition did. */
    if (!trace_lanes(&given, true, &shuffle) || shuffle.sources[1])
        trace_lanes(&given, false, &shuffle);
    a = shuffle.sources[0] ? shuffle.sources[0] : given.sources[0];
    b = shuffle.sources[1] ? shuffle.sources[1] : a;

    bool is_identity = true;
    for (int i = 0; i < count; i++)
        is_identity &= shuffle.lanes[i] < 0 || shuffle.lanes[i] == i;
    if (is_identity)
        return a;
    if (kir_is_known(a) && kir_is_known(b)) {
        for (int i = 0; i < count; i++) {
            int lane = shuffle.lanes[i] < 0 ? 0 : (int)shuffle.lanes[i];
            shuffle.lanes[i] = kir_known_lane(lane < count ? a : b, lane % count);
        }
        return kir_lane_constant(builder, a->type, shuffle.lanes);
    }
    return kir_intern(
        builder, &(KirValue){KIR_SHUFFLE, a->type, .operands = {a, b}, .lanes = shuffle.lanes});
}
