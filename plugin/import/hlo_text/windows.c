/* The attributes that have an entry for each dimension: windows, slices, padding and the labels of
 * a convolution. */
#include "import/hlo_text/parser.h"

/* Such as 3x3 or 0_1x2_2_1: an x between dimensions, and a _ between the numbers of one. */
typedef struct {
    int count;
    int64_t at[MAX_RANK][3];
} NumberTable;

static Status parse_grid(Scanner *scanner, int fewest, int most, NumberTable *grid)
{
    grid->count = 0;
    do {
        if (grid->count == MAX_RANK)
            return scan_error(scanner, scanner->at, "an array has at most %d dimensions", MAX_RANK);
        int64_t *numbers = grid->at[grid->count++];
        numbers[1] = numbers[2] = 0;
        for (int i = 0; i < fewest || (i < most && *scanner->at == '_'); i++) {
            if (i)
                TRY(scan_expect(scanner, '_'));
            TRY(scan_integer(scanner, &numbers[i]));
        }
    } while (*scanner->at == 'x' && scan_accept(scanner, 'x'));
    return STATUS_OK;
}

static bool set_window_part(HloWindowDimension *window, TextSpan name, const int64_t *numbers)
{
    if (span_is(name, "size")) {
        window->size = numbers[0];
    } else if (span_is(name, "stride")) {
        window->stride = numbers[0];
    } else if (span_is(name, "pad")) {
        window->pad_low = numbers[0];
        window->pad_high = numbers[1];
    } else if (span_is(name, "lhs_dilate")) {
        window->base_dilation = numbers[0];
    } else if (span_is(name, "rhs_dilate")) {
        window->window_dilation = numbers[0];
    } else if (span_is(name, "rhs_reversal")) {
        window->reversed = numbers[0] != 0;
    } else {
        return false;
    }
    return true;
}

Status parse_window(HloParser *parser, HloWindow *out_window)
{
    Scanner *scanner = parser->scanner;
    HloWindowDimension *dimensions = NULL;
    *out_window = (HloWindow){0};
    TRY(scan_expect(scanner, '{'));
    while (!scan_accept(scanner, '}')) {
        TextSpan name = scan_name(scanner);
        if (!name.length)
            return scan_expected(scanner, "a part of a window, such as size=3x3");
        TRY(scan_expect(scanner, '='));
        NumberTable grid;
        int numbers = span_is(name, "pad") ? 2 : 1;
        TRY(parse_grid(scanner, numbers, numbers, &grid));
        if (!dimensions) {
            dimensions = ARENA_ARRAY(scanner->arena, HloWindowDimension, (size_t)grid.count);
            for (int d = 0; d < grid.count; d++)
                dimensions[d] =
                    (HloWindowDimension){.stride = 1, .base_dilation = 1, .window_dilation = 1};
            *out_window = (HloWindow){grid.count, dimensions};
        }
        if (grid.count != out_window->count)
            return scan_error(scanner, name.at, "%.*s has %d dimensions, but the window has %d",
                              SPAN_ARGUMENTS(name), grid.count, out_window->count);
        for (int d = 0; d < grid.count; d++)
            if (!set_window_part(&dimensions[d], name, grid.at[d]))
                return scan_error(scanner, name.at, "a window has no '%.*s'", SPAN_ARGUMENTS(name));
    }
    return STATUS_OK;
}

Status parse_padding(HloParser *parser, XlaInstruction *instruction)
{
    NumberTable grid;
    TRY(parse_grid(parser->scanner, 2, 3, &grid));
    HloPadDimension *padding =
        ARENA_ARRAY(parser->module->arena, HloPadDimension, (size_t)grid.count);
    for (int d = 0; d < grid.count; d++)
        padding[d] = (HloPadDimension){grid.at[d][0], grid.at[d][1], grid.at[d][2]};
    instruction->prototype.attributes.padding = padding;
    instruction->ranged_dimensions = grid.count;
    return STATUS_OK;
}

Status parse_slice(HloParser *parser, XlaInstruction *instruction)
{
    Scanner *scanner = parser->scanner;
    VECTOR(HloSliceDimension) ranges = {0};
    Status status = STATUS_OK;
    TRY(scan_expect(scanner, '{'));
    while (scan_next_item(scanner, ranges.count, '}', &status)) {
        HloSliceDimension range = {.stride = 1};
        TRY(scan_expect(scanner, '['));
        TRY(scan_integer(scanner, &range.start));
        TRY(scan_expect(scanner, ':'));
        TRY(scan_integer(scanner, &range.limit));
        if (scan_accept(scanner, ':'))
            TRY(scan_integer(scanner, &range.stride));
        TRY(scan_expect(scanner, ']'));
        VECTOR_PUSH(scanner->arena, &ranges, range);
    }
    instruction->prototype.attributes.slice = ranges.at;
    instruction->ranged_dimensions = ranges.count;
    return status;
}

/* One array's labels, such as b01f: each of the two `letters` once, and a number for each spatial
 * dimension. A number past 9 stands in square brackets. */
static Status parse_labels(Scanner *scanner, const char *letters, int64_t *out_first,
                           int64_t *out_second, IntList *out_spatial)
{
    scan_peek(scanner);
    const char *start = scanner->at;
    int64_t places[MAX_RANK] = {0}; /* of the two letters, and then of the numbers */
    uint64_t seen = 0;
    int rank = 0;
    for (; rank < MAX_RANK; rank++) {
        char c = *scanner->at;
        int64_t label = c == letters[0] ? -2 : c == letters[1] ? -1 : c - '0';
        if (c != letters[0] && c != letters[1] && c != '[' && !is_digit(c))
            break;
        scanner->at++;
        if (c == '[') {
            TRY(scan_integer(scanner, &label));
            TRY(scan_expect(scanner, ']'));
        }
        if (label >= -2 && label < MAX_RANK - 2) {
            places[label + 2] = rank;
            seen |= UINT64_C(1) << (label + 2);
        }
    }
    if (rank < 2 || seen != UINT64_MAX >> (MAX_RANK - rank))
        return scan_error(scanner, start, "these labels must hold %c, %c and 0, 1, ... once each",
                          letters[0], letters[1]);
    *out_first = places[0];
    *out_second = places[1];
    *out_spatial = int_list_copy(scanner->arena, (IntList){rank - 2, places + 2});
    return STATUS_OK;
}

Status parse_dimension_labels(HloParser *parser, HloConvolution *conv)
{
    Scanner *scanner = parser->scanner;
    TRY(parse_labels(scanner, "bf", &conv->input_batch, &conv->input_feature,
                     &conv->input_spatial));
    TRY(scan_expect(scanner, '_'));
    TRY(parse_labels(scanner, "io", &conv->kernel_input, &conv->kernel_output,
                     &conv->kernel_spatial));
    if (!scan_accept_word(scanner, "->"))
        return scan_expected(scanner, "'->'");
    return parse_labels(scanner, "bf", &conv->output_batch, &conv->output_feature,
                        &conv->output_spatial);
}
