#include "cpu/product/tile.h"

#include "kir/notation.h"

static ElementPlace place_at(Words words, int64_t distance, int lanes, int count)
{
    return (ElementPlace){with_bits(KIR_ADD, words.address, distance), count ? lanes : 1,
                          count ? count : 1, 1, .invariant = words.is_invariant};
}

static Element load_parts(Words words, int64_t distance, int lanes, int count)
{
    KirBuilder *builder = builder_of(words.address);
    if (!words.imaginary)
        return element_load(builder, words.type, place_at(words, distance, lanes, count));
    Element element = {words.type};
    for (int i = 0; i < 2; i++, distance += words.imaginary)
        element.parts[i] = element_load(builder, type_real_part(words.type),
                                        place_at(words, distance, lanes, count))
                               .parts[0];
    return element;
}

Element words_load(Words words, int64_t distance, int lanes, int count)
{
    Element element = load_parts(words, distance, lanes, count);
    if (words.is_conjugated && element.parts[1])
        element.parts[1] = negate(kir_splat(builder_of(words.address), element.parts[1], lanes));
    return element;
}

void words_store(Words words, int64_t distance, Element element, int lanes, int count)
{
    KirBuilder *builder = builder_of(words.address);
    if (!words.imaginary) {
        element_store(builder, element, place_at(words, distance, lanes, count));
        return;
    }
    for (int i = 0; i < 2; i++, distance += words.imaginary)
        element_store(builder, (Element){type_real_part(element.type), {element.parts[i]}},
                      place_at(words, distance, lanes, count));
}

static int64_t vector_size(const Tile *tile, ElementType type)
{
    return (int64_t)tile->lanes * type_size(type_real_part(type));
}

void tile_open(Tile *tile, const Words *start)
{
    static const int64_t zero[2];
    KirBuilder *builder = tile->builder;
    ElementType type = tile->arithmetic.sum;
    tile->sums = ARENA_ARRAY(kir_arena(builder), ElementVariable, tile->rows * tile->vectors);
    for (int v = 0; v < tile->vectors; v++) {
        Element first =
            start ? words_load(*start, v * vector_size(tile, type), tile->lanes, tile->lanes)
                  : element_constant(builder, type, zero);
        for (int r = 0; r < tile->rows; r++)
            tile->sums[r * tile->vectors + v] = lanes_variable(builder, first, tile->lanes);
    }
}

Element tile_read(const Tile *tile, int row, int vector)
{
    return lanes_read(tile->builder, tile->sums[row * tile->vectors + vector]);
}

void tile_write(const Tile *tile, int row, int vector, Element sums)
{
    lanes_write(tile->builder, tile->sums[row * tile->vectors + vector], sums);
}

/* Steps */

static Element add_product(Arithmetic arithmetic, Element sum, Element left, Element right)
{
    KirValue *const *a = left.parts, *const *b = right.parts, **total = sum.parts;
    if (arithmetic.is_signed) {
        KirValue *offset = integer(a[0], BYTE_OFFSETS);
        KirValue *excess =
            kir_ternary(builder_of(offset), arithmetic.op, offset, b[0], integer(offset, 0));
        total[0] = kir_ternary(builder_of(offset), arithmetic.op, binary(KIR_XOR, a[0], offset),
                               b[0], subtract(total[0], excess));
    } else if (arithmetic.terms > 1) {
        KirValue *words[] = {a[0], b[0]};
        total[0] = kir_ternary(builder_of(a[0]), arithmetic.op, words[arithmetic.exchanges],
                               words[!arithmetic.exchanges], total[0]);
    } else if (type_is_complex(sum.type)) {
        total[0] = subtract_product(multiply_add(a[0], b[0], total[0]), a[1], b[1]);
        total[1] = multiply_add(a[1], b[0], multiply_add(a[0], b[1], total[1]));
    } else {
        total[0] = type_is_float(sum.type) ? multiply_add(a[0], b[0], total[0])
                                           : add(total[0], multiply(a[0], b[0]));
    }
    return sum;
}

