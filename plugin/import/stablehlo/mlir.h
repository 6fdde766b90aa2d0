/* The little of MLIR that StableHLO needs: a tree of ops, regions, types and attributes. The
 * bytecode reader and the text reader both fill it, and mlir_convert() turns it into HLO.
 *
 * The tree is spelled as VHLO spells it: an op's dimension numbers are separate attributes, and an
 * enumerator is a string. It lives in a scratch arena and points into the program's bytes.
 *
 * As with an arena that runs out, a fault in the program does not return: mlir_fail() leaves
 * through mlir_import(). Nothing in between holds anything that an arena does not own. */
#pragma once

#include <setjmp.h>

#include "base/table.h"
#include "import/import.h"

/* Bounds every recursion: over regions, calls, types and attributes. The verifier states the
 * exact limit, so this leaves room for the module, and for an innermost op's own parts. */
enum { MLIR_MAX_DEPTH = MAX_CALL_DEPTH + 32 };

/* How bytecode begins. */
#define MLIR_MAGIC "ML\xEFR"

/* A size that only the arguments can settle. */
enum { SYMBOLIC_SIZE = -1 };

typedef struct {
    const char *at; /* not terminated */
    size_t length;
} MlirString;

/* For printing an MlirString with "%.*s". */
#define MLIR_SPELL(string) (int)((string).length < 200 ? (string).length : 200), (string).at

/* A stored integer i stands for the float (i - zero point) * scale. */
typedef struct {
    ElementType expressed; /* the type of that float */
    int64_t least, most;   /* of the integers */
    bool per_axis;         /* each index along `axis` has its own scale and zero point */
    int64_t axis;
    IntList scales; /* each is the bits of an f64 */
    IntList zero_points;
} MlirQuantization;

typedef struct {
    Shape shape;             /* in the module's arena; an element type is a scalar */
    bool symbolic;           /* some size in it is SYMBOLIC_SIZE, or it is unranked */
    bool unranked;           /* then only the shape's element type counts */
    int node_count, depth;   /* of what a tuple holds */
    const char *unsupported; /* what it is, if HLO has nothing like it */
    /* If it is quantized. The shape's element type is then that of the stored integers. */
    const MlirQuantization *quantization;
} MlirType;

typedef struct MlirAttribute MlirAttribute;

typedef struct {
    MlirString name; /* empty in an array */
    MlirAttribute *value;
} MlirEntry;

typedef VECTOR(MlirEntry) MlirEntries;

typedef enum {
    MLIR_OPAQUE, /* nothing that we read */
    MLIR_UNIT,
    MLIR_INTEGER, /* or a Boolean */
    MLIR_FLOAT,
    MLIR_STRING, /* or a symbol, an enumerator or a sharding */
    MLIR_ARRAY,
    MLIR_DICTIONARY,
    MLIR_DENSE,
    MLIR_TYPE,
    MLIR_LOCATION,
} MlirAttributeKind;

struct MlirAttribute {
    MlirAttributeKind kind;
    const MlirType *type;
    union {
        int64_t integer;
        uint64_t float_bits;
        MlirString string;
        MlirString bytes; /* dense: all the elements, one for all, or Booleans packed in bits */
        MlirEntries entries;
        struct {
            MlirAttribute *name, *file, *inner; /* any may be NULL */
            int line;
        } location;
    };
    const void *kept; /* what mlir_keep_string() or mlir_location() made of it */
};

typedef struct {
    const MlirType *type;
    MlirAttribute *location; /* a block argument's, or NULL */
    int depth;               /* how many regions enclose it */
    /* The converter's: what stands for it at present, and the last search that came across it. */
    HloInstruction *instruction;
    int mark;
} MlirValue;

typedef enum {
#define OP(id, ...) MLIR_OP_##id,
#include "import/stablehlo/ops.def"
#undef OP
    MLIR_OP_UNKNOWN
} MlirOpKind;

typedef struct MlirOp MlirOp;

/* StableHLO has no branches, so a region is one block. */
typedef struct {
    int depth; /* that of its values */
    int argument_count;
    MlirValue *arguments;
    VECTOR(MlirOp *) ops;
} MlirRegion;

struct MlirOp {
    MlirOpKind kind;
    MlirString name; /* as the program spells it */
    int operand_count, result_count, region_count;
    MlirValue **operands;
    MlirValue *results;
    MlirRegion *regions;
    MlirEntries attributes;
    MlirAttribute *location; /* or NULL */
};

/* One import, from the first byte to the finished module. */
typedef struct {
    Arena *arena;   /* the module's */
    Arena *scratch; /* the tree's */
    const ProgramSource *source;
    bool computes_shapes; /* it has symbolic types, or ops that take sizes as operands */
    int depth;
    const MlirOp *op; /* the one that a failure is about, or NULL */
    Status failure;
    jmp_buf exit;
} Mlir;

/* Runs `body` with a fresh Mlir, and catches its failure. */
Status mlir_import(Arena *arena, const ProgramSource *source, HloModule *(*body)(Mlir *mlir),
                   HloModule **out_module);

_Noreturn void mlir_fail(Mlir *mlir, StatusCode code, const char *format, ...) PRINTF_LIKE(3);
#define MLIR_INVALID(mlir, ...) mlir_fail((mlir), CODE_INVALID_ARGUMENT, __VA_ARGS__)
/* Consumes `status`, and says which op it is about and where that was written. */
Status mlir_annotate(Mlir *mlir, Status status);
/* Fails with a status that already says where. */
_Noreturn void mlir_raise(Mlir *mlir, Status status);

