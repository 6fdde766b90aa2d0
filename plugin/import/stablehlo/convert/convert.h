/* The conversion from the MLIR tree to HLO. convert.c walks the ops and hands each to the
 * conversion that its row in ops.def names.
 *
 * Shapes come from the operands, by HLO's rules, and are then checked against the declared types.
 * So a program with symbolic dimensions needs no pass to refine it: its calls are inlined, its
 * arithmetic on sizes is folded as it is converted, and every op finds its operands static. */
#pragma once

#include "hlo/build/builder.h"
#include "import/stablehlo/op_table.h"

typedef struct {
    Mlir *mlir;
    HloModule *module;
    Table functions;    /* by name */
    bool many_devices;  /* the module was written for several replicas or partitions */
    MlirEntries meshes; /* Shardy's, by name */
    int last_mark;
    int64_t inlined_ops;
} Converter;

typedef struct {
    int count;
    HloInstruction **at;
} Values;

/* One op on its way. Unless its row says ANY_VALUE, its operands and results are arrays. */
typedef struct {
    Converter *converter;
    Mlir *mlir;
    HloBuilder *builder;
    const MlirOp *op;
    const MlirEntries *attributes;
    MlirOpKind kind; /* what it is converted as, which for a composite is not its own */
    HloOp hlo;       /* from that row */
    int operand_count;
    HloInstruction **operands;
    Shape shape; /* declared for the first result; only its type, if its sizes are symbolic */
} Site;

/* Returns the op's result. If it has any other number than one, a tuple that begins with them. */
typedef HloInstruction *OpConversion(Site *site);

#define OP(id, name, operands, traits, conversion, ...) OpConversion convert_##conversion;
#include "import/stablehlo/ops.def"
#undef OP

/* For XLA's custom calls that annotate a value, or take it in or out of a manual region. */
OpConversion convert_sharding_call;

/* Checks that the site has the operands and the result that an op of `kind` needs. */
void site_check_signature(Site *site, MlirOpKind kind);
/* Converts the site as if its op were of `kind`. */
HloInstruction *convert_as(Site *site, MlirOpKind kind);

/* Whether an operand or a result is quantized. */
bool op_is_quantized(const MlirOp *op);
/* Converts such an op, by the rule in its row. */
HloInstruction *convert_quantized(Site *site);
/* Checks that the site's operands and results are quantized as `body` takes and returns them. */
void site_check_quantized_body(Site *site, const MlirRegion *body);

/* Appends the ops of `region`, whose captures are in reach, and gives what it returns. */
Values convert_block(Converter *converter, HloBuilder *builder, const MlirRegion *region,
                     Values arguments);
/* The same in another computation than the one around `region`, whose captures must be constants.
 */
Values convert_isolated_block(Converter *converter, HloBuilder *builder, const MlirRegion *region,
                              Values arguments);
/* A computation with a parameter for each argument of `region`, whose captures are constants. */
HloComputation *convert_closed_region(Converter *converter, const MlirRegion *region,
                                      const char *name);
/* The same for a function, converted once. */
HloComputation *convert_function(Converter *converter, MlirAttribute *name);

void converter_add_function(Converter *converter, const MlirOp *op);
/* Fails with the builder's complaint, if it has one. */
void converter_check(Converter *converter, HloBuilder *builder, HloInstruction *root);
/* The shape of a type that HLO has, with no symbolic size. */
Shape converter_fixed_shape(Converter *converter, const MlirType *type);
/* Whether `shape` is one of those that `type` allows. */
bool type_admits(const MlirType *type, Shape shape);

/* One value stands for itself, and any other number make a tuple. */
HloInstruction *pack_values(HloBuilder *builder, Values values);
HloInstruction *unpack_element(HloBuilder *builder, HloInstruction *tuple, int index);

static inline Values site_operands(const Site *site)
{
    return (Values){site->operand_count, site->operands};
}

/* The declared shape of one result, which has no symbolic size. */
Shape site_result_shape(Site *site, int index);
/* The shapes of the first `count` results, packed as values are. */
Shape site_packed_shape(Site *site, int count);
const MlirRegion *site_region(Site *site, int index);
void site_expect_operands(Site *site, int count);
/* Returns `instruction` if all that was built so far is well formed. */
HloInstruction *site_checked(Site *site, HloInstruction *instruction);
/* Builds `prototype` with the site's shape. Left without operands, it takes the site's: all, or as
 * many as its count says. */
HloInstruction *site_build(Site *site, HloInstruction prototype);

/* NULL if it is missing. */
MlirAttribute *site_attribute(const Site *site, const char *name);
int64_t site_integer(Site *site, const char *name);
int64_t site_integer_or(Site *site, const char *name, int64_t otherwise);
IntList site_list(Site *site, const char *name);
IntList site_sorted_list(Site *site, const char *name);
/* The position of the attribute among the words of `names`. A missing one is the first. */
int site_enumerator(Site *site, const char *name, const char *names);
/* Fails if the attribute is set. */
void site_refuse_attribute(Site *site, const char *name);
/* Checks that `dimension` is one of `operand`'s. */
int site_dimension(Site *site, const HloInstruction *operand, int64_t dimension);
/* The items of a list that must have `count` of them. */
const int64_t *site_sized(Site *site, IntList list, int count, const char *name);

/* Whether the integers in `value` are known when compiling, and if so what they are. */
bool value_is_known(const HloInstruction *value);
IntList site_known_list(Site *site, const HloInstruction *value);
int64_t site_known_integer(Site *site, const HloInstruction *value);
/* An array whose sizes are the known `sizes`. */
Shape site_known_shape(Site *site, ElementType type, const HloInstruction *sizes);

/* The lists that describe a window. Any but `sizes` may be empty, for its default. */
typedef struct {
    IntList sizes, strides, padding, base_dilations, window_dilations, reversals;
} WindowLists;

HloWindow site_window(Site *site, WindowLists lists);
HloInstruction *site_reduce_window(Site *site, HloComputation *reducer, WindowLists lists);
HloInstruction *site_top_k(Site *site, int64_t k, bool largest);
HloInstruction *site_rng_bit_generator(Site *site, Shape bits);
/* The list first, first + 1, ... */
IntList site_range(Site *site, int64_t first, int count);

/* The complex forms of asin, sinh and their kin. */
HloInstruction *complex_function(HloBuilder *builder, MlirOpKind kind, HloInstruction *z);