/* `depth` is how many lanes hold terms, if those lie along the lanes and do not fill them. */
static Element load_word(const Tile *tile, const Factors *factors, int row, int vector,
                         KirValue *step, int depth)
{
    static const int64_t zero[2];
    KirBuilder *builder = tile->builder;
    KirValue *progress = with_bits(KIR_MUL, step, factors->step_stride);
    int64_t distance = row * factors->row_stride + vector * factors->vector_stride;
    int count = depth ? depth : vector == tile->vectors - 1 ? tile->last_count : tile->lanes;
    Words words = factors->words;
    KirValue *is_wanted = kir_integer(builder, KIR_PRED, true);
    if (factors->present && factors->present[row] != is_wanted) {
        is_wanted = factors->present[row];
        int64_t in_row = vector * factors->vector_stride;
        KirValue *start = with_bits(KIR_ADD, words.address, distance - in_row);
        words.address = choose(is_wanted, start, factors->stand_in);
        distance = in_row;
    }
    words.address = add(words.address, progress);
    if (depth)
        is_wanted = both(lanes_below(builder, tile->lanes, depth), is_wanted);
    Element word = words_load(words, distance, tile->lanes, factors->fills_lanes ? count : 0);
    word = lanes_splat(builder, element_convert(builder, word, tile->arithmetic.word), tile->lanes);
    return element_select(builder, is_wanted, word, element_constant(builder, word.type, zero));
}

static void add_step(Tile *tile, const Factors *left, const Factors *right, KirValue *step,
                     int depth)
{
    Element rights[MOST_TILE_VECTORS], word = {0};
    for (int i = 0; i < right->fetched.count; i++)
        kir_prefetch(tile->builder, with_bits(KIR_ADD,
                                              add(right->words.address,
                                                  with_bits(KIR_MUL, step, right->step_stride)),
                                              right->fetched.first + i * right->fetched.stride));
    for (int v = 0; v < tile->vectors; v++)
        rights[v] = load_word(tile, right, 0, v, step, depth);
    for (int r = 0; r < tile->rows; r++) {
        for (int v = 0; v < tile->vectors; v++) {
            if (v == 0 || left->vector_stride)
                word = load_word(tile, left, r, v, step, depth);
            tile_write(tile, r, v,
                       add_product(tile->arithmetic, tile_read(tile, r, v), word, rights[v]));
        }
    }
}

void factors_advance(Factors *factors, KirValue *count)
{
    factors->words.address =
        add(factors->words.address, with_bits(KIR_MUL, count, factors->step_stride));
}

void tile_add_steps(Tile *tile, Factors left, Factors right, KirValue *count, int unroll)
{
    KirValue *turns = with_bits(KIR_UDIV, count, unroll), *turn = integer(count, 0);
    bool loops = turns != integer(count, 1);
    if (loops)
        turn = kir_for(tile->builder, turn, turns, 1);
    left.step_stride *= unroll, right.step_stride *= unroll;
    for (int i = 0; i < unroll; i++) {
        add_step(tile, &left, &right, turn, 0);
        left.words.address = with_bits(KIR_ADD, left.words.address, left.step_stride / unroll);
        right.words.address = with_bits(KIR_ADD, right.words.address, right.step_stride / unroll);
        if (left.present)
            left.present += tile->rows;
    }
    if (loops)
        kir_end(tile->builder);
}

void tile_add_part(Tile *tile, Factors left, Factors right, int count)
{
    add_step(tile, &left, &right, kir_integer(tile->builder, KIR_I64, 0), count);
}

/* Each round halves the lanes that a total is spread over, and puts two vectors' totals in one. */
Element tile_add_lanes(const Tile *tile, int row)
{
    Element totals[MOST_TILE_VECTORS] = {0};
    int count = tile->vectors;
    for (int v = 0; v < count; v++)
        totals[v] = tile_read(tile, row, v);
    for (int spread = tile->lanes; spread > 1; spread /= 2, count = (count + 1) / 2) {
        for (int v = 0; v < count; v += 2) {
            Element a = totals[v], b = totals[v + (v + 1 < count)];
            totals[v / 2] =
                element_binary(HLO_ADD, lanes_unzip(tile->builder, a, b, tile->lanes, 0),
                               lanes_unzip(tile->builder, a, b, tile->lanes, 1));
        }
    }
    return totals[0];
}
