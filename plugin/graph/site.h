/* What a kernel's lowering works with: one node, its inputs as HLO, and room for its outputs. */
#pragma once

#include "graph/def/attribute.h"
#include "graph/def/outputs.h"
#include "graph/lower.h"
#include "graph/registry.h"

struct NodeSite {
    GraphLowering *lowering;
    HloBuilder *builder;
    Arena *scratch;
    const Node *node;
    const OpKernel *kernel;
    /* They are as many as the kernel says, and variables only where it says. */
    Operands operands;
    HloInstruction **inputs; /* the operands' arrays */
    Literal *constants;      /* the values of its constant inputs; the others have no data */
    Outputs expected;
    Operands results;
    const char *complaint; /* about the first attribute of a wrong kind */
};

#define REQUIRE(condition, ...)                                      \
    do {                                                             \
        if (!(condition))                                            \
            return status_error(CODE_INVALID_ARGUMENT, __VA_ARGS__); \
    } while (0)

/* Adds the next output. It returns success, so that a lowering can end with it. */
Status op_give(NodeSite *site, HloInstruction *array);
/* The element type of an output, which must be among the expected. */
Status op_output_type(const NodeSite *site, int output, ElementType *out_type);

/* Attributes. One that is missing has the default, and so has one of another kind, which fails the
 * node afterwards. */
int64_t op_integer(NodeSite *site, const char *name, int64_t otherwise);
double op_real(NodeSite *site, const char *name, double otherwise);
bool op_flag(NodeSite *site, const char *name, bool otherwise);
const char *op_text(NodeSite *site, const char *name, const char *otherwise);
IntList op_list(NodeSite *site, const char *name);

/* The integers in a constant input: any number of them up to 2 * MAX_RANK, or exactly one. */
Status op_integers(NodeSite *site, int input, IntList *out_list);
Status op_scalar(NodeSite *site, int input, int64_t *out_value);
/* The same for one that is a shape, which is checked. */
Status op_shape(NodeSite *site, int input, ElementType type, Shape *out_shape);

/* Counts a negative axis from the end. */
Status resolve_axis(int64_t axis, int rank, int *out_axis);
Status op_axis(NodeSite *site, int input, int rank, int *out_axis);
/* The position of the channels, by the attribute data_format. */
Status op_channels(NodeSite *site, int rank, int *out_dimension);

/* Broadcasts, as NumPy does: all the arrays to each other, or one to `dims`. */
Status broadcast_together(NodeSite *site, int count, HloInstruction **arrays);
Status broadcast_to(NodeSite *site, HloInstruction **array, IntList dims);
/* A computation that applies `op` to two scalars; for HLO_COPY, one that gives the second. */
HloComputation *op_combiner(NodeSite *site, HloOp op, ElementType type);
/* The scalar that a reduction by `op` starts from. */
HloInstruction *op_neutral(NodeSite *site, HloOp op, ElementType type);

static inline const char *op_show(const NodeSite *site, const HloInstruction *array)
{
    return shape_string(site->scratch, array->shape);
}
