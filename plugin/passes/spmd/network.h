/* A network of arrays, along whose links shardings spread until none can be refined. */
#pragma once

#include "passes/spmd/factors.h"

typedef struct Link Link;

typedef struct {
    Sharding sharding; /* first, so that a pointer to it is one to the node */
    Shape shape;
    bool must_divide; /* into equal pieces */
    bool is_loop_state;
    VECTOR(Link *) links;
} NetworkNode;

/* Where two shardings compete for a value, the one that comes by an earlier stage wins. So an
 * activation keeps its batch split, whatever the weights or the bias that it meets are split by. */
typedef enum {
    STAGE_ALIKE,     /* between arrays that are much the same, and back through a broadcast */
    STAGE_DOMINANT,  /* through any other op, from its largest operand or a larger result */
    STAGE_ANY,       /* likewise, from any of its arrays */
    STAGE_BROADCAST, /* forward through a broadcast */
    STAGE_COUNT
} NetworkStage;

typedef struct {
    Arena *arena;
    struct {
        VECTOR(Link *) links;
        int next;
    } queues[STAGE_COUNT];
} Network;

/* `nodes` are the op's arrays. */
void network_link_op(Network *network, HloOp op, const OpFactors *factors, NetworkNode **nodes);
/* Two arrays with the same elements, in the same order. */
void network_link_alike(Network *network, NetworkNode *a, NetworkNode *b);
void network_link_border(Network *network, const Sharding *border, NetworkNode *outside,
                         NetworkNode *inside);

void network_settle(Network *network);
