/* The IR's operations on whole values, applied to each part of an element. */
#include "emit/element/lanes.h"

Element lanes_splat(KirBuilder *builder, Element element, int lanes)
{
    for (int part = 0; part < 2 && element.parts[part]; part++)
        element.parts[part] = kir_splat(builder, element.parts[part], lanes);
    return element;
}

Element lanes_extract(KirBuilder *builder, Element element, int lane)
{
    for (int part = 0; part < 2 && element.parts[part]; part++)
        element.parts[part] = kir_extract(builder, element.parts[part], lane);
    return element;
}

Element lanes_shuffle(KirBuilder *builder, Element a, Element b, int lanes, const int64_t *from)
{
    /* A pred may live in a mask register, whose lanes do not move. */
    if (a.type == TYPE_PRED) {
        Element moved = lanes_shuffle(builder, element_convert(builder, a, TYPE_S32),
                                      element_convert(builder, b, TYPE_S32), lanes, from);
        return element_convert(builder, moved, TYPE_PRED);
    }
    for (int part = 0; part < 2 && a.parts[part]; part++)
        a.parts[part] = kir_shuffle(builder, kir_splat(builder, a.parts[part], lanes),
                                    kir_splat(builder, b.parts[part], lanes), from);
    return a;
}

Element lanes_unzip(KirBuilder *builder, Element a, Element b, int lanes, int parity)
{
    int64_t from[KIR_MAX_LANES];
    for (int lane = 0; lane < KIR_MAX_LANES; lane++)
        from[lane] = 2 * lane + parity;
    return lanes_shuffle(builder, a, b, lanes, from);
}

Element lanes_exchange(KirBuilder *builder, Element element, int lanes, int distance)
{
    int64_t from[KIR_MAX_LANES];
    for (int lane = 0; lane < KIR_MAX_LANES; lane++)
        from[lane] = lane ^ distance;
    return lanes_shuffle(builder, element, element, lanes, from);
}

/* Interleaves the low (0) or the high (1) halves of each block of `a` and `b`. */
static Element zip_in_blocks(KirBuilder *builder, Element a, Element b, int lanes, int block,
                             int half)
{
    int64_t from[KIR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        from[lane] = lane % 2 * lanes + lane - lane % block + (half * block + lane % block) / 2;
    return lanes_shuffle(builder, a, b, lanes, from);
}

static Element unzip_blocks(KirBuilder *builder, Element a, Element b, int lanes, int block,
                            int parity)
{
    int64_t from[KIR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        from[lane] = (lane / block * 2 + parity) * block + lane % block;
    return lanes_shuffle(builder, a, b, lanes, from);
}

/* Processors shuffle fastest within blocks of 16 bytes, or by whole blocks. So this transposes the
 * squares within blocks, and then the square of blocks. */
void lanes_transpose(KirBuilder *builder, Element *vectors, int lanes)
{
    int block = 16 / kir_scalar_size(vectors->parts[0]->type.scalar), blocks = lanes / block;
    Element old[KIR_MAX_LANES];
    for (int done = 1; done < block; done *= 2) {
        memcpy(old, vectors, lanes * sizeof *old);
        for (int i = 0; i < lanes; i++) {
            const Element *pair = &old[i - i % block + i % block / 2];
            vectors[i] = zip_in_blocks(builder, pair[0], pair[block / 2], lanes, block, i % 2);
        }
    }
    for (int done = 1; done < blocks; done *= 2) {
        memcpy(old, vectors, lanes * sizeof *old);
        for (int i = 0; i < lanes; i++) {
            int turn = i / block * 2;
            const Element *pair = &old[turn % blocks * block + i % block];
            vectors[i] = unzip_blocks(builder, pair[0], pair[block], lanes, block, turn / blocks);
        }
    }
}

KirValue *lanes_below(KirBuilder *builder, int lanes, int count)
{
    int64_t bits[KIR_MAX_LANES];
    for (int lane = 0; lane < KIR_MAX_LANES; lane++)
        bits[lane] = lane < count;
    return kir_lane_constant(builder, (KirType){KIR_PRED, lanes}, bits);
}

ElementVariable lanes_variable(KirBuilder *builder, Element initial, int lanes)
{
    for (int part = 0; part < 2 && initial.parts[part]; part++)
        initial.parts[part] = kir_variable(builder, kir_splat(builder, initial.parts[part], lanes));
    return (ElementVariable){initial};
}

Element lanes_read(KirBuilder *builder, ElementVariable variable)
{
    Element element = variable.parts;
    for (int part = 0; part < 2 && element.parts[part]; part++)
        element.parts[part] = kir_read(builder, element.parts[part]);
    return element;
}

void lanes_write(KirBuilder *builder, ElementVariable variable, Element element)
{
    for (int part = 0; part < 2 && element.parts[part]; part++)
        kir_write(builder, variable.parts.parts[part], element.parts[part]);
}
