/* Elements in memory. */
#include "base/integer.h"
#include "emit/element/parts.h"

Element element_constant(KirBuilder *builder, ElementType type, const void *bytes)
{
    ElementType part = type_real_part(type);
    KirScalar holder = type_bits(part) == 64 ? KIR_I64 : KIR_I32;
    Element element = {type};
    for (int i = 0; i < (part == type ? 1 : 2); i++) {
        int64_t bits = 0;
        memcpy(&bits, (const char *)bytes + i * type_size(part), type_size(part));
        KirValue *value = kir_constant_bits(builder, holder, bits & low_bits(type_bits(part)));
        element.parts[i] = element_from_bits(part, value).parts[0];
    }
    return element;
}

Element element_zero(KirBuilder *builder, ElementType type)
{
    static const int64_t zero[2];
    return element_constant(builder, type, zero);
}

static KirAccess access_at(ElementType type, ElementPlace place)
{
    bool is_signed = type_kind(type) == KIND_SIGNED && type_bits(type) >= 8;
    return (KirAccess){type_size(type), is_signed, place.count, place.stride, place.invariant};
}

static KirValue *load_real(KirBuilder *builder, ElementType type, ElementPlace place)
{
    KirType holder = {type == TYPE_PRED ? KIR_I32 : element_scalar(type), place.lanes};
    KirAccess access = access_at(type, place);
    KirValue *value = place.offsets ? kir_gather(builder, holder, access, place.address, place.mask,
                                                 place.offsets)
                                    : kir_load(builder, holder, access, place.address, place.mask);
    if (type == TYPE_PRED)
        return compare(KIR_NE, value, integer(value, 0));
    if (type_bits(type) < 8)
        return element_extend(value, type_bits(type), type_kind(type) == KIND_SIGNED);
    return value;
}

static void store_real(KirBuilder *builder, Element element, ElementPlace place)
{
    KirValue *value = type_bits(element.type) < 8 ? element_bits(element) : element.parts[0];
    kir_store(builder, access_at(element.type, place), place.address,
              kir_splat(builder, value, place.lanes));
}

/* Adjacent complex numbers move as two whole vectors, which are then sorted into their parts. */
static bool is_dense(ElementPlace place)
{
    return place.lanes > 1 && place.stride == 1 && !place.offsets && !place.mask;
}

static ElementPlace half_of(ElementPlace place, ElementType part, int half)
{
    place.address = with_bits(KIR_ADD, place.address, half * place.lanes * type_size(part));
    place.count = (int)clamp_int(2 * place.count - half * place.lanes, 0, place.lanes);
    return place;
}

static ElementPlace part_of(ElementPlace place, ElementType part, int index)
{
    place.address = with_bits(KIR_ADD, place.address, index * type_size(part));
    place.stride *= 2;
    if (place.offsets)
        place.offsets = with_bits(KIR_SHL, place.offsets, 1);
    return place;
}

Element element_load(KirBuilder *builder, ElementType type, ElementPlace place)
{
    ElementType part = type_real_part(type);
    if (part == type)
        return element_of(type, load_real(builder, type, place));
    Element element = {type};
    if (!is_dense(place)) {
        for (int i = 0; i < 2; i++)
            element.parts[i] = load_real(builder, part, part_of(place, part, i));
        return element;
    }
    ElementPlace upper = half_of(place, part, 1);
    KirValue *first = load_real(builder, part, half_of(place, part, 0));
    KirValue *second = upper.count ? load_real(builder, part, upper) : first;
    for (int i = 0; i < 2; i++) {
        int64_t lanes[KIR_MAX_LANES];
        for (int lane = 0; lane < place.lanes; lane++)
            lanes[lane] = 2 * lane + i;
        element.parts[i] = kir_shuffle(builder, first, second, lanes);
    }
    return element;
}

static void store_half(KirBuilder *builder, Element element, ElementPlace place, int half)
{
    ElementType part = type_real_part(element.type);
    place = half_of(place, part, half);
    if (place.count == 0)
        return;
    int64_t lanes[KIR_MAX_LANES];
    for (int lane = 0; lane < place.lanes; lane++)
        lanes[lane] = lane % 2 * place.lanes + (half * place.lanes + lane) / 2;
    KirValue *real = kir_splat(builder, element.parts[0], place.lanes);
    store_real(builder, element_of(part, kir_shuffle(builder, real, element.parts[1], lanes)),
               place);
}

void element_store(KirBuilder *builder, Element element, ElementPlace place)
{
    ElementType part = type_real_part(element.type);
    if (part == element.type) {
        store_real(builder, element, place);
        return;
    }
    for (int i = 0; i < 2; i++) {
        if (is_dense(place))
            store_half(builder, element, place, i);
        else
            store_real(builder, element_part(element, i), part_of(place, part, i));
    }
}
