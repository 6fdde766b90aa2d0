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