/* Brackets one level of any recursion. */
void mlir_descend(Mlir *mlir);

static inline void mlir_ascend(Mlir *mlir)
{
    mlir->depth--;
}

/* What a jax.export container says about calling the module in it. */
typedef struct {
    int platform_count, platform_index; /* with several, main's first argument picks one */
    int argument_count;
    IntList kept_arguments;
} MlirExport;

/* Whether the bytes are such a container. */
bool mlir_is_export(MlirString bytes);
MlirExport mlir_read_export(Mlir *mlir, MlirString bytes, MlirString *out_bytecode);

/* `export` may be NULL. */
HloModule *mlir_convert(Mlir *mlir, const MlirOp *module, const MlirExport *export);

/* The two readers. Each returns the module op. */
MlirOp *mlir_read_bytecode(Mlir *mlir, MlirString bytes);
MlirOp *mlir_read_text(Mlir *mlir, MlirString text);

static inline MlirString mlir_string(const char *terminated)
{
    return (MlirString){terminated, strlen(terminated)};
}

static inline bool mlir_string_equal(MlirString a, MlirString b)
{
    return a.length == b.length && (!a.length || memcmp(a.at, b.at, a.length) == 0);
}

static inline bool mlir_string_is(MlirString string, const char *terminated)
{
    return mlir_string_equal(string, mlir_string(terminated));
}

/* Where `word` stands among `words`, which blanks separate; or -1. */
int mlir_word_position(const char *words, MlirString word);

/* `name` has no version suffix. Also notes whether the op makes the program compute shapes. */
MlirOpKind mlir_op_kind(Mlir *mlir, MlirString dialect, MlirString name);
/* The same for "dialect.name". */
MlirOpKind mlir_op_kind_of(Mlir *mlir, MlirString full_name);
/* The op of CHLO that is MHLO's op of this name, for those that StableHLO lacks. */
MlirOpKind mlir_chlo_kind(Mlir *mlir, MlirString name);

const MlirType *mlir_scalar_type(Mlir *mlir, ElementType type);
const MlirType *mlir_unsupported_type(Mlir *mlir, const char *what);
/* An element type by its MLIR name, such as ui8 or f8E5M2. NULL if there is no such type. */
const MlirType *mlir_named_type(Mlir *mlir, MlirString name);
const MlirType *mlir_complex_type(Mlir *mlir, const MlirType *part);
/* The element type that stores integers of `bits` bits. It leaves out any part of the range in
 * `quantization` that those cannot hold, and sets its expressed type. */
const MlirType *mlir_quantized_type(Mlir *mlir, int64_t bits, bool is_signed,
                                    const MlirType *expressed, MlirQuantization quantization);
/* A negative size is unknown, and so is a negative bound. `bounds` may be empty. */
const MlirType *mlir_tensor_type(Mlir *mlir, const MlirType *element, IntList dims, IntList bounds);
const MlirType *mlir_unranked_type(Mlir *mlir, const MlirType *element);
const MlirType *mlir_tuple_type(Mlir *mlir, int count, const MlirType *const *elements);
/* Whether neither type is quantized, or an integer stands for the same in both at each index along
 * their axes. One scale may be broadcast to many. */
bool mlir_same_scales(const MlirType *from, const MlirType *to);
/* The same, and along the same axis. */
bool mlir_quantized_alike(const MlirType *a, const MlirType *b);

MlirAttribute *mlir_new_attribute(Mlir *mlir, MlirAttribute value);
MlirAttribute *mlir_new_string(Mlir *mlir, MlirString string);
/* Takes the low bits of `value`. */
MlirAttribute *mlir_new_integer(Mlir *mlir, const MlirType *type, uint64_t value);
MlirAttribute *mlir_new_int64(Mlir *mlir, int64_t value);
MlirAttribute *mlir_new_list(Mlir *mlir, IntList list);
void mlir_add(Mlir *mlir, MlirEntries *entries, const char *name, MlirAttribute *value);

/* NULL if there is none. */
MlirAttribute *mlir_find(const MlirEntries *entries, const char *name);
/* The same in an attribute, which need not be a dictionary and may be NULL. */
MlirAttribute *mlir_member(const MlirAttribute *dictionary, const char *name);

/* These read an attribute that must be of their kind; `name` is for the message if it is not.
 * What they return is in the module's arena. */
int64_t mlir_integer(Mlir *mlir, const MlirAttribute *attribute, const char *name);
/* Its position among the words of `names`. */
int mlir_enumerator(Mlir *mlir, const MlirAttribute *attribute, const char *name,
                    const char *names);
const char *mlir_keep_string(Mlir *mlir, MlirAttribute *attribute, const char *name);
/* Integers, dense or in nested arrays, row after row. A missing attribute is an empty list. */
IntList mlir_list(Mlir *mlir, const MlirAttribute *attribute, const char *name);
/* A number or a dense array. With `allow_splat`, one element that stands for all is a scalar. */
Literal mlir_literal(Mlir *mlir, const MlirAttribute *attribute, const char *name,
                     bool allow_splat);
/* NULL if it says nothing. */
const HloLocation *mlir_location(Mlir *mlir, MlirAttribute *attribute);
