/* What the steps of the program generator share.
 *
 * Engines may fuse a multiply with an add, reorder a sum and approximate a function, so the
 * generator keeps facts about each float value, and feeds an op only what it cannot amplify:
 * - Small whole numbers add and multiply exactly, in any order.
 * - Positive numbers never cancel, so their relative error grows slowly.
 * - Anything exact, edge values included, may go through any op.
 * - Anything else is only moved and selected. */
#pragma once

#include "base/integer.h"
#include "hlo/build/builder.h"
#include "support/generator/program.h"

typedef enum { DOMAIN_ANY, DOMAIN_WHOLE, DOMAIN_POSITIVE } Domain;

/* All zero for a value whose every bit is certain, as an integer's are. */
typedef struct {
    Domain domain;
    double bound; /* whole: |x| <= bound, for each part. Positive: 1 / bound <= x <= bound. */
    double error; /* in epsilons, relative to max(|x|, scale) */
    double scale;
    bool loose_nan;  /* a NaN may have any sign and payload, and a subnormal may be flushed */
    bool loose_zero; /* a zero may have either sign */
} Facts;

/* What an op asks of an operand. An integer meets every need. */
typedef enum { NEED_NOTHING, NEED_EXACT, NEED_BITS, NEED_WHOLE, NEED_POSITIVE } Need;

enum { SMALL_WHOLE = 4 }; /* the bound that NEED_WHOLE guarantees */

typedef struct {
    HloInstruction *at;
    Facts facts;
} Value;

/* A value that later steps may use. */
typedef struct {
    Value value;
    const Script *step;
    bool used;
} Offer;

/* The computation being built. */
typedef struct Scope {
    struct Scope *outer;
    HloBuilder builder;
    VECTOR(Offer) offers;
    HloInstruction *counter; /* of the loop whose body this is, or NULL */
    int depth;
} Scope;

typedef struct {
    Script *script;
    int next_choice, next_step;
} Cursor;

typedef struct {
    Arena *arena;
    HloModule *module;
    Random *random; /* NULL when a script is played back */
    Cursor cursor;
    Scope *scope;
    HloBuilder *builder; /* the scope's */
    ElementType type;    /* the program's favourite */
    int64_t budget;      /* roughly how many elements an array may have */
    bool has_themes;
    int themes[4]; /* its favourite kinds of step */
    VECTOR(Literal) arguments;
    Status status;
} Generator;

/* choices.c */

/* A number in [0, count). */
int64_t choose(Generator *g, int64_t count);
int64_t choose_between(Generator *g, int64_t low, int64_t high);
bool one_in(Generator *g, int count);
#define CHOOSE_FROM(g, array) ((array)[choose((g), COUNT_OF(array))])
/* Moves into the current script's next step, and returns the cursor to restore afterwards. */
Cursor enter_step(Generator *g);

ElementType choose_type(Generator *g);
ElementType choose_index_type(Generator *g);
/* In [1, most], and often beside a vector's width. */
int64_t choose_size(Generator *g, int64_t most);
IntList choose_dims(Generator *g, int rank, int64_t most_elements);
IntList choose_permutation(Generator *g, int count);
/* Increasing. */
IntList choose_subset(Generator *g, int count);

IntList list_insert(Generator *g, IntList list, int position, int64_t item);
IntList list_append(Generator *g, IntList list, int64_t item);
/* The dimensions `sizes`, laid out so that the ith is at position order[i]. */
IntList list_laid_out(Generator *g, IntList sizes, IntList order);
int64_t list_product(IntList list);

/* values.c */

Facts facts_join(Facts a, Facts b);
/* For a result that is exact, and whole if `type` can hold every whole number up to `bound`. */
Facts facts_whole(ElementType type, double bound);
/* For the result of arithmetic that is rounded correctly. */
Facts facts_exact(ElementType type, Facts operands);
bool type_is_inexact(ElementType type);
bool type_allows(ElementType type, Need need);
bool value_meets(Value value, Need need);
/* The strictest need that keeps a second operand in the domain of this one. */
Need need_beside(Value value);

