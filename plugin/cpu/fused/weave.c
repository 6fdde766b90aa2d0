#include "cpu/fused/weave.h"

#include "base/integer.h"
#include "emit/element/lanes.h"

/* Elements `first` onward of the sequence that takes one lane from each strand in turn. */
static Element woven_vector(IndexSpace *space, const Strand *strands, int width, int first)
{
    int lanes = space->vector.lanes;
    Element vector = strands[0].element;
    for (int next = 1; next < width; next++) {
        int64_t from[KIR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            int strand = (first + lane) % width, place = (first + lane) / width;
            from[lane] = strand == next  ? lanes + place
                         : strand > next ? -1
                         : next == 1     ? place
                                         : lane;
        }
        vector = lanes_shuffle(space->builder, vector, strands[next].element, lanes, from);
    }
    return vector;
}

static void store_woven(Emitter *emitter, const Strand *strands, int width)
{
    IndexSpace *space = &emitter->space;
    int lanes = space->vector.lanes, count = strands->offset->lanes;
    const Index *start = index_add(space, strands->offset, index_lane(space, count), -width);
    for (int first = 0; first < count * width; first += lanes) {
        const Index *lane = index_lane(space, (int)min_int(lanes, count * width - first));
        emit_store(emitter, strands->array,
                   index_add(space, start, index_scale(space, lane, 1, first), 1),
                   woven_vector(space, strands, width, first));
    }
}

/* Where the strand that starts `distance` elements before `last` waits, or -1. */
static int find_strand(const Weave *weave, Strand last, int distance)
{
    const Index *offset = index_scale(&weave->emitter->space, last.offset, 1, -distance);
    for (int i = weave->waiting.count - 1; i >= 0; i--)
        if (weave->waiting.at[i].array == last.array && weave->waiting.at[i].offset == offset)
            return i;
    return -1;
}

void weave_store(Weave *weave, Strand strand)
{
    int64_t width;
    if (!index_lane_stride(strand.offset, &width) || width < 2 || width > MOST_WOVEN) {
        emit_store(weave->emitter, strand.array, strand.offset, strand.element);
        return;
    }
    VECTOR_PUSH(weave->emitter->space.arena, &weave->waiting, strand);
    for (int distance = 1; distance < width; distance++)
        if (find_strand(weave, strand, distance) < 0)
            return;

    Strand strands[MOST_WOVEN];
    for (int distance = 0; distance < width; distance++) {
        Strand *found = &weave->waiting.at[find_strand(weave, strand, distance)];
        strands[width - 1 - distance] = *found;
        *found = weave->waiting.at[--weave->waiting.count];
    }
    store_woven(weave->emitter, strands, (int)width);
}

void weave_finish(Weave *weave)
{
    for (int i = 0; i < weave->waiting.count; i++) {
        Strand strand = weave->waiting.at[i];
        emit_store(weave->emitter, strand.array, strand.offset, strand.element);
    }
    weave->waiting.count = 0;
}
