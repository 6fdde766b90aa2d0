#include "cpu/product/generator.h"

#include "base/integer.h"
#include "kir/notation.h"

/* Indices */

KirValue *generator_value(Generator *generator, const Index *index)
{
    return index_value(&generator->emitter.space, index);
}

const Index *generator_at_most(Generator *generator, const Index *index, int64_t most)
{
    if (index->high <= most)
        return index;
    KirValue *value = with_bits(KIR_MIN, generator_value(generator, index), most);
    return index_opaque(&generator->emitter.space, value, most + 1, 1, 0);
}

const Index *generator_within(Generator *generator, const Index *index, const Index *part,
                              Parts parts)
{
    return index_add(&generator->emitter.space, index, part, -parts.size);
}

const Index *generator_lanes(Generator *generator, const Index *first, int count)
{
    IndexSpace *space = &generator->emitter.space;
    return index_add(space, first, index_lane(space, count), 1);
}

KirValue *generator_step(Generator *generator, KirValue *address, const Index *index,
                         int64_t stride)
{
    const Index *distance = index_scale(&generator->emitter.space, index, stride, 0);
    return add(address, generator_value(generator, distance));
}

/* Control */

IndexRange generator_range(Generator *generator, int64_t count)
{
    return generator_part(generator, index_constant(&generator->emitter.space, 0), count, count);
}

IndexRange generator_part(Generator *generator, const Index *part, int64_t size, int64_t total)
{
    IndexSpace *space = &generator->emitter.space;
    const Index *limit = index_scale(space, part, size, size);
    return (IndexRange){
        index_scale(space, part, size, 0),
        limit->low >= total
            ? kir_integer(generator->builder, KIR_I64, total)
            : generator_value(generator, generator_at_most(generator, limit, total)),
        total};
}

KirValue *generator_length(Generator *generator, IndexRange range)
{
    return subtract(range.limit, generator_value(generator, range.first));
}

static void note_block(Generator *generator, bool is_open)
{
    VECTOR_PUSH(generator->emitter.space.arena, &generator->open, is_open);
}

const Index *generator_for(Generator *generator, IndexRange range)
{
    KirValue *first = generator_value(generator, range.first);
    int64_t begin, end;
    bool is_single =
        kir_is_constant(first, &begin) && kir_is_constant(range.limit, &end) && end == begin + 1;
    note_block(generator, !is_single);
    if (is_single)
        return range.first;
    KirValue *counter = kir_for(generator->builder, first, range.limit, 1);
    return index_counter(&generator->emitter.space, counter, range.bound, 0);
}

const Index *generator_for_part(Generator *generator, const Index *part, Parts parts)
{
    if (parts.size > 1)
        return generator_for(generator, generator_part(generator, part, parts.size, parts.total));
    note_block(generator, false);
    return part;
}

Segment generator_for_segments(Generator *generator, const Index *block)
{
    const ProductPlan *plan = generator->plan;
    const Index *segment = generator_for_part(generator, block, plan->blocks);
    Division place = index_divide(&generator->emitter.space, segment, plan->pieces.count);
    return (Segment){place.quotient, place.remainder,
                     generator_within(generator, segment, block, plan->blocks)};
}

void generator_if(Generator *generator, KirValue *condition)
{
    int64_t holds;
    bool is_sure = kir_is_constant(condition, &holds) && holds;
    note_block(generator, !is_sure);
    if (!is_sure)
        kir_if(generator->builder, condition);
}

void generator_if_last(Generator *generator, const Index *part, Parts parts)
{
    generator_if(generator, has_bits(generator_value(generator, part), parts.count - 1));
}

void generator_end(Generator *generator)
{
    if (generator->open.at[--generator->open.count])
        kir_end(generator->builder);
}

/* Panels */

bool generator_next_panels(Generator *generator, const Index *task, PanelLoop *loop)
{
    const ProductPlan *plan = generator->plan;
    int width = (int)plan_panel_columns(plan), rest = (int)(plan->panels.total % width);
    int64_t whole = plan->panels.total / width;
    if (loop->panel)
        generator_end(generator);
    if (!loop->panel && whole > 0) {
        IndexRange range = generator_part(generator, task, plan->column_tasks.size, whole);
        *loop = (PanelLoop){generator_for(generator, range), width};
        return true;
    }
    if (rest == 0 || loop->columns == rest)
        return false;
    generator_if_last(generator, task, plan->column_tasks);
    *loop = (PanelLoop){index_constant(&generator->emitter.space, whole), rest};
    return true;
}

void generator_place_panel(Generator *generator, ProductBlock block, PanelLoop loop, TileSite *site)
{
    const ProductPlan *plan = generator->plan;
    site->panel = loop.panel;
    site->columns = loop.columns;
    site->position.at[LEVEL_COLUMNS] =
        index_scale(&generator->emitter.space, loop.panel, plan_panel_columns(plan), 0);
    site->packed_at[RIGHT] =
        generator_within(generator, loop.panel, block.column_task, plan->column_tasks);
}

Tile generator_tile(Generator *generator, TileSite site, int rows)
{
    const ProductPlan *plan = generator->plan;
    bool is_inner = plan->method == METHOD_INNER;
    int vectors = is_inner ? site.columns : (int)divide_up(site.columns, plan->lanes);
    bool is_padded = is_inner || plan->packings[RIGHT] != PACK_NOTHING;
    return (Tile){generator->builder,
                  plan->arithmetic,
                  rows,
                  vectors,
                  plan->lanes,
                  is_padded ? plan->lanes : site.columns - (vectors - 1) * plan->lanes};
}

/* Elements */

const Point *generator_point(Generator *generator, ArrayRole array, Position position)
{
    IndexSpace *space = &generator->emitter.space;
    const Product *product = generator->plan->product;
    const Index *indices[MAX_CONTRACTION_AXES];
    for (int name = 0; name < LEVEL_COUNT; name++) {
        const Level *level = &generator->plan->levels[name];
        const Index *rest = position.at[name] ? position.at[name] : index_constant(space, 0);
        for (int i = 0; i < level->count; i++) {
            int a = level->axes[i];
            Division digits = i + 1 < level->count
                                  ? index_divide(space, rest, product->axes.at[a].loop.size)
                                  : (Division){NULL, rest};
            indices[a] = digits.remainder;
            rest = digits.quotient;
        }
    }
    return product_point(product, &generator->emitter, array, indices);
}

Element generator_factor(Generator *generator, Side side, Position position)
{
    ArrayRole array = generator->plan->operands[side];
    Element element =
        emit_element(&generator->emitter, generator->plan->product->fusion.hero->operands[array],
                     generator_point(generator, array, position));
    return element_convert(generator->builder, element, generator->plan->factors[side]);
}

/* It emits the element afresh to see what that reads. Nothing uses the element, so its code goes.
 */
KirValue *generator_address(Generator *generator, Side side, Position position)
{
    const ProductPlan *plan = generator->plan;
    const ProductOperand *operand = plan_operand(plan, side);
    Array *array = generator->emitter.parameters[operand->parameter];
    generator->emitter.known = (Table){0};
    array->last_read = NULL; /* a hole or a mask may keep this element from being read */
    product_emit_unpadded(plan->product, &generator->emitter, plan->operands[side],
                          generator_point(generator, plan->operands[side], position));
    return array->last_read ? generator_step(generator, array->address, array->last_read,
                                             type_size(operand->stored))
                            : array->address;
}
