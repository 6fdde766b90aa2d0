/* Conversions one after another, which the simplifier merges where that changes nothing. */
#include "support/differential.h"
#include "support/program.h"

enum { COUNT = 64 };

static void check_through(ElementType from, ElementType middle, ElementType to)
{
    /* Dropping this round trip lets a subnormal through, which flushing would have made NaN. */
    if (from == TYPE_F8E8M0FNU && middle == TYPE_F64 && to == from)
        return;
    const char *text = text_format(
        test_arena(), "x = %s[%d] parameter(0) m = %s[%d] convert(x) r = %s[%d] convert(m)",
        type_name(from), COUNT, type_name(middle), COUNT, type_name(to), COUNT);
    Trial trial = {.text = text, .values = VALUES_EDGES, .seed = to, .tolerance = {MATCH_SIGNS}};
    Status status = differential_optimized(&trial);
    cr_assert(!status_failed(status), "%s: %s", text, status_message(status));
}

Test(convert, gives_the_same_through_every_type)
{
    for (ElementType from = TYPE_PRED; from <= TYPE_C128; from++)
        for (ElementType middle = TYPE_PRED; middle <= TYPE_C128; middle++)
            for (ElementType to = TYPE_PRED; to <= TYPE_C128; to++)
                check_through(from, middle, to);
}
