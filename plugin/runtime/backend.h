/* A backend turns HLO into a plan, for one kind of device. The CPU, the GPU and the evaluator each
 * fill in one table, and the compiler's driver chooses among them. The runtime and the hosts ask
 * the table, and never which one it is.
 *
 * What a backend compiles for need not be at hand: a platform of CPUs can compile and save a
 * program for a GPU, though it cannot run it. */
#pragma once

#include "base/pieces.h"
#include "passes/pipeline.h"
#include "plan/plan.h"
#include "runtime/device/accelerator.h"
#include "runtime/device/description.h"

/* An estimate for one run, in which a loop's body counts once. */
typedef struct {
    double flops, transcendentals, bytes_accessed;
} Cost;

/* Code that is slow to generate, in a form that only its backend reads. It is saved with the
 * program as a cache, so the backend must check that it is whole and is the code that is wanted. */
typedef struct {
    const void *bytes;
    size_t size;
} CodeImage;

/* Asks for an object file, in place of a plan that runs here. */
typedef struct {
    const char *name; /* with which its functions' names begin; NULL for no object file */
    const struct LinkedTargets *kernels; /* the host's own custom calls */
} ObjectRequest;

typedef struct {
    Pieces pieces;
    const char *isa;
    int thread_count;
} ObjectFile;

typedef struct {
    const Options *options;
    const Platform *platform;     /* whose devices it is for, unless the options name others */
    const PassObserver *observer; /* or NULL */
    Cost cost;
    CodeImage image;      /* from an earlier compile, or empty */
    Text *memory_listing; /* if not NULL, receives the buffer assignment */
    Text *code_listing;   /* if not NULL, receives each kernel's IR and what is made of it */
    ObjectRequest object; /* only if the backend `has_objects` */
} BackendRequest;

/* Text that went to an outside compiler or came from it, for dumps. */
typedef struct {
    const char *name, *text;
} CodeFile;

enum { MAX_CODE_FILES = 2 };

/* It starts as all zeros. What it points to lives in the module's arena. */
typedef struct {
    Plan plan;
    CodeImage image; /* or empty */
    ObjectFile object;
    CodeFile files[MAX_CODE_FILES]; /* unused ones have no name */
    /* Set with a failure that means that this machine can run no generated code at all. */
    bool needs_evaluator;
} BackendOutput;

typedef struct Backend {
    const char *device_name;        /* "CPU", for messages */
    const Accelerator *accelerator; /* NULL if its plans run in the host's memory */

    /* Rewrites a module that has been through passes_prepare() into the form that compile() takes.
     * The program's cost is counted between the two. Both run inside an arena_guard(). */
    Status (*optimize)(HloModule *module, const PassObserver *observer);
    Status (*compile)(HloModule *module, const BackendRequest *request, BackendOutput *output);
    bool has_listings, has_objects;

    /* For a platform of its devices. The evaluator has none: it runs on the CPU's. */
    const char *platform_name;
    DeviceDescription (*describe)(const Device *device);
} Backend;
