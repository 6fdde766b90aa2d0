/* A tile is a few rows of a few vectors of sums, which stay in registers while the terms pass by.
 * It knows its factors only as addresses. Here strides and distances are in bytes. */
#pragma once

#include "emit/element/lanes.h"

/* What one lane does in one step: it multiplies two words, and adds the product to its sum. A word
 * is one factor, or else several neighbouring ones that `op` multiplies in pairs. */
typedef struct {
    ElementType word, sum;
    int terms; /* in a word */
    KirOp op;
    bool exchanges; /* `op` takes the right word first */
    bool is_signed; /* the left bytes are, although `op` takes them as unsigned */
} Arithmetic;

/* Flipping these bits adds 128 to each signed byte of a word, and makes it unsigned. */
enum { BYTE_OFFSETS = -0x7f7f7f80 };

static inline Arithmetic arithmetic_in(ElementType type)
{
    return (Arithmetic){type, type, 1};
}

/* Elements in memory, side by side if they fill the lanes of a vector. */
typedef struct {
    KirValue *address;
    ElementType type;
    int64_t imaginary;  /* from a real part to its imaginary one, or 0 if it comes next */
    bool is_invariant;  /* the kernel never writes them */
    bool is_conjugated; /* when they are loaded */
} Words;

/* With a `count` of zero, one word fills all the lanes. */
Element words_load(Words words, int64_t distance, int lanes, int count);
void words_store(Words words, int64_t distance, Element element, int lanes, int count);

/* The cache lines that a step fetches, counting from its first word. */
typedef struct {
    int count;
    int64_t first, stride;
} FetchPattern;

enum { CACHE_LINE = 64 };

/* The words of one side. Only the left ones may differ from row to row. */
typedef struct {
    Words words; /* of the first row, vector and step */
    int64_t row_stride, vector_stride, step_stride;
    bool fills_lanes;
    FetchPattern fetched; /* for the right side */
    /* If not NULL, whether each row has a word in each step of a turn. One that has none reads from
     * `stand_in` onward, and counts as zero. */
    KirValue *const *present;
    KirValue *stand_in;
} Factors;

/* By `count` steps. */
void factors_advance(Factors *factors, KirValue *count);

enum { MOST_TILE_VECTORS = 8 };

/* Start from all but `sums`. */
typedef struct {
    KirBuilder *builder;
    Arithmetic arithmetic;
    int rows, vectors, lanes;
    int last_count; /* of the lanes that may be read, in a row's last vector */
    ElementVariable *sums;
} Tile;

/* Each row starts from the vectors at `start`, or from zero if that is NULL. */
void tile_open(Tile *tile, const Words *start);
/* Adds the terms of steps [0, count), with `unroll` of them in each turn of a loop. It divides
 * `count`. */
void tile_add_steps(Tile *tile, Factors left, Factors right, KirValue *count, int unroll);
/* Adds one step whose terms lie along the lanes, of which only `count` exist. */
void tile_add_part(Tile *tile, Factors left, Factors right, int count);

Element tile_read(const Tile *tile, int row, int vector);
void tile_write(const Tile *tile, int row, int vector, Element sums);
/* Lane v is the total of the row's vector v. */
Element tile_add_lanes(const Tile *tile, int row);
