/* Turns a choice between edits of one array into edits of that array, which can be made in place.
 * where(p, a.at[i].set(v), a) is such a choice, and vmap makes one of every cond and every while.
 *
 * The edits are made whatever the predicate says, and are then undone where it says so. That keeps
 * every bit, and it does not matter who else reads the edited array: the predicate itself may. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"
#include "passes/updates/journal.h"

/* For each instruction of the computation. It keeps the pass linear. */
enum { SEARCH_STEPS = 64 };

typedef struct {
    HloBuilder builder;
    Arena *scratch;
    int count;                     /* of the instructions that were there before */
    HloInstruction **replacements; /* by id */
    const int *whole_uses;
    /* By id, and they grow with the computation. A new instruction is taken to have one use. */
    VECTOR(int) uses, seen_in;
    int search_count;
    int64_t steps_left;
    bool changed;
} Chooser;

/* An operand of a choice, and the steps that made it, from the last back. */
typedef struct {
    HloInstruction *array;
    int count;
    HloInstruction *steps[MOST_STEPS + 1]; /* and after them, the array that they start from */
    JournalEntry entries[MOST_STEPS];      /* with no `old` for a step that need not be undone */
} History;

static bool has_one_use(const Chooser *chooser, const HloInstruction *array)
{
    while (chooser->uses.at[array->id] == 1 && array->op == HLO_RESHAPE)
        array = array->operands[0];
    return chooser->uses.at[array->id] == 1;
}

/* Follows both arrays back, a step at a time, until they meet. */
static bool find_common_origin(History *sides)
{
    for (int side = 0; side < 2; side++)
        sides[side].steps[sides[side].count = 0] = without_reshapes(sides[side].array);
    for (int side = 0, stuck = 0; stuck < 2; side = !side) {
        History *own = &sides[side], *other = &sides[!side];
        HloInstruction *oldest = own->steps[own->count];
        HloInstruction *target = own->count < MOST_STEPS ? journal_target(oldest) : NULL;
        stuck = target ? 0 : stuck + 1;
        if (target)
            oldest = own->steps[++own->count] = target;
        for (int i = 0; i <= other->count; i++) {
            if (other->steps[i] == oldest) {
                other->count = i;
                return own->count + other->count > 0;
            }
        }
    }
    return false;
}

static bool have_one_place(const HloInstruction *a, const HloInstruction *b)
{
    return is_edit(a) && is_edit(b) && place_equal(place_of_edit(a), place_of_edit(b));
}

/* Of several edits at one place, only the earliest is undone. */
static void fill_entries(HloBuilder *builder, History *history)
{
    for (int i = 0; i < history->count; i++) {
        bool repeats = false;
        for (int earlier = i + 1; earlier < history->count && !repeats; earlier++)
            repeats = have_one_place(history->steps[i], history->steps[earlier]);
        history->entries[i] =
            repeats ? (JournalEntry){0} : journal_entry(builder, history->steps[i]);
    }
}

/* Whether the last step has no other user, and its values can be read without making it. */
static bool can_skip_last_step(const Chooser *chooser, const History *history)
{
    return has_one_use(chooser, history->array) && is_edit(history->steps[0]) &&
           !place_overlaps(place_of_edit(history->steps[0]));
}

/* Takes back the steps, except where `keeps` holds. That may be NULL. */
static HloInstruction *undo(Chooser *chooser, const History *history, HloInstruction *keeps)
{
    HloBuilder *builder = &chooser->builder;
    HloInstruction *array = history->array;
    for (int i = 0; i < history->count; i++) {
        Place place = history->entries[i].place;
        HloInstruction *values = history->entries[i].old;
        if (!values)
            continue;
        if (keeps)
            values = hlo_select(builder, place_read(builder, place, keeps),
                                place_read(builder, place, array), values);
        if (keeps && array == history->array && can_skip_last_step(chooser, history) &&
            have_one_place(history->steps[i], history->steps[0]))
            array = history->steps[0]->operands[0];
        array = place_write(builder, place, array, values);
    }
    return array;
}

/* Whether `array` can be computed before `edit`, with no effect moved. */
static bool can_precede(Chooser *chooser, HloInstruction *array, const HloInstruction *edit)
{
    HloInstructions stack = {0};
    VECTOR_PUSH(chooser->scratch, &stack, array);
    int search = ++chooser->search_count;
    while (stack.count > 0) {
        const HloInstruction *next = stack.at[--stack.count];
        if (next == edit || --chooser->steps_left < 0 || hlo_has_effect(next))
            return false;
        for (int k = 0; k < next->operand_count; k++) {
            if (chooser->seen_in.at[next->operands[k]->id] != search)
                VECTOR_PUSH(chooser->scratch, &stack, next->operands[k]);
            chooser->seen_in.at[next->operands[k]->id] = search;
        }
    }
    return true;
}

