#include "hlo/collective.h"

#include <inttypes.h>

bool rows_next(IntList *rest, IntList *out_row)
{
    if (rest->count == 0)
        return false;
    *out_row = (IntList){0, rest->at};
    while (out_row->count < rest->count - 1 && rest->at[out_row->count] != ROW_END)
        out_row->count++;
    *rest = (IntList){rest->count - out_row->count - 1, rest->at + out_row->count + 1};
    return true;
}

void rows_add(Arena *arena, RowsBuilder *rows, IntList row)
{
    for (int i = 0; i < row.count; i++)
        if (row.at[i] >= 0) /* StableHLO pads short groups with -1 */
            VECTOR_PUSH(arena, rows, row.at[i]);
    VECTOR_PUSH(arena, rows, ROW_END);
}

void rows_print(Text *text, IntList rows)
{
    text_print(text, "{");
    for (IntList row; rows_next(&rows, &row);) {
        int_list_print(text, row);
        text_print(text, "%s", rows.count ? "," : "");
    }
    text_print(text, "}");
}

Status devices_from_iota(Arena *arena, IntList dims, IntList order, IntList *out_devices)
{
    int64_t count = 1, strides[MAX_RANK];
    bool is_valid = dims.count <= MAX_RANK &&
                    (!order.count || (order.count == dims.count && int_list_is_permutation(order)));
    for (int d = dims.count - 1; d >= 0 && is_valid; d--) {
        strides[d] = count;
        is_valid = dims.at[d] > 0 && dims.at[d] <= MAX_GRID_SIZE / count;
        count *= is_valid ? dims.at[d] : 1;
    }
    if (!is_valid)
        return status_error(CODE_INVALID_ARGUMENT, "a list of devices is malformed, or too long");

    int64_t *devices = ARENA_ARRAY(arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t rest = i;
        for (int d = dims.count - 1; d >= 0; d--) {
            int64_t source = order.count ? order.at[d] : d;
            devices[i] += rest % dims.at[source] * strides[source];
            rest /= dims.at[source];
        }
    }
    *out_devices = (IntList){(int)count, devices};
    return STATUS_OK;
}

Status rows_from_iota(Arena *arena, int64_t count, int64_t size, IntList dims, IntList order,
                      IntList *out_rows)
{
    IntList devices;
    TRY(devices_from_iota(arena, dims, order, &devices));
    if (size <= 0 || devices.count % size || devices.count / size != count)
        return status_error(CODE_INVALID_ARGUMENT,
                            "%d devices do not make %" PRId64 " groups of %" PRId64, devices.count,
                            count, size);
    RowsBuilder rows = {0};
    for (int64_t i = 0; i < count; i++)
        rows_add(arena, &rows, (IntList){(int)size, devices.at + i * size});
    *out_rows = (IntList){rows.count, rows.at};
    return STATUS_OK;
}

/* What the numbers in a collective's rows count, and how they become places: number n stands for
 * `spread` places from n * step on, in each of `repeats` groups that lie `repeat_step` apart. */
typedef struct {
    const char *noun;
    int64_t count, step, spread, repeats, repeat_step;
} Numbering;

static Numbering numbering_of(const HloInstruction *instruction, const HloModule *module)
{
    const HloCollective *collective = instruction->attributes.collective;
    int64_t replicas = module->replica_count, partitions = module->partition_count;
    HloOp op = instruction->op;
    if (collective->channel <= 0 && op != HLO_RESHARD)
        return (Numbering){"replica", replicas, partitions, 1, partitions, 1};
    if (collective->has_global_ids)
        return (Numbering){"device", replicas * partitions, 1, 1, 1, 0};
    if (op != HLO_ALL_GATHER && op != HLO_ALL_REDUCE && op != HLO_REDUCE_SCATTER)
        return (Numbering){"partition", partitions, 1, 1, replicas, partitions};
    return (Numbering){"replica", replicas, partitions, partitions, 1, 0};
}

/* A device may be the source of one pair and the target of another, but in no two groups. */
static Status check_rows(Arena *arena, HloOp op, IntList rows, Numbering numbering)
{
    uint8_t *roles = ARENA_ARRAY(arena, uint8_t, numbering.count);
    for (IntList row; rows_next(&rows, &row);) {
        for (int i = 0; i < row.count; i++) {
            int role = op == HLO_COLLECTIVE_PERMUTE ? 1 << i : 1;
            if (row.at[i] >= numbering.count)
                return status_error(CODE_INVALID_ARGUMENT,
                                    "it names %s %" PRId64 ", but is compiled for %" PRId64 " %s%s",
                                    numbering.noun, row.at[i], numbering.count, numbering.noun,
                                    numbering.count == 1 ? "" : "s");
            if (roles[row.at[i]] & role)
                return status_error(CODE_INVALID_ARGUMENT, "it names %s %" PRId64 " twice",
                                    numbering.noun, row.at[i]);
            roles[row.at[i]] |= role;
        }
    }
    for (int i = 0;
         op != HLO_COLLECTIVE_PERMUTE && op != HLO_COLLECTIVE_BROADCAST && i < numbering.count; i++)
        if (!roles[i])
            return status_error(CODE_INVALID_ARGUMENT, "%s %d is in none of its groups",
                                numbering.noun, i);
    return STATUS_OK;
}

Status collective_groups(Arena *arena, const HloInstruction *instruction, const HloModule *module,
                         IntList *out_rows)
{
    Numbering numbering = numbering_of(instruction, module);
    IntList given = instruction->attributes.collective->rows;
    if (instruction->op == HLO_RESHARD ||
        (!given.count && instruction->op != HLO_COLLECTIVE_PERMUTE))
        TRY(rows_from_iota(arena, 1, numbering.count, INT_LIST(numbering.count), (IntList){0},
                           &given));
    TRY(hlo_annotate(instruction, check_rows(arena, instruction->op, given, numbering)));

    RowsBuilder places = {0};
    for (int64_t repeat = 0; repeat < numbering.repeats; repeat++) {
        for (IntList rest = given, row; rows_next(&rest, &row);) {
            for (int64_t extra = 0; extra < numbering.spread; extra++)
                for (int i = 0; i < row.count; i++)
                    VECTOR_PUSH(arena, &places,
                                repeat * numbering.repeat_step + row.at[i] * numbering.step +
                                    extra);
            if (row.count)
                VECTOR_PUSH(arena, &places, ROW_END);
        }
    }
    *out_rows = (IntList){places.count, places.at};
    return STATUS_OK;
}

HloInstruction *hlo_collective(HloBuilder *builder, HloOp op, HloInstruction *operand,
                               HloCollective collective, Shape shape, HloComputation *reducer)
{
    HloInstruction prototype = {op, .shape = shape, .operand_count = 1, .operands = &operand};
    prototype.callee_count = op == HLO_ALL_REDUCE || op == HLO_REDUCE_SCATTER;
    prototype.callees = &reducer;
    prototype.attributes.collective = ARENA_COPY(builder->arena, &collective, 1);
    return hlo_build(builder, prototype);
}
