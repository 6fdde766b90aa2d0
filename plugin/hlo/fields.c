#include "hlo/fields.h"

#include "base/integer.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define AT(member) offsetof(HloAttributes, member)

static const HloField parameter_fields[] = {{NULL, FIELD_INTEGER, AT(index)}};
static const HloField literal_fields[] = {{NULL, FIELD_LITERAL, AT(literal)}};
static const HloField index_fields[] = {{"index", FIELD_INTEGER, AT(index)}};
static const HloField iota_fields[] = {{"iota_dimension", FIELD_INTEGER, AT(dimension)}};
static const HloField dimension_fields[] = {{"dimensions", FIELD_DIMENSION, AT(dimension)}};
static const HloField dimensions_fields[] = {{"dimensions", FIELD_LIST, AT(dimensions)}};
static const HloField slice_fields[] = {{"slice", FIELD_SLICE, AT(slice), true}};
static const HloField padding_fields[] = {{"padding", FIELD_PADDING, AT(padding), true}};
static const HloField window_fields[] = {{"window", FIELD_WINDOW, AT(window), true}};
static const HloField channel_fields[] = {{"channel_id", FIELD_INTEGER, AT(channel), true}};
static const HloField product_fields[] = {
    {"is_term", FIELD_BOOL, AT(product.is_term), true},
    {"is_streamed", FIELD_BOOL, AT(product.is_streamed), true},
};
static const HloField trips_fields[] = {
    {"independent_trips", FIELD_INTEGER, AT(independent_trips), true}};
static const HloField custom_call_fields[] = {{"custom_call_target", FIELD_CUSTOM_CALL}};

static const HloField compare_fields[] = {
    {"direction", FIELD_ENUM, AT(compare.direction), false,
     WORDS("EQ", "NE", "LT", "LE", "GT", "GE")},
    {"type", FIELD_FLAG, AT(compare.total_order), true, WORDS("FLOAT", "TOTALORDER")},
};

static const HloField precision_fields[] = {
    {"exponent_bits", FIELD_SMALL, AT(precision.exponent_bits)},
    {"mantissa_bits", FIELD_SMALL, AT(precision.mantissa_bits)},
};

static const char *const precision_words[] = {"default", "high", "highest", NULL};

static const HloField dot_fields[] = {
    {"lhs_batch_dims", FIELD_LIST, offsetof(HloDot, lhs_batch), true},
    {"lhs_contracting_dims", FIELD_LIST, offsetof(HloDot, lhs_contracting), true},
    {"rhs_batch_dims", FIELD_LIST, offsetof(HloDot, rhs_batch), true},
    {"rhs_contracting_dims", FIELD_LIST, offsetof(HloDot, rhs_contracting), true},
    {"operand_precision", FIELD_PRECISION, offsetof(HloDot, precision), true, precision_words},
};

static const HloField convolution_fields[] = {
    {"window", FIELD_WINDOW, offsetof(HloConvolution, window), true},
    {"dim_labels", FIELD_LABELS},
    {"feature_group_count", FIELD_INTEGER, offsetof(HloConvolution, feature_groups), true,
     .usual = 1},
    {"batch_group_count", FIELD_INTEGER, offsetof(HloConvolution, batch_groups), true, .usual = 1},
    {"operand_precision", FIELD_PRECISION, offsetof(HloConvolution, precision), true,
     precision_words},
};

static const HloField indexing_fields[] = {
    {"offset_dims", FIELD_LIST, offsetof(HloIndexing, window_dims)},
    {"collapsed_slice_dims", FIELD_LIST, offsetof(HloIndexing, collapsed_dims)},
    {"start_index_map", FIELD_LIST, offsetof(HloIndexing, index_map)},
    {"operand_batching_dims", FIELD_LIST, offsetof(HloIndexing, operand_batching_dims), true},
    {"start_indices_batching_dims", FIELD_LIST, offsetof(HloIndexing, indices_batching_dims), true},
    {"index_vector_dim", FIELD_INTEGER, offsetof(HloIndexing, index_vector_dim)},
    {"slice_sizes", FIELD_LIST, offsetof(HloIndexing, slice_sizes)},
    {"indices_are_sorted", FIELD_BOOL, offsetof(HloIndexing, indices_are_sorted), true},
};

static const HloField scatter_fields[] = {
    {"update_window_dims", FIELD_LIST, offsetof(HloIndexing, window_dims)},
    {"inserted_window_dims", FIELD_LIST, offsetof(HloIndexing, collapsed_dims)},
    {"scatter_dims_to_operand_dims", FIELD_LIST, offsetof(HloIndexing, index_map)},
    {"input_batching_dims", FIELD_LIST, offsetof(HloIndexing, operand_batching_dims), true},
    {"scatter_indices_batching_dims", FIELD_LIST, offsetof(HloIndexing, indices_batching_dims),
     true},
    {"index_vector_dim", FIELD_INTEGER, offsetof(HloIndexing, index_vector_dim)},
    {"indices_are_sorted", FIELD_BOOL, offsetof(HloIndexing, indices_are_sorted), true},
    {"unique_indices", FIELD_BOOL, offsetof(HloIndexing, unique_indices), true},
};

static const HloField fft_fields[] = {
    {"fft_type", FIELD_ENUM, AT(fft.kind), false, WORDS("FFT", "IFFT", "RFFT", "IRFFT")},
    {"fft_length", FIELD_LIST, AT(fft.lengths)},
};

static const HloField cholesky_fields[] = {{"lower", FIELD_BOOL, AT(triangular.lower), true}};

static const HloField triangular_fields[] = {
    {"left_side", FIELD_BOOL, AT(triangular.left_side), true},
    {"lower", FIELD_BOOL, AT(triangular.lower), true},
    {"unit_diagonal", FIELD_BOOL, AT(triangular.unit_diagonal), true},
    {"transpose_a", FIELD_ENUM, AT(triangular.transpose), true,
     WORDS("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT")},
};

