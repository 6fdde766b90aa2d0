/* The op registry: for each TensorFlow op, what it gives and how it is lowered to HLO. It starts
 * with the kernels of ops.def, and a host may add its own. Any number of threads may read a
 * registry, but none while it is being added to. */
#pragma once

#include "base/arena.h"
#include "graph/def/data_type.h"

typedef struct OpRegistry OpRegistry;
typedef struct NodeSite NodeSite;

enum { ANY_INPUTS = -1, MOST_CONSTRAINTS = 4 };

/* Sets of inputs. */
#define INPUT(index) (UINT64_C(1) << (index))
#define INPUTS(first, last) (2 * INPUT(last) - INPUT(first))
#define LAST_INPUT INPUT(63)

/* The types that an attribute, which holds one or a list of them, may have. */
typedef struct {
    const char *attribute; /* NULL ends the list */
    DataTypes types;
} TypeConstraint;

typedef struct {
    const char *name;
    int input_count;
    uint64_t constant_inputs; /* those whose values are needed to compile it */
    /* An op takes resources anywhere if its first constraint allows them. */
    TypeConstraint constraints[MOST_CONSTRAINTS];
    Status (*lower)(NodeSite *site);
    int variant;         /* tells apart the ops that share `lower` */
    int variable_count;  /* how many of its first inputs are resources */
    bool has_effect;     /* it runs with its cluster, even if nothing reads its outputs */
    const char *outputs; /* as graph/def/outputs.h spells them */
    const void *context; /* a host's own */
} OpKernel;

/* What a backend can run. */
typedef struct {
    DataTypes types; /* every constraint is narrowed to these */
    /* Or NULL. Sees each kernel once, and may narrow its constraints, or drop it with false. */
    bool (*filter)(void *context, OpKernel *kernel);
    void *context;
    void (*release)(
        void *context); /* or NULL; called at the registry's end, or if it is not made */
} OpBackend;

/* The caller holds the one reference. A NULL backend runs everything. */
Status op_registry_create(const OpBackend *backend, OpRegistry **out_registry);
OpRegistry *op_registry_retain(OpRegistry *registry);
/* NULL is allowed. */
void op_registry_release(OpRegistry *registry);

/* Adds a kernel, in place of any of that name, unless the backend drops it. With no `outputs` it
 * has those that the registry knows. Strings are copied, and so are `context_size` bytes of
 * context. */
Status op_registry_add(OpRegistry *registry, const OpKernel *kernel, size_t context_size);
/* Learns the outputs of the ops in a serialized OpList, so that they can be encapsulated. */
Status op_registry_declare(OpRegistry *registry, const void *bytes, size_t size);

/* Both return NULL if there is none. */
const OpKernel *op_registry_kernel(const OpRegistry *registry, const char *name);
const char *op_registry_outputs(const OpRegistry *registry, const char *name);

/* The kernels, in the order in which their names were first added. */
int op_registry_count(const OpRegistry *registry);
const OpKernel *op_registry_at(const OpRegistry *registry, int index);
