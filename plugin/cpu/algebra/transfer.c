/* The words go in square tiles, which are transposed in registers. */
#include "cpu/algebra/transfer.h"

#include "base/integer.h"

/* Each round exchanges one bit of the row's number with the same bit of the lane's. */
static void transpose(KirBuilder *builder, KirValue **rows, int lanes)
{
    for (int bit = 1; bit < lanes; bit *= 2) {
        int64_t low[KIR_MAX_LANES], high[KIR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            low[lane] = lane & bit ? lanes + lane - bit : lane;
            high[lane] = low[lane] + bit;
        }
        for (int row = 0; row < lanes; row++) {
            if (row & bit)
                continue;
            KirValue *a = rows[row], *b = rows[row + bit];
            rows[row] = kir_shuffle(builder, a, b, low);
            rows[row + bit] = kir_shuffle(builder, a, b, high);
        }
    }
}

typedef struct {
    int lanes, width;             /* the words of each problem that a tile holds */
    int64_t words, problem_words; /* in a run, and in all of them */
    KirValue *count;
} Tiles;

static Tiles tiles_of(LaneGrid words)
{
    int lanes = words.space->word.lanes;
    int64_t count = words.rows->bits;
    return (Tiles){lanes, (int)min_int(count, lanes), count, count * words.columns->bits,
                   space_index(words.space, divide_up(count, lanes))};
}

/* The last tile overlaps the one before it, so as to be whole. */
static KirValue *tile_start(Tiles tiles, KirValue *tile)
{
    KirValue *start = with_bits(KIR_MUL, tile, tiles.lanes);
    return tiles.words % tiles.lanes ? with_bits(KIR_MIN, start, tiles.words - tiles.width) : start;
}

static KirValue *row_address(Tiles tiles, KirValue *address, KirValue *start, int lane, int size)
{
    return add(address, with_bits(KIR_MUL, index_plus(start, lane * tiles.problem_words), size));
}

static void load_run(Tiles tiles, LaneGrid words, KirValue *address)
{
    LaneSpace *space = words.space;
    KirAccess access = {kir_scalar_size(space->word.scalar), .count = tiles.width, .stride = 1};
    if (tiles.words == 1) {
        access.count = tiles.lanes;
        corner_set(words,
                   (GridEntry){kir_load(space->builder, space->word, access, address, NULL)});
        return;
    }
    FOR_EACH (space, tile, tiles.count) {
        KirValue *start = tile_start(tiles, tile), *rows[KIR_MAX_LANES] = {0};
        for (int lane = 0; lane < tiles.lanes; lane++)
            rows[lane] = kir_load(space->builder, space->word, access,
                                  row_address(tiles, address, start, lane, access.size), NULL);
        transpose(space->builder, rows, tiles.lanes);
        int64_t known = space->is_unrolled ? tile->bits * tiles.lanes - start->bits : 0;
        for (int64_t i = known; i < tiles.width; i++)
            real_set(words, index_plus(start, i), rows[i]);
    }
}

static KirValue *outgoing(LaneGrid words, KirValue *index, bool as_integers)
{
    KirValue *word =
        kir_splat(words.space->builder, real_get(words, index), words.space->word.lanes);
    return as_integers ? convert(word, KIR_I32) : word;
}

static void store_run(Tiles tiles, LaneGrid words, KirValue *address, bool as_integers)
{
    LaneSpace *space = words.space;
    KirAccess access = {kir_scalar_size(as_integers ? KIR_I32 : space->word.scalar),
                        .count = tiles.width, .stride = 1};
    if (tiles.words == 1) {
        access.count = tiles.lanes;
        kir_store(space->builder, access, address, outgoing(words, words.offset, as_integers));
        return;
    }
    FOR_EACH (space, tile, tiles.count) {
        KirValue *start = tile_start(tiles, tile), *rows[KIR_MAX_LANES] = {0};
        for (int i = 0; i < tiles.lanes; i++)
            rows[i] =
                i < tiles.width ? outgoing(words, index_plus(start, i), as_integers) : rows[0];
        transpose(space->builder, rows, tiles.lanes);
        for (int lane = 0; lane < tiles.lanes; lane++)
            kir_store(space->builder, access, row_address(tiles, address, start, lane, access.size),
                      rows[lane]);
    }
}

static KirValue *run_address(LaneGrid words, KirValue *address, KirValue *run)
{
    return add(address, with_bits(KIR_MUL, run,
                                  words.rows->bits * kir_scalar_size(words.space->word.scalar)));
}

void transfer_in(LaneGrid words, KirValue *address)
{
    FOR_EACH (words.space, run, words.columns)
        load_run(tiles_of(words), grid_column(words, run), run_address(words, address, run));
}

void transfer_out(LaneGrid words, KirValue *address, bool as_integers)
{
    FOR_EACH (words.space, run, words.columns)
        store_run(tiles_of(words), grid_column(words, run), run_address(words, address, run),
                  as_integers);
}
