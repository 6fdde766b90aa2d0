/* What the readers of HLO text and of HloModuleProto share. Each describes an instruction as XLA
 * has it, and this turns it into ours: without layouts, implicit broadcasts or split transfers. */
#pragma once

#include "import/dot_algorithm.h"

/* A shape, and a minor-to-major order for each of its leaves. */
typedef struct {
    Shape shape;
    const IntList *layouts; /* NULL if all are row-major */
    bool is_tiled;          /* some leaf lies in tiles, as on a TPU */
} XlaShape;

/* Those of a shape's leaves as they were read. A leaf that has no layout has an empty order. */
typedef struct {
    VECTOR(IntList) orders;
    bool is_tiled;
} XlaLayouts;

/* Checks a shape as it was read. */
Status xla_shape(Arena *arena, Shape shape, const XlaLayouts *read, XlaShape *out_shape);

/* The array whose memory, in the layout of `shape`, holds the elements of `memory` in order. */
HloInstruction *xla_from_memory(HloBuilder *builder, HloInstruction *memory, XlaShape shape);

/* A result. Its value is the logical one; only a bitcast cares how XLA laid it out. */
typedef struct {
    HloInstruction *instruction;
    const IntList *layouts;
    bool is_tiled;
} XlaValue;

/* That a part of the result is the memory of a part of an operand or a parameter. */
typedef struct {
    IntList result_path;
    int64_t operand;
    IntList operand_path;
} XlaAlias;

typedef VECTOR(XlaAlias) XlaAliases;

typedef struct XlaOp XlaOp;

/* The prototype's attributes and shapes live in the module's arena. The rest is only read. */
typedef struct {
    const XlaOp *foreign;     /* an op that we lack, or NULL for the prototype's */
    HloInstruction prototype; /* all but its operands */
    bool has_shape;           /* text may leave the shape to be worked out */
    const IntList *layouts;
    bool is_tiled;
    VECTOR(XlaValue) operands;
    int ranged_dimensions; /* how many entries a slice or a padding came with */
    bool is_host_transfer;
    bool has_weak_order;
    const DotAlgorithm *algorithm; /* or NULL */
    int64_t feature_index;
    double epsilon;
    struct {
        HloCustomCall known; /* its target, version, effect and operand layouts */
        int constrained_leaves;
        const char *config;
        size_t config_length;
        XlaAliases aliases;
    } call;
} XlaInstruction;

/* Starts an instruction from XLA's name for its op. */
Status xla_choose_op(const char *name, size_t length, XlaInstruction *instruction);
/* Takes in XLA's word for the type or the order of a comparison, which may be empty. */
Status xla_choose_order(const char *word, size_t length, XlaInstruction *instruction);
/* Appends what stands for `xla`. Errors name the op and its location. */
Status xla_emit(HloBuilder *builder, XlaInstruction *xla, XlaValue *out_value);
/* Gives the prototype of a custom call its attributes. */
Status xla_finish_custom_call(Arena *arena, XlaInstruction *xla);
/* Reads the dictionary of an FFI call, which XLA keeps in MLIR's syntax. */
Status xla_parse_config(Arena *arena, const char *characters, size_t length, HloConfig *out_config);

/* An all-to-all with no dimension, which has an operand for each device of its group. */
Status xla_trade_operands(HloBuilder *builder, const HloInstruction *prototype,
                          HloInstruction **out);
/* Copies the shardings of the entry's parameters and root to its ports. */
void xla_note_shardings(HloModule *module);

/* What a module says about its entry computation. */
typedef struct {
    bool has_layout;
    XlaShape parameters; /* as a tuple */
    XlaShape result;
    XlaAliases aliases, donors; /* a donor has no result */
} XlaEntry;

Status xla_set_entry(HloModule *module, HloComputation *computation, const XlaEntry *entry);
/* A computation named as XLA's, less the number that made the name unique. */
HloComputation *xla_create_computation(HloModule *module, const char *name, size_t length);