static const HloField cumulative_fields[] = {
    {"dimensions", FIELD_DIMENSION, AT(cumulative.dimension)},
    {"reverse", FIELD_BOOL, AT(cumulative.reverse), true},
};

static const HloField top_k_fields[] = {
    {"k", FIELD_INTEGER, AT(top_k.k)},
    {"largest", FIELD_BOOL, AT(top_k.largest), true, .usual = true},
};

static const HloField distribution_fields[] = {
    {"distribution", FIELD_ENUM, AT(distribution), false, WORDS("rng_uniform", "rng_normal")},
};

static const HloField algorithm_fields[] = {
    {"algorithm", FIELD_ENUM, AT(algorithm), false,
     WORDS("rng_default", "rng_three_fry", "rng_philox")},
};

#define IN_COLLECTIVE(member) offsetof(HloCollective, member)

static const HloField groups_fields[] = {
    {"channel_id", FIELD_INTEGER, IN_COLLECTIVE(channel), true},
    {"replica_groups", FIELD_ROWS, IN_COLLECTIVE(rows), true},
    {"use_global_device_ids", FIELD_BOOL, IN_COLLECTIVE(has_global_ids), true},
};

static const HloField blocks_fields[] = {
    {"channel_id", FIELD_INTEGER, IN_COLLECTIVE(channel), true},
    {"replica_groups", FIELD_ROWS, IN_COLLECTIVE(rows), true},
    {"use_global_device_ids", FIELD_BOOL, IN_COLLECTIVE(has_global_ids), true},
    {"dimensions", FIELD_DIMENSION, IN_COLLECTIVE(dimension), true, .usual = -1},
};

static const HloField pairs_fields[] = {
    {"channel_id", FIELD_INTEGER, IN_COLLECTIVE(channel), true},
    {"source_target_pairs", FIELD_ROWS, IN_COLLECTIVE(rows)},
};

static const HloField moves_fields[] = {{"moves", FIELD_ROWS, IN_COLLECTIVE(rows)}};

const char *const hlo_api_version_names[] = {
    "API_VERSION_UNSPECIFIED",      "API_VERSION_ORIGINAL",
    "API_VERSION_STATUS_RETURNING", "API_VERSION_STATUS_RETURNING_UNIFIED",
    "API_VERSION_TYPED_FFI",        NULL,
};

/* Stands in for the empty array that C lacks. */
static const HloField none_fields[1];

#define FIELDS(array)          \
    {                          \
        COUNT_OF(array), array \
    }

static const HloFields fields_by_member[HLO_OP_COUNT] = {
#define OP(id, name, operands, traits, types, member, rule) FIELDS(member##_fields),
#include "hlo/ops.def"
#undef OP
};

HloFields hlo_fields(HloOp op)
{
    HloFields fields = fields_by_member[op];
    if (hlo_op_is(op, IS_COLLECTIVE))
        return (HloFields){fields.count, fields.at, sizeof(HloCollective)};
    switch (op) {
    case HLO_PARAMETER: return (HloFields)FIELDS(parameter_fields);
    case HLO_IOTA: return (HloFields)FIELDS(iota_fields);
    case HLO_CHOLESKY: return (HloFields)FIELDS(cholesky_fields);
    case HLO_SCATTER:
        return (HloFields){COUNT_OF(scatter_fields), scatter_fields, sizeof(HloIndexing)};
    case HLO_GATHER: return (HloFields){fields.count, fields.at, sizeof(HloIndexing)};
    case HLO_DOT: return (HloFields){fields.count, fields.at, sizeof(HloDot)};
    case HLO_CONVOLUTION: return (HloFields){fields.count, fields.at, sizeof(HloConvolution)};
    case HLO_CUSTOM_CALL: return (HloFields){fields.count, fields.at, sizeof(HloCustomCall)};
    default: return fields.at == none_fields ? (HloFields){0} : fields;
    }
}

int64_t hlo_field_get(const HloField *field, const char *base)
{
    const void *value = base + field->offset;
    switch (field->kind) {
    case FIELD_INTEGER:
    case FIELD_DIMENSION: return *(const int64_t *)value;
    case FIELD_BOOL:
    case FIELD_FLAG: return *(const bool *)value;
    default: return *(const int *)value;
    }
}

void hlo_field_set(const HloField *field, char *base, int64_t value)
{
    void *place = base + field->offset;
    switch (field->kind) {
    case FIELD_INTEGER:
    case FIELD_DIMENSION: *(int64_t *)place = value; break;
    case FIELD_BOOL:
    case FIELD_FLAG: *(bool *)place = value != 0; break;
    default: *(int *)place = (int)clamp_int(value, INT32_MIN, INT32_MAX);
    }
}

const char *const *hlo_callee_names(HloOp op)
{
    static const char *const none[] = {NULL}, *const applied[] = {"to_apply", NULL};
    static const char *const fused[] = {"calls", NULL}, *const loop[] = {"condition", "body", NULL};
    static const char *const select_and_scatter[] = {"select", "scatter", NULL};
    switch (op) {
    case HLO_ALL_REDUCE:
    case HLO_CALL:
    case HLO_CUMULATIVE:
    case HLO_MAP:
    case HLO_REDUCE:
    case HLO_REDUCE_SCATTER:
    case HLO_REDUCE_WINDOW:
    case HLO_SCATTER:
    case HLO_SORT: return applied;
    case HLO_FUSION: return fused;
    case HLO_WHILE: return loop;
    case HLO_SELECT_AND_SCATTER: return select_and_scatter;
    default: return none;
    }
}
