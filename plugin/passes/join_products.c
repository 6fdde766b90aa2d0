/* Dots of few rows that read one large operand in the same way become one dot, with all their rows.
 * Each is bound by the time that it takes to read that operand, which is now read once.
 *
 * Two dots are in the same round if equally long chains of such dots lead to them. Then neither
 * needs the other, and joining the dots of each round can make no cycle. */
#include "base/integer.h"
#include "base/table.h"
#include "hlo/analysis/contraction.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

/* To fit these, time a matrix by several vectors in each layout and type, joined and apart. */
enum {
    MOST_JOINED_ROWS = 4,        /* more are bound by arithmetic */
    SMALLEST_SHARED = 256 << 10, /* bytes, for one row. More rows gain only beyond the cache. */
    SHORTEST_SIDE = 64,          /* or else copying the rows and their results costs too much */
};

/* A dot, as if its large operand were on the right. */
typedef struct {
    HloInstruction *dot, *small, *large;
    HloDot numbers;
    int64_t rows;
    int round;
} ThinDot;

typedef VECTOR(ThinDot) ThinDots;

/* The dots that share one pass. */
typedef struct {
    ThinDots dots;
    int64_t rows;
} SharedPass;

static bool describe_thin_dot(HloInstruction *dot, ThinDot *out_thin)
{
    if (dot->op != HLO_DOT)
        return false;
    Contraction contraction;
    contraction_describe(dot, &contraction);
    int64_t rows = contraction_size(&contraction, AXIS_ROW);
    int64_t columns = contraction_size(&contraction, AXIS_COLUMN);
    HloDot numbers = *dot->attributes.dot;
    if (rows > columns)
        numbers = (HloDot){numbers.rhs_batch, numbers.lhs_batch, numbers.rhs_contracting,
                           numbers.lhs_contracting, numbers.precision};
    *out_thin = (ThinDot){.dot = dot,
                          .small = dot->operands[rows > columns],
                          .large = dot->operands[rows <= columns],
                          .numbers = numbers,
                          .rows = min_int(rows, columns)};
    int64_t few = out_thin->rows, depth = contraction_size(&contraction, AXIS_DEPTH);
    return few < MOST_JOINED_ROWS && contraction.count < MAX_RANK &&
           min_int(max_int(rows, columns), depth) >= SHORTEST_SIDE &&
           shape_byte_size(out_thin->large->shape) >= SMALLEST_SHARED * few * few;
}

static bool has_room_for(const void *item, const void *key)
{
    const SharedPass *pass = item;
    const ThinDot *a = pass->dots.at, *b = key;
    return a->large == b->large && a->round == b->round &&
           pass->rows + b->rows <= MOST_JOINED_ROWS &&
           int_list_equal(a->numbers.rhs_batch, b->numbers.rhs_batch) &&
           int_list_equal(a->numbers.rhs_contracting, b->numbers.rhs_contracting) &&
           a->numbers.precision == b->numbers.precision &&
           a->small->shape.type == b->small->shape.type && a->dot->shape.type == b->dot->shape.type;
}

/* The small operand as (batch..., rows, depth...). */
static HloInstruction *rows_of(HloBuilder *builder, const ThinDot *thin)
{
    IntList batch = thin->numbers.lhs_batch, depth = thin->numbers.lhs_contracting;
    Shape shape = thin->small->shape;
    int64_t order[MAX_RANK], dims[MAX_RANK];
    int count = 0, rank = 0;
    for (int i = 0; i < batch.count; i++)
        dims[rank++] = shape.dims[order[count++] = batch.at[i]];
    for (int d = 0; d < shape.rank; d++)
        if (int_list_find(batch, d) < 0 && int_list_find(depth, d) < 0)
            order[count++] = d;
    dims[rank++] = thin->rows;
    for (int i = 0; i < depth.count; i++)
        dims[rank++] = shape.dims[order[count++] = depth.at[i]];
    return hlo_reshape(builder, hlo_transpose(builder, thin->small, (IntList){count, order}),
                       (IntList){rank, dims});
}

