/* Select-and-scatter with no scatter. First each window finds the number of the tap that it
 * selects. Then the result is cut into cells of one stride each. A window covers a few cells, so
 * each element of the result looks at the few windows that cover its cell, and takes from those
 * that selected it. Where windows do not overlap, that is one window and one select. */
#include "base/integer.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"
#include "hlo/build/window.h"
#include "passes/expand/expand.h"

typedef struct {
    const HloInstruction *instruction;
    HloWindow window;
    const int64_t *counts;    /* of windows */
    int64_t cell[MAX_RANK];   /* a cell's size */
    int64_t reach[MAX_RANK];  /* how many cells a window covers */
    int64_t cells[MAX_RANK];  /* how many all of them cover */
    int64_t weight[MAX_RANK]; /* of an offset within a window, in a tap's number */
    /* The result with each dimension split in two, the cell and the place in it, unless a cell has
     * one place. `position` says where the first of the two is. */
    int split_rank;
    int64_t split[2 * MAX_RANK], position[MAX_RANK];
    ElementType number_type;
} Layout;

static Layout lay_out(const HloInstruction *instruction)
{
    Layout layout = {instruction, instruction->attributes.window,
                     instruction->operands[1]->shape.dims};
    for (int d = 0; d < layout.window.count; d++) {
        HloWindowDimension w = layout.window.at[d];
        int64_t extent = (w.size - 1) * w.window_dilation + 1;
        layout.cell[d] = layout.counts[d] == 1 ? extent : w.stride;
        layout.reach[d] = divide_up(extent, layout.cell[d]);
        layout.cells[d] = layout.counts[d] + layout.reach[d] - 1;
        layout.position[d] = layout.split_rank;
        layout.split[layout.split_rank++] = layout.cells[d];
        if (layout.cell[d] > 1)
            layout.split[layout.split_rank++] = layout.cell[d];
    }
    int64_t numbers = 1;
    for (int d = layout.window.count - 1; d >= 0; d--) {
        layout.weight[d] = numbers;
        numbers *= layout.cell[d] * layout.reach[d];
    }
    layout.number_type = numbers <= INT32_MAX ? TYPE_S32 : TYPE_S64;
    return layout;
}

static HloInstruction *tap_number(HloBuilder *builder, const Layout *layout,
                                  HloInstruction *const *offsets)
{
    HloInstruction *number = build_scalar(builder, TYPE_S64, 0);
    for (int d = 0; d < layout->window.count; d++)
        number =
            hlo_binary(builder, HLO_ADD, number,
                       build_with_constant(builder, HLO_MULTIPLY, offsets[d], layout->weight[d]));
    return hlo_convert(builder, number, layout->number_type);
}

/* A window that has seen only padding has chosen the number -1. */
enum { INPUT, IS_INPUT, BEST, CHOSEN, SELECT_STATE };

static void consider_tap(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                         const void *context)
{
    const Layout *layout = context;
    HloWindow window = layout->window;
    bool has_padding = window_has_padding(window);
    HloInstruction *offsets[MAX_RANK], *keeps;
    window_tap_offsets(builder, window, build_with_constant(builder, HLO_ADD, counter, 1), offsets);
    HloInstruction *value = window_take(builder, window, layout->counts, state[INPUT], offsets);
    build_map(builder, layout->instruction->callees[0], (HloInstruction *[]){state[BEST], value},
              &keeps);
    if (has_padding) {
        HloInstruction *is_input =
            window_take(builder, window, layout->counts, state[IS_INPUT], offsets);
        keeps = hlo_binary(builder, HLO_AND, keeps,
                           build_compare_constant(builder, COMPARE_GE, state[CHOSEN], 0));
        keeps = hlo_binary(builder, HLO_OR, keeps, hlo_unary(builder, HLO_NOT, is_input));
    }
    HloInstruction *number = tap_number(builder, layout, offsets);
    state[BEST] = hlo_select(builder, keeps, state[BEST], value);
    state[CHOSEN] =
        hlo_select(builder, keeps, state[CHOSEN], build_splat(builder, number, hlo_dims(value)));
}

static HloInstruction *select_taps(HloBuilder *builder, const Layout *layout)
{
    HloWindow window = layout->window;
    HloInstruction *input = layout->instruction->operands[0], *state[SELECT_STATE];
    HloInstruction *first[MAX_RANK];
    window_tap_offsets(builder, window, build_scalar(builder, TYPE_S64, 0), first);
    state[INPUT] = window_pad(builder, window, input);
    state[IS_INPUT] = window_mask(builder, window, input);
    state[BEST] = window_take(builder, window, layout->counts, state[INPUT], first);
    HloInstruction *is_input = window_take(builder, window, layout->counts, state[IS_INPUT], first);
    state[CHOSEN] = build_with_constant(builder, HLO_SUBTRACT,
                                        hlo_convert(builder, is_input, layout->number_type), 1);
    build_steps(builder, window_tap_count(window) - 1, SELECT_STATE, state, consider_tap, layout);
    return state[CHOSEN];
}

