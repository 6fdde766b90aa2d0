/* What the files that write a product's kernel share. The loops are those of plan.h. */
#pragma once

#include "cpu/product/plan.h"

/* An index for each level. Those that are NULL stand at zero. */
typedef struct {
    const Index *at[LEVEL_COUNT];
} Position;

/* What a task does at a time. */
typedef struct {
    const Index *batch, *slice, *row_task, *column_task, *block;
} ProductBlock;

/* One piece of one run of the depth, and its place among its block's. */
typedef struct {
    const Index *run, *piece, *slot;
} Segment;

/* Where a tile is, and how much of it is wanted. */
typedef struct {
    Position position;          /* of its first row and column */
    const Index *strip, *panel; /* among all */
    KirValue *repeated;         /* how many of its first rows belong to the previous strip */
    const Index *packed_at[SIDE_COUNT]; /* its row in the group, and its panel in the task */
    int columns;
} TileSite;

/* Where things are in a thread's workspace, in bytes. */
typedef struct {
    int64_t packed[SIDE_COUNT], staging, sums, constant, size;
    int64_t line_size;              /* of PACK_LINES */
    int64_t panel_size, block_size; /* of the right side */
    int64_t finite_mark;            /* in a block that is packed ahead: see skip.c */
} Workspace;

/* What a side will read next is lines of memory. Before each chunk of its steps, a tile fetches a
 * patch of them: a few cache lines from each of a few lines. */
typedef struct {
    LevelName line_level; /* from one line to the next */
    Parts lines, cache_lines;
    const Index *block;
    Position position;
    KirValue *packed; /* where the block is, if it was packed ahead: then it is one line */
    KirValue *cursor; /* a variable that counts the patches, or NULL if there are none */
} Fetcher;

typedef struct {
    const ProductPlan *plan;
    Emitter emitter;
    KirBuilder *builder;
    Array *const *results;
    Workspace workspace;
    /* The addresses of the workspace, of the slices' sums, of all the blocks that were packed
     * ahead, and of the present block's right side. */
    KirValue *own, *shared, *constants, *packed_right;
    VECTOR(bool) open; /* for each open loop or test, whether it needed a block */
    Fetcher fetchers[SIDE_COUNT];
    int64_t chunk_steps;
    /* With ProductPlan.skips_terms: whether this block's may be, and variables for the first and
     * the limit of its words that this group needs. */
    KirValue *may_skip, *live_words[2];
} Generator;

/* Loops and places: generator.c */

/* Indices from `first`, up to `limit`. All are below `bound`. */
typedef struct {
    const Index *first;
    KirValue *limit;
    int64_t bound;
} IndexRange;

IndexRange generator_range(Generator *generator, int64_t count);
/* Those of [0, total) that are in part `part` of `size`. There may be none. */
IndexRange generator_part(Generator *generator, const Index *part, int64_t size, int64_t total);
KirValue *generator_length(Generator *generator, IndexRange range);

/* Each opens a block, which generator_end() closes. */
const Index *generator_for(Generator *generator, IndexRange range);
/* The same for a part, which is never empty. */
const Index *generator_for_part(Generator *generator, const Index *part, Parts parts);
Segment generator_for_segments(Generator *generator, const Index *block);
void generator_if(Generator *generator, KirValue *condition);
void generator_if_last(Generator *generator, const Index *part, Parts parts);
void generator_end(Generator *generator);

/* A task's whole panels, and then the narrower last one if it has that, each with code of its own:
 *
 *     for (PanelLoop loop = {0}; generator_next_panels(generator, task, &loop);) ...
 */
typedef struct {
    const Index *panel;
    int columns;
} PanelLoop;

bool generator_next_panels(Generator *generator, const Index *task, PanelLoop *loop);
void generator_place_panel(Generator *generator, ProductBlock block, PanelLoop loop,
                           TileSite *site);
/* Not yet open. */
Tile generator_tile(Generator *generator, TileSite site, int rows);

KirValue *generator_value(Generator *generator, const Index *index);
/* min(index, most), for an index that is never negative. */
const Index *generator_at_most(Generator *generator, const Index *index, int64_t most);
/* How far `index` is into its part. */
const Index *generator_within(Generator *generator, const Index *index, const Index *part,
                              Parts parts);
/* `count` consecutive indices, in the lanes. */
const Index *generator_lanes(Generator *generator, const Index *first, int count);
/* address + index * stride */
KirValue *generator_step(Generator *generator, KirValue *address, const Index *index,
                         int64_t stride);

const Point *generator_point(Generator *generator, ArrayRole array, Position position);
Element generator_factor(Generator *generator, Side side, Position position);
/* Where that factor is stored, or the largest thing that it is computed from. */
KirValue *generator_address(Generator *generator, Side side, Position position);

/* Packing: pack.c */

Workspace pack_lay_out(const ProductPlan *plan);
/* Where a block's right side is packed. */
KirValue *pack_locate(Generator *generator, ProductBlock block);
void pack_right(Generator *generator, ProductBlock block);
/* `position` is that of a group's first row. */
void pack_left(Generator *generator, const Index *block, Position position);
/* A side's packed words, from a row of the group or from a panel of the task. */
Factors pack_find(Generator *generator, Side side, const Index *first);
/* What the sums start from, with ProductPlan.offsets_left. */
Words pack_find_start(Generator *generator, const Index *panel);

/* Fetching ahead: fetch.c */

/* Fills in `fetchers` and `chunk_steps`. */
void fetch_plan(Generator *generator);
/* The tiles that follow fetch what a side reads in `block`, from the row or the column at
 * `position`. They are those of strip `share`, among the strips that share the work. */
void fetch_aim(Generator *generator, Side side, const Index *block, Position position,
               const Index *share);
void fetch_patches(Generator *generator);

/* A tile's work: terms.c and store.c */

void terms_add(Generator *generator, const Index *block, TileSite site, Tile *tile);
/* The same for one row whose every word has these bits. */
void terms_add_constant(Generator *generator, const Index *block, TileSite site, Tile *tile,
                        int64_t bits);
/* Adds the tile to those of earlier blocks. After the last, computes and stores the outputs. */
void store_tile(Generator *generator, ProductBlock block, TileSite site, const Tile *tile);
/* The same from the sums of all the slices. */
void store_slices(Generator *generator, ProductBlock block, TileSite site);

/* Skipping dead work: skip.c */

KirValue *skip_is_tile_wanted(Generator *generator, TileSite site);
/* Called once the right side is packed, and then for each group. */
void skip_mark_block(Generator *generator, ProductBlock block);
void skip_begin_block(Generator *generator, ProductBlock block);
void skip_find_live_words(Generator *generator, const Index *block, Position position);
KirValue *skip_has_live_words(Generator *generator);

/* The whole: nest.c */

/* Each covers the kernel's range of tasks. The second has one for each that begins a slice. */
void nest_emit_product(Generator *generator);
void nest_emit_slices(Generator *generator);
/* Packs the kernel's range of the right side's blocks. */
void nest_emit_packing(Generator *generator);
