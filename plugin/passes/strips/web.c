#include "passes/strips/web.h"

#include "base/integer.h"
#include "hlo/analysis/contraction.h"
#include "hlo/analysis/reshape_map.h"

/* Estimates for cores with 1 MiB of cache each. To fit them, time attention of lengths 128 to 8192
 * and its gradient. A dot copies its other operand once for each strip, so a strip has at least
 * twice as many rows as the seed has depth. A deeper seed does so much arithmetic that memory is
 * not its limit, and a shallower one is fused with its users anyway. */
enum {
    SMALLEST_WEB = 1 << 20, /* bytes of one array */
    STRIP_SIZE = 128 << 10,
    SHALLOWEST_SEED = 8,
    DEEPEST_SEED = 256,
    FEWEST_ROWS = 64,
    LEAST_EXPANSION = 2, /* from the seed's larger operand to its result */
    MOST_ARRAYS = 128,
    /* The hidden layer of an MLP, or a language model's logits, is worth cutting only to save the
     * memory, and then in strips that are tall enough to pay for copying the weights. */
    SMALLEST_DEEP_WEB = 64 << 20,
    TALL_ROWS = 512,
};

enum { UNKNOWN = -2, BLURRED = -3 };

bool web_is_seed(const HloInstruction *instruction)
{
    if (instruction->op != HLO_DOT || shape_byte_size(instruction->shape) < SMALLEST_WEB)
        return false;
    Contraction contraction;
    contraction_describe(instruction, &contraction);
    int64_t depth = contraction_size(&contraction, AXIS_DEPTH);
    int64_t rows = contraction_size(&contraction, AXIS_ROW);
    int64_t columns = contraction_size(&contraction, AXIS_COLUMN);
    bool is_huge = shape_byte_size(instruction->shape) >= SMALLEST_DEEP_WEB;
    return depth >= SHALLOWEST_SEED && (depth <= DEEPEST_SEED || is_huge) &&
           min_int(rows, columns) >= LEAST_EXPANSION * depth;
}

bool web_is_deep(const HloInstruction *seed)
{
    Contraction contraction;
    contraction_describe(seed, &contraction);
    return contraction_size(&contraction, AXIS_DEPTH) > DEEPEST_SEED;
}

/* Finding the arrays */

static bool keeps_elements(const HloInstruction *instruction)
{
    return match_elementwise(instruction) || instruction->op == HLO_RESHAPE ||
           instruction->op == HLO_TRANSPOSE;
}

static bool reads_web(const Web *web, const HloInstruction *instruction)
{
    for (int k = 0; k < instruction->operand_count; k++)
        if (web->roles[instruction->operands[k]->id] == IN_WEB)
            return true;
    return false;
}

/* Another seed's arrays join the web where the two meet, as a gradient's do. */
static bool draw_in(Web *web, const HloInstruction *array, int patience)
{
    if (web->roles[array->id] != OUTSIDE)
        return web->roles[array->id] == IN_WEB;
    bool joins = web_is_seed(array);
    for (int k = 0; patience > 0 && keeps_elements(array) && k < array->operand_count; k++)
        joins |= draw_in(web, array->operands[k], patience - 1);
    web->roles[array->id] = joins ? IN_WEB : OUTSIDE;
    return joins;
}

/* A dot copies its other operand for each strip, so that must be no wider than a seed is deep. */
static bool is_narrow_dot(const Web *web, const HloInstruction *dot)
{
    if (dot->op != HLO_DOT)
        return false;
    Contraction contraction;
    contraction_describe(dot, &contraction);
    AxisKind other = web->roles[dot->operands[0]->id] == IN_WEB ? AXIS_COLUMN : AXIS_ROW;
    return contraction_size(&contraction, other) <= DEEPEST_SEED || web_is_deep(web->seed);
}

static bool is_sink(const Web *web, const HloInstruction *user)
{
    return (is_narrow_dot(web, user) || user->op == HLO_REDUCE || user->op == HLO_GATHER) &&
           shape_is_array(user->shape) &&
           shape_element_count(user->shape) < shape_element_count(web->seed->shape);
}

static bool find_roles(Web *web)
{
    enum { PATIENCE = 6 };
    HloInstructions instructions = web->computation->instructions;
    web->roles[web->seed->id] = IN_WEB;
    for (int count = 0, before = -1; count != before;) {
        before = count;
        count = 0;
        for (int i = 0; i < instructions.count; i++) {
            const HloInstruction *user = instructions.at[i];
            if (!reads_web(web, user))
                continue;
            if (++count > MOST_ARRAYS || !(keeps_elements(user) || is_sink(web, user)))
                return false;
            web->roles[i] = keeps_elements(user) ? IN_WEB : SINK;
            for (int k = 0; web->roles[i] == IN_WEB && k < user->operand_count; k++)
                draw_in(web, user->operands[k], PATIENCE);
        }
    }
    return web->roles[web->computation->root->id] != IN_WEB;
}

/* Following one axis through them */