/* For each element of the split result, the number of its tap in a window that starts at its cell.
 */
static HloInstruction *numbers_in_cell(HloBuilder *builder, const Layout *layout)
{
    IntList split = {layout->split_rank, layout->split};
    HloInstruction *numbers =
        build_splat(builder, build_scalar(builder, layout->number_type, 0), split);
    for (int d = 0; d < layout->window.count; d++) {
        if (layout->cell[d] == 1)
            continue;
        HloInstruction *place =
            build_iota(builder, layout->number_type, split, layout->position[d] + 1);
        numbers = hlo_binary(builder, HLO_ADD, numbers,
                             build_with_constant(builder, HLO_MULTIPLY, place, layout->weight[d]));
    }
    return numbers;
}

enum { TAPS, SOURCE, RESULT, SCATTER_STATE };

/* Each cell takes from one of the windows that cover it, the earliest first. */
static void take_from_window(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                             const void *context)
{
    const Layout *layout = context;
    int rank = layout->window.count;
    IntList split = {layout->split_rank, layout->split};
    HloInstruction *starts[MAX_RANK], *offsets[MAX_RANK], *spread[2];
    build_coordinates(builder, counter, (IntList){rank, layout->reach}, starts);
    for (int d = 0; d < rank; d++) {
        HloInstruction *last = build_scalar(builder, TYPE_S64, layout->reach[d] - 1);
        HloInstruction *cells_back = hlo_binary(builder, HLO_SUBTRACT, last, starts[d]);
        offsets[d] = build_with_constant(builder, HLO_MULTIPLY, cells_back, layout->cell[d]);
    }
    for (int i = TAPS; i <= SOURCE; i++) {
        spread[i] = hlo_dynamic_slice(builder, state[i], starts, (IntList){rank, layout->cells});
        spread[i] = hlo_broadcast(builder, spread[i], split, (IntList){rank, layout->position});
    }
    HloInstruction *numbers = build_splat(builder, tap_number(builder, layout, offsets), split);
    numbers = hlo_binary(builder, HLO_ADD, numbers_in_cell(builder, layout), numbers);
    HloInstruction *is_selected = hlo_compare(builder, COMPARE_EQ, spread[TAPS], numbers),
                   *combined;
    build_map(builder, layout->instruction->callees[1],
              (HloInstruction *[]){state[RESULT], spread[SOURCE]}, &combined);
    state[RESULT] = hlo_select(builder, is_selected, combined, state[RESULT]);
}

/* Undoes the splitting, and then the window's padding and dilation. */
static HloInstruction *restore_shape(HloBuilder *builder, const Layout *layout,
                                     HloInstruction *split)
{
    const HloInstruction *instruction = layout->instruction;
    int64_t covered[MAX_RANK];
    HloPadDimension padding[MAX_RANK];
    HloSliceDimension undilated[MAX_RANK];
    for (int d = 0; d < layout->window.count; d++) {
        HloWindowDimension w = layout->window.at[d];
        int64_t dilated = (instruction->shape.dims[d] - 1) * w.base_dilation + 1;
        covered[d] = layout->cells[d] * layout->cell[d];
        padding[d] = (HloPadDimension){-w.pad_low, dilated + w.pad_low - covered[d], 0};
        undilated[d] = (HloSliceDimension){0, dilated, w.base_dilation};
    }
    HloInstruction *joined = hlo_reshape(builder, split, (IntList){layout->window.count, covered});
    return hlo_slice(builder, hlo_pad(builder, joined, instruction->operands[2], padding),
                     undilated);
}

HloInstruction *expand_select_and_scatter(HloBuilder *builder, HloInstruction *instruction)
{
    Layout layout = lay_out(instruction);
    if (layout.split_rank > MAX_RANK) {
        sweep_refuse(builder, instruction, "its window moves along too many dimensions");
        return NULL;
    }
    HloPadDimension margin[MAX_RANK];
    int64_t windows_per_cell = 1;
    for (int d = 0; d < layout.window.count; d++) {
        margin[d] = (HloPadDimension){layout.reach[d] - 1, layout.reach[d] - 1, 0};
        windows_per_cell *= layout.reach[d];
    }
    HloInstruction *source = instruction->operands[1], *state[SCATTER_STATE];
    HloInstruction *taps = select_taps(builder, &layout);
    state[TAPS] = hlo_pad(builder, taps, build_scalar(builder, layout.number_type, -1), margin);
    state[SOURCE] =
        hlo_pad(builder, source, build_zeros(builder, shape_scalar(source->shape.type)), margin);
    state[RESULT] =
        build_splat(builder, instruction->operands[2], (IntList){layout.split_rank, layout.split});
    build_steps(builder, windows_per_cell, SCATTER_STATE, state, take_from_window, &layout);
    return restore_shape(builder, &layout, state[RESULT]);
}
