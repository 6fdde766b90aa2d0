/* What an instruction knows besides its operands and its shape. Whatever these point to lives in
 * the module's arena and never changes, so instructions share it freely. Meanings follow the
 * StableHLO specification. Sizes that the result shape already gives are not repeated. */
#pragma once

#include "hlo/literal.h"

typedef enum {
    COMPARE_EQ,
    COMPARE_NE,
    COMPARE_LT,
    COMPARE_LE,
    COMPARE_GT,
    COMPARE_GE
} HloDirection;

typedef struct {
    HloDirection direction;
    bool total_order; /* floats: -NaN < -inf < -0 < +0 < inf < NaN */
} HloCompare;

typedef struct {
    int64_t start, limit, stride;
} HloSliceDimension;

typedef struct {
    int64_t low, high, interior; /* the edges may be negative */
} HloPadDimension;

typedef struct {
    int64_t size, stride, pad_low, pad_high, base_dilation, window_dilation;
    bool reversed;
} HloWindowDimension;

typedef struct {
    int count;
    const HloWindowDimension *at;
} HloWindow;

typedef enum { PRECISION_DEFAULT, PRECISION_HIGH, PRECISION_HIGHEST } HloPrecision;

/* The operands and the result may have three different element types. */
typedef struct {
    IntList lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
    HloPrecision precision;
    bool is_masked[2]; /* by operand, a guess: see fusion/masks.h */
} HloDot;

typedef struct {
    HloWindow window; /* one entry for each spatial dimension */
    int64_t input_batch, input_feature, kernel_input, kernel_output, output_batch, output_feature;
    IntList input_spatial, kernel_spatial, output_spatial;
    int64_t feature_groups, batch_groups;
    HloPrecision precision;
    bool is_product; /* it is to be the hero of a fusion: see pass_plain_windows() */
} HloConvolution;

/* Gather and scatter are mirror images, and share their dimension numbers. The "windows" are a
 * gather's result or a scatter's updates. */
typedef struct {
    IntList window_dims;    /* of the windows: offset_dims, update_window_dims */
    IntList collapsed_dims; /* of the operand: collapsed_slice_dims, inserted_window_dims */
    IntList operand_batching_dims, indices_batching_dims;
    IntList index_map; /* start_index_map, scatter_dims_to_operand_dims */
    int64_t index_vector_dim;
    IntList slice_sizes; /* gather only */
    bool indices_are_sorted, unique_indices;
} HloIndexing;

typedef enum { FFT_FORWARD, FFT_INVERSE, FFT_REAL_FORWARD, FFT_REAL_INVERSE } HloFftKind;

typedef struct {
    HloFftKind kind;
    IntList lengths;
} HloFft;

typedef enum { TRANSPOSE_NONE, TRANSPOSE_PLAIN, TRANSPOSE_ADJOINT } HloTranspose;

/* Cholesky uses `lower` alone. */
typedef struct {
    bool lower, left_side, unit_diagonal;
    HloTranspose transpose;
} HloTriangular;

typedef enum { RNG_UNIFORM, RNG_NORMAL } HloDistribution;
typedef enum { RNG_DEFAULT, RNG_THREE_FRY, RNG_PHILOX } HloAlgorithm;

/* A named constant passed to a custom call. */
typedef struct HloConfig {
    const char *name;
    enum { CONFIG_SCALAR, CONFIG_ARRAY, CONFIG_STRING, CONFIG_DICTIONARY } kind;
    Literal value; /* a string is a u8 array */
    int entry_count;
    const struct HloConfig *entries; /* sorted by name */
} HloConfig;

/* Leaves are numbered depth first, across all operands or all results. */
typedef struct {
    int result_leaf, operand_leaf;
} HloAlias;

typedef struct {
    const char *target;
    int api_version; /* XLA's numbering: 4 is the typed FFI */
    bool has_effect;
    HloConfig config; /* a dictionary, or a string of opaque bytes */
    /* Minor-to-major orders that the target expects, one for each leaf. NULL: all row-major. */
    const IntList *operand_layouts, *result_layouts;
    int alias_count;
    const HloAlias *aliases;
    int batch_rank; /* it may be called on any part of this many leading dimensions of its arrays */
} HloCustomCall;

typedef struct {
    IntList rows; /* groups, a permute's pairs or a reshard's moves: see hlo/collective.h */
    int64_t channel;
    bool has_global_ids;
    int64_t dimension; /* along which blocks are cut or joined */
} HloCollective;

typedef union {
    int64_t index;     /* a parameter's number, or a tuple element's */
    int64_t dimension; /* every sort is stable, so it needs no more than this */
    IntList
        dimensions; /* broadcast: increasing, and no dimension changes size; reduce: increasing */
    Literal literal;
    struct {
        bool is_term;     /* its only user is a sum, which need not round it */
        bool is_streamed; /* that sum was a dot with few rows: see fusion/stream.h */
    } product;
    /* A while's, or 0. The last of its state counts that many trips from zero, and no trip reads
     * what another writes. */
    int64_t independent_trips;
    HloCompare compare;
    struct {
        int exponent_bits, mantissa_bits;
    } precision;
    const HloSliceDimension *slice; /* one for each dimension */
    const HloPadDimension *padding; /* likewise */
    HloWindow window;
    const HloDot *dot;
    const HloConvolution *convolution;
    const HloIndexing *indexing;
    HloFft fft;
    HloTriangular triangular;
    struct {
        int64_t dimension;
        bool reverse;
    } cumulative;
    struct {
        int64_t k;
        bool largest;
    } top_k;
    HloDistribution distribution;
    HloAlgorithm algorithm;
    int64_t channel;
    const HloCustomCall *custom_call;
    const HloCollective *collective;
} HloAttributes;