/* One dot's result, from its rows of the joined one. */
static HloInstruction *result_of(HloBuilder *builder, const ThinDot *thin, HloInstruction *rows)
{
    int64_t order[MAX_RANK];
    int rank = rows->shape.rank, batch = thin->numbers.lhs_batch.count;
    for (int d = 0; d < rank; d++)
        order[d] = d == rank - 1 ? batch : d + (d >= batch);
    if (thin->large == thin->dot->operands[0] && thin->rows > 1)
        rows = hlo_transpose(builder, rows, (IntList){rank, order});
    return hlo_reshape(builder, rows, hlo_dims(thin->dot));
}

static void join(HloBuilder *builder, ThinDots dots, HloInstruction **replacements)
{
    HloDot numbers = dots.at->numbers;
    int batch = numbers.lhs_batch.count;
    int64_t in_order[MAX_RANK];
    for (int d = 0; d < MAX_RANK; d++)
        in_order[d] = d;
    numbers.lhs_batch.at = in_order;
    numbers.lhs_contracting.at = in_order + batch + 1;

    builder->location = dots.at->dot->location;
    HloInstruction *parts[MOST_JOINED_ROWS];
    for (int i = 0; i < dots.count; i++)
        parts[i] = rows_of(builder, &dots.at[i]);
    HloInstruction *all = hlo_dot(builder, hlo_concatenate(builder, dots.count, parts, batch),
                                  dots.at->large, numbers, dots.at->dot->shape.type);
    int64_t first = 0;
    for (const ThinDot *thin = dots.at; thin < dots.at + dots.count; first += thin++->rows)
        replacements[thin->dot->id] = result_of(
            builder, thin, build_slice_along(builder, all, batch, first, first + thin->rows));
}

static Status join_in(HloComputation *computation, Arena *scratch, bool *out_changed)
{
    int count = computation->instructions.count, earliest = 0, latest = 0;
    int *rounds = ARENA_ARRAY(scratch, int, count);
    VECTOR(SharedPass *) passes = {0};
    Table table = {0};
    for (int i = 0; i < count; i++) {
        HloInstruction *instruction = computation->instructions.at[i];
        /* No dot may move past an effect. */
        if (hlo_has_effect(instruction))
            earliest = latest;
        rounds[i] = earliest;
        for (int k = 0; k < instruction->operand_count; k++)
            rounds[i] = (int)max_int(rounds[i], rounds[instruction->operands[k]->id]);
        ThinDot thin;
        if (!describe_thin_dot(instruction, &thin))
            continue;
        thin.round = ++rounds[i];
        latest = (int)max_int(latest, thin.round);
        uint64_t hash = hash_combine((uint64_t)thin.large->id, (uint64_t)thin.round << 32);
        SharedPass *pass = table_find(&table, hash, has_room_for, &thin);
        if (!pass) {
            table_insert(scratch, &table, hash, pass = ARENA_NEW(scratch, SharedPass));
            VECTOR_PUSH(scratch, &passes, pass);
        }
        VECTOR_PUSH(scratch, &pass->dots, thin);
        pass->rows += thin.rows;
    }

    HloBuilder builder = hlo_builder(computation);
    HloInstruction **replacements = ARENA_ARRAY(scratch, HloInstruction *, count);
    for (int i = 0; i < passes.count; i++)
        if (passes.at[i]->dots.count > 1)
            join(&builder, passes.at[i]->dots, replacements);
    if (computation->instructions.count == count)
        return STATUS_OK;
    TRY(hlo_builder_finish(&builder, computation->root));
    hlo_substitute(computation, count, replacements);
    *out_changed = true;
    return STATUS_OK;
}

Status pass_join_products(HloModule *module, bool *out_changed)
{
    Arena *scratch = arena_create_child(module->arena);
    for (int c = 0; c < module->computations.count; c++)
        if (sweep_contains(module->computations.at[c], HLO_DOT))
            TRY(join_in(module->computations.at[c], scratch, out_changed));
    arena_destroy(scratch);
    return STATUS_OK;
}