/* Two histories cannot both overwrite their origin. So one of them is not carried out, or else is
 * undone before the other begins. Returns the other, and fills the entries of both. */
static int take_turns(Chooser *chooser, History *sides)
{
    int second = -1;
    bool undoes_first = false;
    for (int side = 0; side < 2 && second < 0; side++) {
        const History *first = &sides[!side];
        if (sides[side].count > 0 &&
            (first->count == 0 || (first->count == 1 && can_skip_last_step(chooser, first))))
            second = side;
    }
    for (int side = 0; side < 2 && second < 0; side++) {
        const HloInstruction *step = sides[side].steps[sides[side].count - 1];
        undoes_first = is_edit(step) && can_precede(chooser, sides[!side].array, step);
        second = undoes_first ? side : -1;
    }
    second = second > 0;
    fill_entries(&chooser->builder, &sides[!second]);
    if (undoes_first) {
        HloInstruction *edit = sides[second].steps[sides[second].count - 1];
        edit->operands[0] =
            hlo_reshape(&chooser->builder, undo(chooser, &sides[!second], NULL), hlo_dims(edit));
    }
    fill_entries(&chooser->builder, &sides[second]);
    return second;
}

static HloInstruction *negation(HloBuilder *builder, HloInstruction *predicate)
{
    HloInstruction *no = build_zeros(builder, predicate->shape);
    return hlo_compare(builder, COMPARE_EQ, predicate, no);
}

static HloInstruction *choose_between_edits(Chooser *chooser, const HloInstruction *select)
{
    HloBuilder *builder = &chooser->builder;
    History sides[2];
    sides[0].array = select->operands[1];
    sides[1].array = select->operands[2];
    if (!find_common_origin(sides))
        return NULL;
    int kept = take_turns(chooser, sides);
    HloInstruction *keeps = kept ? negation(builder, select->operands[0]) : select->operands[0];
    HloInstruction *array = undo(chooser, &sides[kept], keeps);
    const History *other = &sides[!kept];
    for (int i = 0; i < other->count; i++) {
        if (!other->entries[i].old)
            continue;
        Place place = other->entries[i].place;
        HloInstruction *values =
            hlo_select(builder, place_read(builder, place, keeps),
                       place_read(builder, place, array), place_read(builder, place, other->array));
        array = place_write(builder, place, array, values);
    }
    return array;
}

/* where(arange(n) == i, v, a) is another spelling of a.at[i].set(v). It is better only if `a` is in
 * memory already, and can be overwritten. */
static HloInstruction *choose_one_hot(Chooser *chooser, const HloInstruction *select,
                                      int whole_uses)
{
    HloBuilder *builder = &chooser->builder;
    HloInstruction *values = select->operands[1], *array = select->operands[2];
    Place place;
    if (values->op != HLO_BROADCAST || whole_uses > 1 || !is_in_memory(array) ||
        !place_of_one_hot(builder->arena, select->operands[0], &place))
        return NULL;
    return place_write(builder, place, array, place_read(builder, place, values));
}

/* The gradient of a choice splits an array in two, where(p, a, 0) and where(p, 0, a). */

/* Which operand of such a select is the array; or 0 for any other instruction. */
static int passed_operand(const HloInstruction *mask)
{
    if (mask->op != HLO_SELECT || mask->operands[0]->op != HLO_BROADCAST)
        return 0;
    for (int k = 1; k <= 2; k++)
        if (is_in_memory(mask->operands[k]) && is_all_zeros(mask->operands[3 - k]))
            return k;
    return 0;
}

static HloInstruction *read_through_mask(HloBuilder *builder, const HloInstruction *read)
{
    const HloInstruction *mask = read->operands[0];
    if (!passed_operand(mask) ||
        shape_element_count(read->shape) > shape_element_count(mask->shape) / SMALL_PART)
        return NULL;
    HloInstruction *parts[3];
    HloInstruction **operands = ARENA_COPY(builder->arena, read->operands, read->operand_count);
    for (int k = 0; k < 3; k++) {
        operands[0] = mask->operands[k];
        parts[k] = build_like(builder, read, operands);
    }
    return hlo_select(builder, parts[0], parts[1], parts[2]);
}

