/* Lowers a function's body to HLO, node by node. Calls are inlined, and variables become values. */
#pragma once

#include "graph/def/graph.h"
#include "hlo/build/builder.h"

/* A variable, as far as the nodes lowered so far have changed it. */
typedef struct {
    const char *name;
    HloInstruction *value; /* NULL until it is initialized */
    int index;             /* for the caller of lower_function() */
} Resource;

/* What flows along an edge: one of the two. */
typedef struct {
    HloInstruction *array;
    Resource *resource;
} EdgeValue;

typedef VECTOR(EdgeValue) Operands;

/* What a branch or a loop is given. */
typedef struct {
    const HloInstruction *tuple;
    const char **needed_by; /* by element: an op that took its value to be compiled, or NULL */
} RegionInput;

typedef struct {
    Arena *scratch;
    const Graph *owner; /* of the functions */
    HloBuilder *builder;
    /* Gives the value of a parameter of the entry computation, when an op needs it to be compiled.
     * The program is then right for that value alone. */
    Status (*read_parameter)(void *context, int number, Literal *out_value);
    void *context;

    /* The rest is private, and starts as zeros. */
    Table known_values;  /* by instruction */
    Table region_inputs; /* by the parameter that receives each */
    Table bodies;        /* by name */
    int depth;
    int64_t node_count;
} GraphLowering;

Status lower_function(GraphLowering *lowering, const char *name, Operands arguments,
                      Operands *out_results);

/* The value of an instruction of the current computation, now. Within a loop, that is its value
 * in the first round. */
Status lower_evaluate(GraphLowering *lowering, HloInstruction *instruction, Literal *out_value);
/* Lets lower_evaluate() follow the elements of a region's parameter to their sources outside. */
void lower_enter_region(GraphLowering *lowering, const HloInstruction *parameter,
                        RegionInput *input);

/* One error that lists every op that has no kernel, or none for its types, among `nodes` and in the
 * functions that they call. */
Status check_support(Arena *arena, const Graph *owner, NodeList nodes);
