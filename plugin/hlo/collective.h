/* What the readers, the passes and the runtime all know about collectives.
 *
 * A program runs on a grid of replicas and partitions. A device's place in it is
 * replica * partition_count + partition. */
#pragma once

#include "hlo/build/builder.h"

/* A list of lists of numbers that are not negative is one IntList, with this after each row. */
enum { ROW_END = -1 };

typedef VECTOR(int64_t) RowsBuilder;

/* Takes the first row off `rest`, if there is one. */
bool rows_next(IntList *rest, IntList *out_row);
void rows_add(Arena *arena, RowsBuilder *rows, IntList row);
/* As in HLO text: {{0,1},{2,3}}. */
void rows_print(Text *text, IntList rows);

/* XLA's short form of a list of devices: 0, 1, 2, ... in an array of `dims`, transposed by `order`,
 * which may be empty. */
Status devices_from_iota(Arena *arena, IntList dims, IntList order, IntList *out_devices);
/* The same, cut into `count` rows of `size`. */
Status rows_from_iota(Arena *arena, int64_t count, int64_t size, IntList dims, IntList order,
                      IntList *out_rows);

/* A row of a reshard copies a box from one partition's operand to another's result. From MOVE_BOX
 * on, it has three numbers for each dimension: the two starts and the size. */
enum { MOVE_ARRAY, MOVE_SOURCE, MOVE_TARGET, MOVE_BOX };

/* The groups of places that the instruction joins on its module's grid, or a permute's pairs. */
Status collective_groups(Arena *arena, const HloInstruction *instruction, const HloModule *module,
                         IntList *out_rows);

/* Builds a collective of one array. Only an all-gather, a reduce-scatter and a reshard read
 * `shape`, and only the two that reduce read `reducer`. */
HloInstruction *hlo_collective(HloBuilder *builder, HloOp op, HloInstruction *operand,
                               HloCollective collective, Shape shape, HloComputation *reducer);