/* The sum of the halves is the whole. If one of them is edited, it is an edit of the whole. */
static HloInstruction *join_halves(HloBuilder *builder, HloInstruction *half, HloInstruction *other)
{
    int passed = passed_operand(half);
    bool is_edited =
        passed && is_edit(other) && journal_target(other) && !place_overlaps(place_of_edit(other));
    const HloInstruction *rest = is_edited ? other->operands[0] : other;
    if (!passed || passed_operand(rest) != 3 - passed || rest->operands[0] != half->operands[0] ||
        rest->operands[3 - passed] != half->operands[passed])
        return NULL;
    if (!is_edited)
        return half->operands[passed];
    Place place = place_of_edit(other);
    HloInstruction *values = hlo_binary(builder, HLO_ADD, place_read(builder, place, half),
                                        place_read(builder, place, other));
    return place_write(builder, place, half->operands[passed], values);
}

static bool is_large(const HloInstruction *array)
{
    return shape_is_array(array->shape) && shape_element_count(array->shape) >= LEAST_EDITED;
}

static HloInstruction *rewrite(Chooser *chooser, HloInstruction *instruction)
{
    HloBuilder *builder = &chooser->builder;
    HloInstruction **operands = instruction->operands, *result = NULL;
    int whole_uses = instruction->op == HLO_SELECT ? chooser->whole_uses[operands[2]->id] : 0;
    for (int k = 0; k < instruction->operand_count; k++)
        if (chooser->replacements[operands[k]->id])
            operands[k] = chooser->replacements[operands[k]->id];
    switch (instruction->op) {
    case HLO_SELECT:
        if (!is_large(instruction))
            return NULL;
        result = choose_between_edits(chooser, instruction);
        return result ? result : choose_one_hot(chooser, instruction, whole_uses);
    case HLO_ADD:
        for (int side = 0; side < 2 && !result && is_large(instruction); side++)
            result = join_halves(builder, operands[side], operands[!side]);
        return result;
    case HLO_DYNAMIC_SLICE:
    case HLO_GATHER:
    case HLO_SLICE: return is_large(operands[0]) ? read_through_mask(builder, instruction) : NULL;
    default: return NULL;
    }
}

static void rewrite_all(void *context)
{
    Chooser *chooser = context;
    HloBuilder *builder = &chooser->builder;
    const HloInstructions *instructions = &builder->computation->instructions;
    for (int i = 0; i < chooser->count; i++) {
        builder->location = instructions->at[i]->location;
        HloInstruction *result = rewrite(chooser, instructions->at[i]);
        if (!result)
            continue;
        result = hlo_reshape(builder, result, hlo_dims(instructions->at[i]));
        while (chooser->uses.count < instructions->count) {
            VECTOR_PUSH(chooser->scratch, &chooser->uses, 1);
            VECTOR_PUSH(chooser->scratch, &chooser->seen_in, 0);
        }
        chooser->uses.at[result->id] += chooser->uses.at[i] - 1;
        chooser->replacements[i] = result;
        chooser->changed = true;
    }
}

static bool has_a_large_choice(const HloComputation *computation)
{
    for (int i = 0; i < computation->instructions.count; i++)
        if (computation->instructions.at[i]->op == HLO_SELECT &&
            is_large(computation->instructions.at[i]))
            return true;
    return false;
}

/* Callees come first, so that an inner loop's own choices are edits already. */
Status pass_choose_in_place(HloModule *module, bool *out_changed)
{
    Arena *scratch = arena_create_child(module->arena);
    bool changed = false;
    for (int c = 0; c < module->computations.count; c++) {
        HloComputation *computation = module->computations.at[c];
        if (!has_a_large_choice(computation))
            continue;
        int count = computation->instructions.count;
        Chooser chooser = {.builder = hlo_builder(computation),
                           .scratch = scratch,
                           .count = count,
                           .replacements = ARENA_ARRAY(scratch, HloInstruction *, count),
                           .whole_uses = count_whole_uses(scratch, computation),
                           .uses = {hlo_count_uses(scratch, computation), count, count},
                           .seen_in = {ARENA_ARRAY(scratch, int, count), count, count},
                           .steps_left = (int64_t)SEARCH_STEPS * count};
        TRY(hlo_builder_guard(&chooser.builder, rewrite_all, &chooser));
        if (chooser.changed) {
            hlo_substitute(computation, count, chooser.replacements);
            changed = true;
        }
    }
    arena_destroy(scratch);
    if (changed) {
        hlo_module_prune(module);
        *out_changed = true;
    }
    return STATUS_OK;
}
