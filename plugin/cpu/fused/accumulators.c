/* Accumulating, and combining the slots and the lanes at the end. */
#include "cpu/fused/accumulators.h"

#include "base/integer.h"

static int value_count(const Accumulators *accumulators)
{
    return accumulators->values ? accumulators->owners * accumulators->slots * accumulators->width
                                : 0;
}

static Element *values_of(const Accumulators *accumulators, const NestFold *fold, int owner,
                          int slot)
{
    size_t row = (size_t)owner * accumulators->slots + slot;
    return accumulators->values + row * accumulators->width + fold->first;
}

void accumulators_add_fold(Accumulators *accumulators, const HloInstruction *instruction,
                           Array *const *results)
{
    NestFold fold = {instruction, reducer_of(instruction), results, accumulators->width};
    accumulators->width += fold.reducer.count;
    VECTOR_PUSH(accumulators->emitter->space.arena, &accumulators->folds, fold);
}

static Element initial_value(Emitter *emitter, const NestFold *fold, int k)
{
    const HloInstruction *initial = fold->instruction->operands[fold->reducer.count + k];
    return reducer_widen(emitter->space.builder, &fold->reducer,
                         emit_only_element(emitter, initial));
}

/* A fold in several parts must count its initial value once, at the end. Picking it again and again
 * does a selection no harm. */
static bool starts_from_identity(const Accumulators *accumulators, const NestFold *fold)
{
    return fold->reducer.kind == REDUCER_MONOID &&
           (accumulators->across_lanes || accumulators->slots > 1);
}

void accumulators_open(Accumulators *accumulators, int owners)
{
    Emitter *emitter = accumulators->emitter;
    Arena *arena = emitter->space.arena;
    accumulators->owners = owners;
    accumulators->values =
        ARENA_ARRAY(arena, Element, (size_t)owners * accumulators->slots * accumulators->width);
    for (int f = 0; f < accumulators->folds.count; f++) {
        NestFold *fold = &accumulators->folds.at[f];
        fold->tallies = ARENA_ARRAY(arena, Tally, owners);
        for (int owner = 0; owner < owners; owner++)
            fold->tallies[owner] = tally_open(emitter->space.builder, &fold->reducer,
                                              accumulators->terms, emitter->space.vector.lanes);
        for (int k = 0; k < fold->reducer.count; k++) {
            Element seed = starts_from_identity(accumulators, fold)
                               ? element_constant(emitter->space.builder, fold->reducer.type,
                                                  reducer_identity(arena, &fold->reducer).data)
                               : initial_value(emitter, fold, k);
            for (int row = 0; row < owners * accumulators->slots; row++)
                values_of(accumulators, fold, 0, row)[k] = seed;
        }
    }
}

void accumulators_take(Accumulators *accumulators, int owner, int slot, const Point *point,
                       int count)
{
    Emitter *emitter = accumulators->emitter;
    IndexSpace *space = &emitter->space;
    bool is_partial = accumulators->across_lanes && count < space->vector.lanes;
    KirValue *mask = is_partial ? lanes_below(space->builder, space->vector.lanes, count) : NULL;
    Element *elements = ARENA_ARRAY(space->arena, Element, accumulators->width);
    for (int f = 0; f < accumulators->folds.count; f++) {
        const NestFold *fold = &accumulators->folds.at[f];
        for (int k = 0; k < fold->reducer.count; k++)
            elements[k] =
                reducer_widen(space->builder, &fold->reducer,
                              emit_element(emitter, fold->instruction->operands[k], point));
        reducer_step(space->arena, space->builder, &fold->reducer,
                     values_of(accumulators, fold, owner, slot), elements, mask);
        if (emitter->survey)
            emitter->survey->cost +=
                fold->reducer.computation->instructions.count - 2 * fold->reducer.count;
    }
}

static void store_fold(Emitter *emitter, const NestFold *fold, const Element *values,
                       const Index *offset)
{
    for (int k = 0; k < fold->reducer.count; k++) {
        ElementType type = fold->instruction->operands[k]->shape.type;
        emit_store(emitter, fold->results[k], offset,
                   element_convert(emitter->space.builder, values[k], type));
    }
}

void accumulators_store_running(Accumulators *accumulators, int owner, const Index *offset)
{
    const NestFold *fold = accumulators->folds.at;
    Element total = tally_total(&fold->tallies[owner], *values_of(accumulators, fold, owner, 0));
    store_fold(accumulators->emitter, fold, &total, offset);
}

/* Closing. Only monoids and selections come in parts, so a fold then has at most two values. */

static void merge(const Accumulators *accumulators, const NestFold *fold, Element *values,
                  const Element *others)
{
    IndexSpace *space = &accumulators->emitter->space;
    reducer_merge(space->arena, space->builder, &fold->reducer, values, others);
}

/* Leaves the total in the first slot. */
static Element *merge_slots(const Accumulators *accumulators, const NestFold *fold, int owner)
{
    for (int half = accumulators->slots / 2; half > 0; half /= 2)
        for (int slot = 0; slot < half; slot++)
            merge(accumulators, fold, values_of(accumulators, fold, owner, slot),
                  values_of(accumulators, fold, owner, slot + half));
    return values_of(accumulators, fold, owner, 0);
}