/* The dimension of an operand that runs alongside `target`, or UNMAPPED, or BLURRED. */
static int source_of(Arena *arena, const HloInstruction *instruction, int operand, int target)
{
    if (instruction->op == HLO_RESHAPE) {
        int64_t origins[MAX_RANK];
        return dim_set_has(reshape_origins(instruction, origins), target) ? BLURRED
                                                                          : (int)origins[target];
    }
    DimensionMap map = dimension_map(arena, instruction);
    if (instruction->op == HLO_GATHER && dim_set_has(map.mixed, target))
        return BLURRED;
    const int *targets = map.targets[operand];
    for (int d = 0; d < instruction->operands[operand]->shape.rank; d++)
        if (targets[d] == target)
            return d;
    return UNMAPPED;
}

/* The reverse. Only a dot may sum across strips, since adding up a few dots costs no accuracy. */
static int target_of(Arena *arena, const HloInstruction *instruction, int operand, int source)
{
    if (instruction->op == HLO_RESHAPE) {
        for (int d = 0; d < instruction->shape.rank; d++)
            if (source_of(arena, instruction, 0, d) == source)
                return d;
        return BLURRED;
    }
    int target = dimension_map(arena, instruction).targets[operand][source];
    return target == UNMAPPED || (target >= SUMMED && instruction->op != HLO_DOT) ? BLURRED
                                                                                  : target;
}

/* Makes a user and its operands in the web agree on where a cut goes. */
static bool tie(const Web *web, const HloInstruction *user, int cut, bool *out_changed)
{
    int *target = &web->placements[user->id].at[cut];
    for (int k = 0; k < user->operand_count; k++) {
        int *source = &web->placements[user->operands[k]->id].at[cut];
        if (web->roles[user->operands[k]->id] != IN_WEB ||
            (*source == UNKNOWN && *target == UNKNOWN))
            continue;
        *out_changed |= *source == UNKNOWN || *target == UNKNOWN;
        if (*target == UNKNOWN && (*target = target_of(web->arena, user, k, *source)) < 0)
            return false;
        int wanted = source_of(web->arena, user, k, *target);
        if (wanted < 0 || (*source != UNKNOWN && *source != wanted))
            return false;
        *source = wanted;
    }
    return true;
}

/* Fills in the placements of the next cut, if it can go through this dimension of the seed. */
static bool try_cut(Web *web, HloInstructions arrays, int dimension)
{
    int cut = web->cut_count;
    for (int i = 0; i < arrays.count; i++)
        web->placements[arrays.at[i]->id].at[cut] = arrays.at[i] == web->seed ? dimension : UNKNOWN;
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < arrays.count; i++)
            if (!tie(web, arrays.at[i], cut, &changed))
                return false;
    }
    for (int i = 0; i < arrays.count; i++)
        if (web->placements[arrays.at[i]->id].at[cut] == UNKNOWN)
            return false;
    return true;
}

/* Choosing the cuts */

/* The least divisor of `size` that is at least `least`. */
static int64_t divisor_from(int64_t size, int64_t least)
{
    int64_t best = size;
    for (int64_t small = 1; small * small <= size; small++) {
        if (size % small == 0 && small >= least)
            return small;
        if (size % small == 0 && size / small >= least)
            best = size / small;
    }
    return best;
}

static void choose_cuts(Web *web, HloInstructions arrays)
{
    Contraction seed;
    contraction_describe(web->seed, &seed);
    int64_t size = shape_byte_size(web->seed->shape);
    int64_t fewest = clamp_int(2 * contraction_size(&seed, AXIS_DEPTH), FEWEST_ROWS, TALL_ROWS);
    int64_t left[AXIS_KIND_COUNT];
    for (int kind = 0; kind < AXIS_KIND_COUNT; kind++)
        left[kind] = contraction_size(&seed, kind);

    for (int d = 0; d < web->seed->shape.rank && web->cut_count < MOST_CUTS; d++) {
        ContractionAxis axis = seed.axes[d];
        int64_t least = divide_up(STRIP_SIZE, size / axis.size);
        if (axis.kind != AXIS_BATCH)
            least = max_int(least, divide_up(fewest, left[axis.kind] / axis.size));
        int64_t width = divisor_from(axis.size, least), count = axis.size / width;
        if (count == 1 || !try_cut(web, arrays, d))
            continue;
        web->cuts[web->cut_count++] = (Cut){count, width};
        size /= count;
        left[axis.kind] /= count;
    }
}

bool web_find(Arena *arena, HloComputation *computation, const HloInstruction *seed, Web *out_web)
{
    int count = computation->instructions.count;
    *out_web = (Web){arena, computation, seed, ARENA_ARRAY(arena, WebRole, count)};
    if (!find_roles(out_web))
        return false;
    HloInstructions arrays = {0};
    for (int i = 0; i < count; i++)
        if (out_web->roles[i] != OUTSIDE)
            VECTOR_PUSH(arena, &arrays, computation->instructions.at[i]);
    out_web->placements = ARENA_ARRAY(arena, CutPlacement, count);
    choose_cuts(out_web, arrays);
    return out_web->cut_count > 0;
}

bool web_place_operand(const Web *web, const HloInstruction *instruction, int operand,
                       CutPlacement placement, CutPlacement *out_placement)
{
    for (int c = 0; c < web->cut_count; c++) {
        if (placement.at[c] != UNMAPPED)
            placement.at[c] = source_of(web->arena, instruction, operand, placement.at[c]);
        if (placement.at[c] == BLURRED)
            return false;
    }
    *out_placement = placement;
    return true;
}
