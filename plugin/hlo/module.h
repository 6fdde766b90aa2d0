/* The program graph that every format is read into and every pass rewrites.
 *
 * Operands and callees are in XLA's order:
 *   reduce, reduce-window  (inputs..., initial values...), callees {reducer}
 *   scatter                (operands..., indices, updates...), callees {combiner}
 *   select-and-scatter     (operand, source, initial value), callees {select, scatter}
 *   dynamic-(update-)slice (operand, [update,] one scalar start for each dimension)
 *   while                  (state), callees {condition, body}
 *   conditional            (selector, one operand for each branch), callees {branches...};
 *                          a pred selects branch 0 when true, an s32 out of range the last one
 * An op with several results has a tuple shape. Ops that are ours, or differ from XLA's:
 *   csr-dot                (values, where each row starts, columns, dense): a sparse matrix times
 *                          a vector or a matrix. Starts and columns are clamped
 *   cumulative             (input, initial value), callees {reducer}: the inclusive prefix fold
 *   infeed, recv           (token) -> (data..., token)
 *   outfeed, send          (data..., token) -> token
 *   reshard                (arrays...): copies boxes of them between partitions, and gives zeros
 *                          where no box lands */
#pragma once

#include "base/vector.h"
#include "hlo/attributes.h"
#include "hlo/ops.h"

/* The verifier lets this many loops and branches stand inside one another, and as many calls among
 * them, since a framework may wrap each body in a function. So code may recurse into callees. */
enum { MAX_NESTING = 256, MAX_CALL_DEPTH = 2 * MAX_NESTING };
/* How many devices one program may run on. */
enum { MAX_GRID_SIZE = 1 << 16 };

typedef struct HloComputation HloComputation;
typedef struct HloModule HloModule;
typedef struct HloSharding HloSharding; /* see hlo/sharding/sharding.h */

/* Where the user wrote an op. Any member may be missing. */
typedef struct {
    const char *file;
    int line;
    const char *scope; /* such as "jit(step)/transpose(jvp(dense))/dot_general" */
    const char *label; /* of a parameter with no scope: what XLA calls it, such as %x.1; or NULL */
} HloLocation;

typedef struct HloInstruction {
    HloOp op;
    int id; /* its position in its computation, for indexing side tables */
    Shape shape;
    int operand_count, callee_count;
    struct HloInstruction **operands;
    HloComputation **callees;
    HloAttributes attributes;
    const HloLocation *location; /* or NULL */
    const HloSharding *sharding; /* or NULL */
} HloInstruction;

typedef VECTOR(HloInstruction *) HloInstructions;

/* A function. It captures nothing: all that it reads is a parameter. */
struct HloComputation {
    HloModule *module;
    const char *name;
    int id;                       /* unique in the module, below its next_computation_id */
    HloInstructions instructions; /* operands before users, and effects in their order */
    HloInstructions parameters;   /* by number; they are among the instructions too */
    HloInstruction *root;
};

/* What the program says about one leaf of its parameters or results. */
typedef struct {
    const char *name;        /* or NULL */
    const char *memory_kind; /* or NULL */
    IntList layout;          /* minor to major; empty for row-major */
    int aliased_parameter;   /* a result: the parameter leaf whose memory it takes over, or -1 */
    bool may_donate;         /* a parameter that the caller gives up, with no result named for it */
    const HloSharding *sharding; /* or NULL */
} HloPort;

struct HloModule {
    Arena *arena; /* holds the module and all that it points to */
    const char *name;
    VECTOR(HloComputation *) computations; /* after hlo_module_prune(), callees before callers */
    HloComputation *entry;
    int next_computation_id;
    int replica_count, partition_count; /* of the devices that it is compiled for */
    bool has_quantized_port;            /* which the entry takes or gives as its stored integers */
    int parameter_port_count, result_port_count;
    HloPort *parameter_ports, *result_ports;
    /* Which of the caller's arguments become parameters, when an export dropped the unused ones. */
    int argument_count;
    IntList kept_arguments; /* at == NULL: all of them */
    /* The file that it was read from, if that is mapped. Large constants may lie there. */
    const void *mapped_file;
    size_t mapped_size;
    bool is_for_object; /* so the time to compile it matters less than the libraries it needs */
};

/* Call it after copying a constant's `data`, so that weights do not take memory twice. */
void hlo_module_page_out(const HloModule *module, const void *data);

HloModule *hlo_module_create(Arena *arena, const char *name);
/* Makes `entry` the entry computation, and gives each of its leaves a port that says nothing. */
void hlo_module_set_entry(HloModule *module, HloComputation *entry);
/* Drops computations that the entry cannot reach, and puts callees before their callers. */
void hlo_module_prune(HloModule *module);

/* Lists the computations that `roots` reach, callees first, and returns how many. Where calls form
 * a cycle, one of its calls points forward in the list. */
int hlo_order_computations(Arena *arena, int root_count, HloComputation *const *roots,
                           HloComputation ***out_order);

HloComputation *hlo_computation_create(HloModule *module, const char *name);
/* A copy with the same callees. */
HloComputation *hlo_computation_clone(const HloComputation *computation);
/* How many times each instruction is an operand or the root, by id. */
int *hlo_count_uses(Arena *arena, const HloComputation *computation);

/* The shapes of some values, as one tuple. */
Shape hlo_operand_shapes(Arena *arena, const HloInstruction *instruction);
Shape hlo_parameter_shapes(Arena *arena, const HloComputation *computation);
/* How many arrays and tokens its operands hold in all. */
int hlo_operand_leaf_count(const HloInstruction *instruction);

/* The most elements that a reduce, a reduce-window or a cumulative folds into one result. */
int64_t hlo_fold_length(const HloInstruction *instruction);

/* Whether it, or anything that it calls, has an effect. */
bool hlo_has_effect(const HloInstruction *instruction);

/* Equality of op, shape, attributes and callee pointers; operands are not looked at. */
bool hlo_same_operation(const HloInstruction *a, const HloInstruction *b);
uint64_t hlo_operation_hash(const HloInstruction *instruction);
/* Equality of two whole computations, given that equal callees are already one. */
bool hlo_computation_equal(const HloComputation *a, const HloComputation *b);
uint64_t hlo_computation_hash(const HloComputation *computation);

/* An error about `instruction`, as "model.py:41: dot: <message>". */
Status hlo_error(const HloInstruction *instruction, StatusCode code, const char *format, ...)
    PRINTF_LIKE(3);
/* Consumes `status`, and puts the same words before its message. Success passes through. */
Status hlo_annotate(const HloInstruction *instruction, Status status);
Status hlo_annotate_at(const HloLocation *location, const char *op, Status status);
