/* A dot or a convolution as one loop nest. At each point of the nest, an element of the lhs times
 * an element of the rhs is added to an element of the result. Each loop is an axis, which says how
 * it moves through the three arrays. The description is in dimensions and not in strides, so it
 * holds for an operand in any layout, and for one that is computed as it is read. */
#pragma once

#include "hlo/module.h"

/* The first two are also the numbers of the operands. */
typedef enum { ARRAY_LHS, ARRAY_RHS, ARRAY_RESULT, ARRAY_COUNT } ArrayRole;

typedef enum {
    AXIS_BATCH,  /* moves through all three arrays */
    AXIS_ROW,    /* stands still in the rhs */
    AXIS_COLUMN, /* stands still in the lhs */
    AXIS_DEPTH,  /* stands still in the result, and so is summed over */
    AXIS_KIND_COUNT
} AxisKind;

enum { NO_DIMENSION = -1 };

/* An array's index in a dimension is the sum, over the axes that move along it, of each one's index
 * times its step. The exception is a spatial dimension of a convolution's lhs, where a position and
 * a tap meet: their `window` says which element they read, if any. */
typedef struct {
    AxisKind kind;
    int64_t size;
    int64_t dimensions[ARRAY_COUNT]; /* NO_DIMENSION where it stands still */
    int64_t steps[ARRAY_COUNT];      /* 1, except that a group steps over all that it holds */
    const HloWindowDimension *window;
} ContractionAxis;

/* A dot's axes are the dimensions of its result in order (batch, rows, columns), and then its
 * depth. A convolution's are these, with a position and a tap for each spatial dimension. */
enum {
    CONVOLUTION_GROUP,   /* batch: of features or of images */
    CONVOLUTION_IMAGE,   /* row: within a group */
    CONVOLUTION_FEATURE, /* column: of the result, within a group */
    CONVOLUTION_CHANNEL, /* depth: a feature of the lhs, within a group */
    CONVOLUTION_SPATIAL
};

/* A row: where the window stands. */
static inline int convolution_position(int spatial)
{
    return CONVOLUTION_SPATIAL + 2 * spatial;
}

/* Depth: an element of the window, in the rhs's order. */
static inline int convolution_tap(int spatial)
{
    return convolution_position(spatial) + 1;
}

enum { MAX_CONTRACTION_AXES = 2 * MAX_RANK };

typedef struct {
    int count;
    int spatial_count; /* 0 for a dot */
    ContractionAxis axes[MAX_CONTRACTION_AXES];
} Contraction;

/* `instruction` is a verified dot or convolution. Axes of size one are kept. */
void contraction_describe(const HloInstruction *instruction, Contraction *out_contraction);

/* How many axes of a kind there are, and the product of their sizes. */
int contraction_count(const Contraction *contraction, AxisKind kind);
int64_t contraction_size(const Contraction *contraction, AxisKind kind);

/* How far one step along `axis` moves in an array whose dimensions have `strides`. */
static inline int64_t contraction_stride(const ContractionAxis *axis, ArrayRole array,
                                         const int64_t *strides)
{
    int64_t dimension = axis->dimensions[array];
    return dimension == NO_DIMENSION ? 0 : axis->steps[array] * strides[dimension];
}

/* The type in which a dot or a convolution multiplies and adds. */
ElementType contraction_sum_type(const HloInstruction *instruction);
