/* Symbolic indices: a constant plus a sum of multiples of atoms, with known bounds.
 *
 * Reshapes, slices and transposes compose here, before any code exists. What is left says whether
 * an access is contiguous, strided or irregular, and the bounds decide most tests at the edges of
 * pads and concatenations. Equal indices are one object, so pointers compare them. */
#pragma once

#include "base/table.h"
#include "hlo/shape.h"
#include "kir/builder.h"

typedef struct Index Index;

typedef enum {
    ATOM_COUNTER,  /* of a loop over one axis of the kernel */
    ATOM_LANE,     /* the number of the vector lane */
    ATOM_VALUE,    /* any other number known only at run time */
    ATOM_QUOTIENT, /* of a dividend that is never negative */
    ATOM_REMAINDER,
} AtomKind;

/* A number from zero to `high`. */
typedef struct {
    AtomKind kind;
    int id;        /* in order of creation, and so from the outermost loop inward */
    int lanes;     /* how many lanes hold a number of their own: 1 if all share one */
    uint64_t axes; /* the axes whose counters it depends on */
    int64_t high;
    KirValue *value; /* of a quotient or a remainder: the code last emitted for it, or NULL */
    const Index *dividend;
    int64_t divisor;
} Atom;

typedef struct {
    const Atom *atom;
    int64_t factor;
} IndexTerm;

struct Index {
    int64_t constant, low, high;
    uint64_t axes;
    int lanes, term_count;
    IndexTerm terms[]; /* by the atoms' ids */
};

/* Start from the first three members, and zeros. */
typedef struct {
    Arena *arena;
    KirBuilder *builder;
    KirType vector; /* the type of an index that differs between lanes */
    Table indices, divisions;
    const Index *lane_numbers[KIR_MAX_LANES + 1];
    int atom_count;
    VECTOR(IndexTerm) terms;
    bool divides_narrow; /* the target is much faster at dividing an i32 than an i64 */
} IndexSpace;

const Index *index_constant(IndexSpace *space, int64_t value);
/* The lane's number, where the first `count` lanes are in use. */
const Index *index_lane(IndexSpace *space, int count);
/* Each call of these two makes a new atom, which ranges from zero to `count` - 1. */
const Index *index_counter(IndexSpace *space, KirValue *counter, int64_t count, int axis);
const Index *index_opaque(IndexSpace *space, KirValue *value, int64_t count, int lanes,
                          uint64_t axes);

/* a + b * factor */
const Index *index_add(IndexSpace *space, const Index *a, const Index *b, int64_t factor);
/* a * factor + constant */
const Index *index_scale(IndexSpace *space, const Index *a, int64_t factor, int64_t constant);

typedef struct {
    const Index *quotient, *remainder;
} Division;

/* Rounds down. The divisor is positive. */
Division index_divide(IndexSpace *space, const Index *dividend, int64_t divisor);

/* From one index for each dimension to a row-major offset, and back. */
const Index *index_flatten(IndexSpace *space, Shape shape, const Index *const *indices);
const Index **index_unflatten(IndexSpace *space, Shape shape, const Index *offset);

static inline bool index_is_within(const Index *index, int64_t count)
{
    return index->low >= 0 && index->high < count;
}

/* The terms that all lanes share, with the constant. */
const Index *index_shared_terms(IndexSpace *space, const Index *index);
/* Their sum, as an i64. */
KirValue *index_shared_part(IndexSpace *space, const Index *index);
/* The sum of the other terms. There must be one. */
KirValue *index_varying_part(IndexSpace *space, const Index *index);
/* An i64 if all lanes share it, and else a vector. */
KirValue *index_value(IndexSpace *space, const Index *index);
/* Whether each lane's index is a fixed step after the one before it. */
bool index_lane_stride(const Index *index, int64_t *out_stride);