bool accumulators_need_runs(const Accumulators *accumulators, int64_t terms)
{
    for (int f = 0; accumulators->values && f < accumulators->folds.count; f++)
        if (tally_is_needed(&accumulators->folds.at[f].reducer, terms))
            return true;
    return false;
}

void accumulators_settle(Accumulators *accumulators)
{
    for (int f = 0; f < accumulators->folds.count; f++) {
        const NestFold *fold = &accumulators->folds.at[f];
        if (!tally_is_needed(&fold->reducer, accumulators->terms))
            continue;
        for (int owner = 0; owner < accumulators->owners; owner++) {
            Element *partial = merge_slots(accumulators, fold, owner);
            tally_settle(&fold->tallies[owner], partial);
            for (int slot = 1; slot < accumulators->slots; slot++)
                *values_of(accumulators, fold, owner, slot) = *partial;
        }
    }
}

/* Leaves the total of owner `first` + i in lane i of owner `first`. Each round halves both the
 * number of vectors and the number of lanes that an owner has in them. */
static void merge_lanes(const Accumulators *accumulators, const NestFold *fold, int first,
                        int count)
{
    KirBuilder *builder = accumulators->emitter->space.builder;
    int lanes = accumulators->emitter->space.vector.lanes;
    for (int distance = lanes / 2, left = count; distance > 0;
         distance /= 2, left = (left + 1) / 2) {
        for (int i = 0; i < left; i += 2) {
            const Element *a = values_of(accumulators, fold, first + i, 0);
            const Element *b =
                values_of(accumulators, fold, first + (int)min_int(i + 1, left - 1), 0);
            Element even[2], odd[2];
            for (int k = 0; k < fold->reducer.count; k++) {
                even[k] = count == 1 ? a[k] : lanes_unzip(builder, a[k], b[k], lanes, 0);
                odd[k] = count == 1 ? lanes_exchange(builder, a[k], lanes, distance)
                                    : lanes_unzip(builder, a[k], b[k], lanes, 1);
            }
            merge(accumulators, fold, even, odd);
            memcpy(values_of(accumulators, fold, first + i / 2, 0), even,
                   fold->reducer.count * sizeof(Element));
        }
    }
}

static Element *finish(const Accumulators *accumulators, const NestFold *fold, int owner)
{
    Element *values = values_of(accumulators, fold, owner, 0);
    if (starts_from_identity(accumulators, fold)) {
        Element total = values[0];
        values[0] = initial_value(accumulators->emitter, fold, 0);
        merge(accumulators, fold, values, &total);
    }
    return values;
}

static void close_across_lanes(Accumulators *accumulators, const NestFold *fold, int first,
                               int count, const Index *const *offsets)
{
    Emitter *emitter = accumulators->emitter;
    IndexSpace *space = &emitter->space;
    merge_lanes(accumulators, fold, first, count);
    const Element *totals = finish(accumulators, fold, first);

    bool are_adjacent = count > 1;
    for (int i = 1; i < count; i++)
        are_adjacent &= offsets[i] == index_scale(space, offsets[0], 1, i);
    if (are_adjacent) {
        store_fold(emitter, fold, totals,
                   index_add(space, offsets[0], index_lane(space, count), 1));
        return;
    }
    for (int i = 0; i < count; i++) {
        Element total[2];
        for (int k = 0; k < fold->reducer.count; k++)
            total[k] = lanes_extract(space->builder, totals[k], i);
        store_fold(emitter, fold, total, offsets[i]);
    }
}

void accumulators_close(Accumulators *accumulators, const Index *const *offsets)
{
    int owners = accumulators->owners, lanes = accumulators->emitter->space.vector.lanes;
    for (int f = 0; f < accumulators->folds.count; f++) {
        const NestFold *fold = &accumulators->folds.at[f];
        for (int owner = 0; owner < owners; owner++) {
            Element *values = merge_slots(accumulators, fold, owner);
            values[0] = tally_total(&fold->tallies[owner], values[0]);
        }

        for (int owner = 0; accumulators->across_lanes && owner < owners; owner += lanes)
            close_across_lanes(accumulators, fold, owner, (int)min_int(lanes, owners - owner),
                               offsets + owner);
        for (int owner = 0; !accumulators->across_lanes && owner < owners; owner++)
            store_fold(accumulators->emitter, fold, finish(accumulators, fold, owner),
                       offsets[owner]);
    }
}

/* Loops */

ElementVariable *accumulators_declare(const Accumulators *accumulators)
{
    IndexSpace *space = &accumulators->emitter->space;
    ElementVariable *variables =
        ARENA_ARRAY(space->arena, ElementVariable, value_count(accumulators));
    for (int i = 0; i < value_count(accumulators); i++)
        variables[i] = lanes_variable(space->builder, accumulators->values[i], space->vector.lanes);
    return variables;
}

void accumulators_read(Accumulators *accumulators, const ElementVariable *variables)
{
    for (int i = 0; i < value_count(accumulators); i++)
        accumulators->values[i] = lanes_read(accumulators->emitter->space.builder, variables[i]);
}

void accumulators_write(const Accumulators *accumulators, const ElementVariable *variables)
{
    for (int i = 0; i < value_count(accumulators); i++)
        lanes_write(accumulators->emitter->space.builder, variables[i], accumulators->values[i]);
}
