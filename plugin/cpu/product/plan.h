/* How a product runs. Its two operands take the sides of a tile, left and right, and its axes are
 * dealt out to these loops:
 *
 *     for each task:               an index of the batch, some strips, some panels, a slice
 *       for each block:            some segments of that slice of the depth
 *         pack the right side      into the second-level cache
 *         for each strip:          as many rows as a tile has
 *           pack the left side     into the first-level cache
 *           for each panel:        as many columns as a tile has
 *             add the block's terms to the tile, and after the last block store it
 *
 * The method, the blocks and the slices fix the order of each sum, so the number of threads has no
 * say in them. */
#pragma once

#include "cpu/product/product.h"
#include "cpu/product/tile.h"

typedef enum { LEFT, RIGHT, SIDE_COUNT } Side;

/* The rows are a stack of equal runs, and so is the depth. A tile stays within a run, so that its
 * addresses are evenly spaced: in a convolution, a run is one line of an image or of a window. */
typedef enum {
    LEVEL_BATCH,
    LEVEL_ROW_RUNS,
    LEVEL_ROWS,
    LEVEL_COLUMNS,
    LEVEL_DEPTH_RUNS,
    LEVEL_DEPTH,
    LEVEL_COUNT
} LevelName;

/* Several axes, counted through as one index. */
typedef struct {
    int64_t size;
    int count;
    uint8_t axes[MAX_RANK]; /* innermost first */
} Level;

typedef enum {
    METHOD_OUTER,    /* lanes along the columns, and the left side's words are broadcast */
    METHOD_LANEWISE, /* likewise, but the left side moves with them: a depthwise convolution */
    METHOD_INNER,    /* lanes along the depth, and a tile has a vector for each column */
} Method;

typedef enum {
    PACK_NOTHING,    /* the tile reads the operand where it lies */
    PACK_LINES,      /* each row or column becomes a line along the depth */
    PACK_PANELS,     /* each word of the depth becomes a line across some rows or a panel */
    PACK_TRANSPOSED, /* the same, by way of PACK_LINES */
} Packing;

/* `total` things, in `count` parts of `size`. The last may be smaller. */
typedef struct {
    int64_t total, size, count;
} Parts;

typedef struct {
    const Product *product;
    Method method;
    Arithmetic arithmetic;
    ArrayRole operands[SIDE_COUNT];
    ElementType factors[SIDE_COUNT];
    bool offsets_left; /* its bytes are made unsigned by adding 128, and the sums start lower */
    Packing packings[SIDE_COUNT];
    bool is_packed_ahead; /* the right side is, once for all the tasks */
    bool shares_panels;   /* that happens in each call, and not at compile time */
    Level levels[LEVEL_COUNT];
    bool skips_sums, skips_terms; /* see skip.c */
    int rows, vectors, lanes;     /* of a tile */
    double cycles;                /* an estimate for the whole, on one thread */

    /* A run's last strip moves back until it fits, and its repeated rows are not stored. */
    Parts strips; /* of a run of rows */
    Parts groups; /* of those strips, which are packed together */
    Parts panels; /* of the columns */
    Parts pieces; /* of the words in a run of the depth. A segment is one piece of one run. */
    Parts blocks; /* of all the segments */
    Parts slices; /* of the blocks. If there are several, a second kernel adds up their sums. */
    Parts row_tasks, column_tasks; /* of all the strips, and of the panels */
    bool is_large[SIDE_COUNT];     /* it is taken to come from beyond the core's caches */
    bool fetches[SIDE_COUNT];      /* see fetch.c */
} ProductPlan;

/* Fills in a plan as far as `cycles`: method.c */
ProductPlan plan_choose_method(const CpuTarget *target, const Product *product);
/* Estimated cycles for each element of a side that is packed. */
double plan_packing_cycles(const ProductPlan *plan, Side side);
/* Fills in the rest: blocks.c */
void plan_choose_blocks(const CpuTarget *target, ProductPlan *plan);

/* A larger side is taken to come from beyond the core's caches, at so many cycles for each byte. */
enum { LARGEST_CACHED = 128 << 10 };
static const double plan_fetch_cycles = 0.12;
/* What is not worth handing to another thread. */
enum { CYCLES_WORTH_A_TASK = 10000 };
/* With so many rows, each element of the right side is used often enough to pay for packing it. */
enum { MANY_ROWS = 40 };

static inline const ProductOperand *plan_operand(const ProductPlan *plan, Side side)
{
    return &plan->product->operands[plan->operands[side]];
}

/* The stride of a level's first step in what a side reads, in elements. */
static inline int64_t plan_stride(const ProductPlan *plan, Side side, LevelName name)
{
    const Level *level = &plan->levels[name];
    return level->count ? plan->product->axes.at[level->axes[0]].strides[plan->operands[side]] : 0;
}

static inline int64_t plan_byte_stride(const ProductPlan *plan, Side side, LevelName name)
{
    return plan_stride(plan, side, name) * type_size(plan_operand(plan, side)->stored);
}

static inline LevelName plan_side_level(Side side)
{
    return side == LEFT ? LEVEL_ROWS : LEVEL_COLUMNS;
}

static inline int64_t plan_row_count(const ProductPlan *plan)
{
    return plan->levels[LEVEL_ROW_RUNS].size * plan->levels[LEVEL_ROWS].size;
}

static inline int64_t plan_depth(const ProductPlan *plan)
{
    return plan->levels[LEVEL_DEPTH_RUNS].size * plan->levels[LEVEL_DEPTH].size;
}

static inline int64_t plan_panel_columns(const ProductPlan *plan)
{
    return plan->method == METHOD_INNER ? plan->vectors : plan->vectors * plan->lanes;
}

/* The bytes of one tile's sums in memory. */
static inline int64_t plan_tile_size(const ProductPlan *plan)
{
    return plan->rows * plan_panel_columns(plan) * type_size(plan->arithmetic.sum);
}

/* The same for all the tiles of a matrix. */
static inline int64_t plan_slice_size(const ProductPlan *plan)
{
    return plan->row_tasks.total * plan->panels.count * plan_tile_size(plan);
}

/* How many blocks the right side has. */
static inline int64_t plan_block_count(const ProductPlan *plan)
{
    return plan->levels[LEVEL_BATCH].size * plan->column_tasks.count * plan->blocks.count;
}

static inline int64_t plan_task_count(const ProductPlan *plan)
{
    return plan->levels[LEVEL_BATCH].size * plan->slices.count * plan->row_tasks.count *
           plan->column_tasks.count;
}

/* Whether a side's words lie in its memory as the tile takes them, along the depth. */
bool plan_has_whole_words(const ProductPlan *plan, Side side);

/* Whether a run of the depth is so short that its steps need no loop. */
bool plan_is_unrolled(const ProductPlan *plan);

/* Whether the left side is padded, and read where it lies. */
static inline bool plan_skips_padding(const ProductPlan *plan)
{
    return plan_operand(plan, LEFT)->pad && plan->packings[LEFT] == PACK_NOTHING;
}

/* The padded dimension of a convolution's input that a run moves along, or NO_DIMENSION. */
static inline int plan_padded_dimension(const ProductPlan *plan, LevelName name)
{
    const Level *level = &plan->levels[name];
    const ProductAxis *axis = level->count ? &plan->product->axes.at[level->axes[0]] : NULL;
    return axis && axis->is_padded ? (int)axis->loop.dimensions[ARRAY_LHS] : NO_DIMENSION;
}
