/* A product is a fusion whose hero is a dot or a convolution. This is what its planner needs to
 * know of it: the axes of its one loop nest, and how each moves through memory. */
#pragma once

#include "cpu/target.h"
#include "emit/emitter.h"
#include "fusion/fusion.h"
#include "hlo/analysis/contraction.h"

/* A select by a mask, which lets one operand through in some places and not in others. */
typedef struct {
    const HloInstruction *select; /* or NULL */
    int operand;
} ProductGate;

/* Where an operand is computed from several arrays, the largest speaks for it. */
typedef struct {
    int parameter;             /* or -1 if it reads none */
    ElementType stored;        /* that parameter's type */
    bool is_view;              /* it is that parameter's elements, at most converted */
    const HloInstruction *pad; /* or NULL: it is such a view, with zeros around it */
    int64_t cost;              /* of computing an element, in simple instructions */
    bool is_masked;            /* it is likely to have large regions of zeros */
    ProductGate gate;          /* if it is one, whose other operand is zero */
    bool is_constant;          /* it is a view of a constant, fixed at compile time */
} ProductOperand;

typedef struct {
    ContractionAxis loop;
    int64_t strides[ARRAY_COUNT]; /* of its first step, in elements */
    bool is_uneven[ARRAY_COUNT];  /* its other steps may differ */
    bool is_padded;               /* it moves along a dimension that the lhs's `pad` extends */
    bool moves_gate[2];           /* the predicate of an operand's gate depends on it */
} ProductAxis;

typedef struct {
    Fusion fusion;
    uint64_t constants;
    VECTOR(ProductAxis) axes; /* those longer than one */
    ProductOperand operands[2];
    int64_t store_cost; /* of computing the outputs from a sum */
    ProductGate gate;   /* one that lies on every way from the sums to the outputs */
    bool *follows_sums; /* by id: it depends on the hero */
    KirType widest;     /* the vector of indices that all of its ops can work on */
} Product;

/* Convolutions must have no padding and no holes: see pass_plain_windows(). `constants` has a bit
 * for each parameter that is one. */
Product product_describe(Arena *arena, const CpuTarget *target, Fusion fusion, uint64_t constants);

/* The element of an operand, or of the hero, that the nest meets at `indices`, one for each axis.
 */
const Point *product_point(const Product *product, Emitter *emitter, ArrayRole array,
                           const Index *const *indices);

/* An operand's element. In its padding, this reads where an element would be. */
void product_emit_unpadded(const Product *product, Emitter *emitter, ArrayRole array,
                           const Point *point);

/* Where the hero's element at `point` ends up in `output`. */
const Point *product_output_point(const Product *product, Emitter *emitter,
                                  const HloInstruction *output, const Point *point);
