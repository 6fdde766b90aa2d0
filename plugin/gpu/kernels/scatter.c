/* Scatters. A thread takes each element of the updates. Where two may meet, it combines its own
 * with the cheapest atomic means that the combiner and the types allow. */
#include "base/integer.h"
#include "emit/element/parts.h"
#include "gpu/kernels/fused.h"
#include "hlo/analysis/match.h"

enum { MOST_LOCKS = 1 << 16 };

typedef struct {
    const HloInstruction *scatter;
    int count; /* of targets */
    int64_t table_size, ballots;

    GpuKernel *kernel;
    Element *arguments; /* of the combiner: the old elements, and then the updates */
    KirValue *offset;
    KirValue *table; /* of locks or of votes */
} Scatter;

static bool only_replaces(Arena *arena, const HloInstruction *scatter)
{
    const HloComputation *combiner = scatter->callees[0];
    const int *uses = hlo_count_uses(arena, combiner);
    for (int k = 0; k < scatter->operand_count / 2; k++)
        if (uses[combiner->parameters.at[k]->id] > 0)
            return false;
    return true;
}

static bool has_one_window(const HloInstruction *scatter)
{
    const HloIndexing *numbers = scatter->attributes.indexing;
    Shape indices = scatter->operands[scatter->operand_count / 2]->shape;
    for (int d = 0; d < indices.rank; d++)
        if (indices.dims[d] > 1 && d != numbers->index_vector_dim &&
            int_list_find(numbers->indices_batching_dims, d) < 0)
            return false;
    return true;
}

static void combine_plainly(const Scatter *update)
{
    GpuKernel *kernel = update->kernel;
    Element *combined = ARENA_ARRAY(kernel->arena, Element, update->count);
    for (int k = 0; k < update->count; k++)
        update->arguments[k] = kernel_load(
            kernel->results[k]->address, update->scatter->operands[k]->shape.type, update->offset);
    element_call(kernel->builder, update->scatter->callees[0], update->arguments, combined);
    for (int k = 0; k < update->count; k++)
        kernel_store(kernel->results[k]->address, update->offset, combined[k]);
}

static void combine_by_atomic_add(const Scatter *update)
{
    Element term = update->arguments[1];
    KirValue *address =
        kernel_address(update->kernel->results[0]->address, term.type, update->offset);
    int64_t part_size = type_size(type_real_part(term.type));
    for (int part = 0; part < 2 && term.parts[part]; part++)
        kir_atomic_add(update->kernel->builder, with_bits(KIR_ADD, address, part * part_size),
                       term.parts[part]);
}

/* A narrow element is swapped together with the others in its word. */
static void combine_by_compare_swap(const Scatter *update)
{
    KirBuilder *builder = update->kernel->builder;
    ElementType type = update->scatter->operands[0]->shape.type;
    ElementType word_type = type_size(type) == 8 ? TYPE_U64 : TYPE_U32;
    int64_t per_word = type_size(word_type) / type_size(type);
    KirValue *array = update->kernel->results[0]->address,
             *word = quotient_of(update->offset, per_word);
    KirValue *guess = kir_variable(builder, kernel_load(array, word_type, word).parts[0]);
    KirValue *shift =
        with_bits(KIR_MUL, remainder_of(update->offset, per_word), 8L * type_size(type));
    shift = convert(shift, guess->type.scalar);

    kir_loop(builder);
    KirValue *seen = kir_read(builder, guess);
    KirValue *bits = with_bits(KIR_AND, binary(KIR_SHR, seen, shift), low_bits(type_bits(type)));
    Element combined;
    update->arguments[0] = element_from_bits(type, bits);
    element_call(builder, update->scatter->callees[0], update->arguments, &combined);
    KirValue *change = binary(KIR_SHL, binary(KIR_XOR, bits, element_bits(combined)), shift);
    KirValue *found = kir_compare_swap(builder, kernel_address(array, word_type, word), seen,
                                       binary(KIR_XOR, seen, change));
    kir_write(builder, guess, found);
    kir_break_if(builder, compare(KIR_EQ, found, seen));
    kir_end(builder);
}

/* For what no one atomic access can cover. The lock is given back inside the loop that takes it, so
 * that the threads of a warp cannot hold each other up for ever. */
static void combine_under_lock(const Scatter *update)
{
    KirBuilder *builder = update->kernel->builder;
    KirValue *lock =
        kernel_address(update->table, TYPE_U64, remainder_of(update->offset, update->table_size));
    KirValue *open = kir_integer(builder, KIR_I32, 0), *shut = kir_integer(builder, KIR_I32, 1);
    kir_loop(builder);
    KirValue *is_ours = has_bits(kir_compare_swap(builder, lock, open, shut), 0);
    kir_if(builder, is_ours);
    kir_device_fence(builder);
    combine_plainly(update);
    kir_device_fence(builder);
    kir_compare_swap(builder, lock, shut, open);
    kir_end(builder);
    kir_break_if(builder, is_ours);
    kir_end(builder);
}

/* Where updates simply replace, the last one wins, as on the CPU. They first vote in a hash table,
 * where an entry is a place in the target followed by the bits of an update's number plus one. */

static KirValue *ballot_of(const Scatter *update)
{
    return scaled_sum(update->offset, update->ballots,
                      with_bits(KIR_ADD, kernel_position(update->kernel), 1));
}