void offer(Generator *g, HloInstruction *instruction, Facts facts);
/* A new parameter or constant. */
Value fresh_value(Generator *g, Shape shape, Need need);
/* The same, of any `values`, among which some are NaN or infinite. */
HloInstruction *fresh_numbers(Generator *g, Shape shape, Values values, int special_count);
/* An earlier value of any shape, or else a fresh one. Its type allows the need. */
Value pick_value(Generator *g, int least_rank, bool may_be_empty, Need need);
/* A value of this shape, whose type must allow the need. */
Value obtain_value(Generator *g, Shape shape, Need need);
/* Integers that are mostly in [0, limit], but not all. */
HloInstruction *obtain_indices(Generator *g, Shape shape, int64_t limit);
/* These take an exact value. */
Value convert_value(Generator *g, Value value, ElementType type);
Value coerce_value(Generator *g, Value value, Need need);

/* factors.c */

/* What an operand of a product may hold. */
typedef struct {
    double bound;      /* of the magnitude of its whole numbers */
    bool wraps;        /* the sums are integers, so it may hold any integers */
    bool has_specials; /* NaN and infinities */
    int steps;         /* that already lie between it and the product */
} FactorRules;

/* Two operands that keep to such rules give exact sums of `depth` terms. */
FactorRules factor_rules(Generator *g, ElementType result, int64_t depth);
HloInstruction *make_factor(Generator *g, Shape shape, FactorRules rules);
/* Preds with the dimensions of `shape`: a triangle, a band, or data. */
HloInstruction *make_mask(Generator *g, Shape shape);

/* control.c */

enum { MOST_VALUES = 6 };

/* The values that cross into or out of a computation. */
typedef struct {
    int count;
    Value at[MOST_VALUES];
} Bundle;

/* Returns the next state, of which the facts of the old one are still true. */
typedef Bundle LoopTrip(Generator *g, Bundle state);

/* Offers the final state of a loop whose counter stays below `limit`. */
void add_loop(Generator *g, Bundle state, int64_t limit, LoopTrip *trip);

/* program.c */

void scope_open(Generator *g, Scope *scope, const char *name);
HloComputation *scope_close(Generator *g, HloInstruction *root);
/* Adds up to `most` random steps to the scope. */
void add_steps(Generator *g, int most);

/* Each step computes something from `x`, and offers it. */
typedef void Step(Generator *g, Value x);

Step step_arithmetic, step_function, step_compare, step_select, step_convert, step_bitcast,
    step_complex, step_positive, step_agreement;
Step step_broadcast, step_transpose, step_reshape, step_slice, step_reverse, step_pad,
    step_concatenate, step_dynamic_slice, step_dynamic_update, step_iota, step_copy;
Step step_gather, step_scatter, step_add_sparse, step_choose_edits;
Step step_reduce, step_normalize, step_argmax, step_reduce_window, step_cumulative,
    step_select_and_scatter, step_sort, step_top_k;
Step step_dot, step_convolution, step_fft, step_triangular, step_random_bits;
Step step_layer, step_masked_layer, step_convolution_layer, step_stacked_layers, step_attention;
Step step_while, step_conditional, step_call, step_map;

/* For the steps that share them. */
Value random_update(Generator *g, Value x, Need need);
ElementType choose_product_type(Generator *g, ElementType type);
HloConvolution *choose_convolution(Generator *g, IntList *out_input, IntList *out_kernel);
/* Adds small whole numbers to an array, or puts them in it. */
HloInstruction *whole_scatter(Generator *g, HloInstruction *array);
HloComputation *binary_computation(Generator *g, HloOp op, ElementType type);

static inline Shape array_of(ElementType type, IntList dims)
{
    return (Shape){type, dims.count, .dims = dims.at};
}

static inline ElementType type_of(Value value)
{
    return value.at->shape.type;
}

static inline int64_t size_of(Value value)
{
    return shape_element_count(value.at->shape);
}

/* Members of an HloInstruction, for hlo_build(). */
#define OPERANDS(...)                                               \
    .operand_count = COUNT_OF(((HloInstruction *[]){__VA_ARGS__})), \
    .operands = (HloInstruction *[])                                \
    {                                                               \
        __VA_ARGS__                                                 \
    }
#define CALLEES(...)                                                                               \
    .callee_count = COUNT_OF(((HloComputation *[]){__VA_ARGS__})), .callees = (HloComputation *[]) \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define BUILD(g, ...) hlo_build((g)->builder, (HloInstruction){__VA_ARGS__})