static KirValue *first_slot(const Scatter *update)
{
    if (update->table_size >= shape_element_count(update->scatter->operands[0]->shape))
        return update->offset;
    KirValue *hash = with_bits(KIR_MUL, update->offset, (int64_t)0x9e3779b97f4a7c15);
    return remainder_of(with_bits(KIR_SHR, hash, 24), update->table_size);
}

static KirValue *next_slot(const Scatter *update, KirValue *slot)
{
    return remainder_of(with_bits(KIR_ADD, slot, 1), update->table_size);
}

static KirValue *is_same_place(const Scatter *update, KirValue *entry)
{
    return compare(KIR_EQ, quotient_of(entry, update->ballots), update->offset);
}

static void vote(const Scatter *update)
{
    KirBuilder *builder = update->kernel->builder;
    KirValue *own = ballot_of(update), *none = kernel_number(update->kernel, 0);
    KirValue *slot = kir_variable(builder, first_slot(update)),
             *guess = kir_variable(builder, none);
    kir_loop(builder);
    KirValue *here = kir_read(builder, slot), *seen = kir_read(builder, guess);
    KirValue *found =
        kir_compare_swap(builder, kernel_address(update->table, TYPE_U64, here), seen, own);
    KirValue *is_rival = is_same_place(update, found);
    kir_break_if(builder,
                 either(compare(KIR_EQ, found, seen), both(is_rival, compare(KIR_LT, own, found))));
    kir_write(builder, guess, choose(is_rival, found, none));
    kir_write(builder, slot, choose(is_rival, here, next_slot(update, here)));
    kir_end(builder);
}

static void combine_if_last(const Scatter *update)
{
    KirBuilder *builder = update->kernel->builder;
    KirValue *slot = kir_variable(builder, first_slot(update));
    kir_loop(builder);
    KirValue *here = kir_read(builder, slot);
    KirValue *entry = kernel_load(update->table, TYPE_U64, here).parts[0];
    kir_if(builder, compare(KIR_EQ, entry, ballot_of(update)));
    combine_plainly(update);
    kir_end(builder);
    kir_break_if(builder, is_same_place(update, entry));
    kir_write(builder, slot, next_slot(update, here));
    kir_end(builder);
}

/* Kernels */

static Status clear_table(GpuRoutine *routine, KernelArgument table, int64_t size)
{
    const Index *slot;
    GpuKernel *kernel = kernel_for_each(routine, "clear_table", size, &slot);
    Element zero = {TYPE_U64, {kernel_number(kernel, 0)}};
    kernel_store(kernel_take(kernel, table), index_value(kernel->space, slot), zero);
    return kernel_launch_each(kernel);
}

/* Has each update that lies inside the target take `step`. */
static Status sweep_updates(GpuRoutine *routine, Scatter update, KernelArgument table,
                            void (*step)(const Scatter *))
{
    const HloInstruction *scatter = update.scatter;
    Shape domain = fusion_domain_of(scatter);
    const Index *item;
    GpuKernel *kernel = update.kernel =
        kernel_for_each_of_fusion(routine, "scatter", shape_element_count(domain), &item);
    update.table = update.table_size > 0 ? kernel_take(kernel, table) : NULL;
    update.arguments = ARENA_ARRAY(kernel->arena, Element, scatter->operand_count);
    const Point *point = kernel_point(kernel, domain, item);
    KirValue *inside;
    update.offset =
        index_value(kernel->space, emit_scatter_offset(&kernel->emitter, scatter, point, &inside));
    for (int k = update.count; k < 2 * update.count; k++)
        update.arguments[k] = emit_element(&kernel->emitter, scatter->operands[k + 1], point);
    kir_if(kernel->builder, inside);
    step(&update);
    kir_end(kernel->builder);
    return kernel_launch_each(kernel);
}

Status fused_scatter(GpuRoutine *routine, const Fusion *fusion)
{
    const HloInstruction *scatter = fusion->hero;
    ElementType type = scatter->operands[0]->shape.type;
    int64_t count = shape_element_count(fusion->domain),
            places = shape_element_count(scatter->operands[0]->shape);
    Scatter update = {scatter, scatter->operand_count / 2,
                      .ballots = power_of_two_above(count + 1)};
    KernelArgument table = {0};
    if (scatter->attributes.indexing->unique_indices || has_one_window(scatter))
        return sweep_updates(routine, update, table, combine_plainly);
    if (update.count == 1 && type_size(type) >= 4 &&
        match_reducer_op(scatter->callees[0]) == HLO_ADD)
        return sweep_updates(routine, update, table, combine_by_atomic_add);
    bool replaces =
        only_replaces(routine->generator->arena, scatter) && places <= INT64_MAX / update.ballots;
    if (update.count == 1 && !type_is_complex(type) && !replaces)
        return sweep_updates(routine, update, table, combine_by_compare_swap);

    update.table_size = min_int(places, replaces ? power_of_two_above(2 * count) : MOST_LOCKS);
    table = routine_scratch(routine, update.table_size, TYPE_U64);
    TRY(clear_table(routine, table, update.table_size));
    if (replaces)
        TRY(sweep_updates(routine, update, table, vote));
    return sweep_updates(routine, update, table, replaces ? combine_if_last : combine_under_lock);
}
