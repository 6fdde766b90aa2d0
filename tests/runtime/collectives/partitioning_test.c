/* Random programs, with their arguments and results cut at random among several devices. */
#include <stdlib.h>

#include "base/integer.h"
#include "hlo/print/printer.h"
#include "hlo/sharding/sharding.h"
#include "runtime/memory/strided.h"
#include "support/generator/program.h"
#include "support/grid.h"
#include "support/reference.h"

typedef struct {
    const Reference *reference;
    Arena *arena;
    Random random;
    int partition_count;
    const Split *axes[2];
} Cutter;

static void choose_mesh(Cutter *cutter)
{
    static const int sizes[][2] = {{2, 1}, {3, 1}, {2, 2}, {2, 3}, {4, 2}};
    const int *size = sizes[random_between(&cutter->random, 0, COUNT_OF(sizes) - 1)];
    int count = cutter->partition_count = size[0] * size[1];
    int64_t devices[MAX_TEST_DEVICES] = {0};
    for (int i = 0; i < count; i++) {
        int64_t other = random_between(&cutter->random, 0, i);
        devices[i] = devices[other];
        devices[other] = i;
    }
    cutter->axes[0] = split_along(cutter->arena, (IntList){count, devices}, size[1], size[0]);
    cutter->axes[1] = split_along(cutter->arena, (IntList){count, devices}, 1, size[1]);
}

/* Each axis cuts a dimension, evenly or not, if a few tries find one that is long enough. */
static const HloSharding *choose_sharding(Cutter *cutter, Shape shape)
{
    Sharding sharding = sharding_whole(cutter->arena, cutter->partition_count, shape.rank);
    for (int axis = 0; axis < COUNT_OF(cutter->axes); axis++) {
        for (int tries = 0; tries < 2 * shape.rank; tries++) {
            int64_t d = random_between(&cutter->random, 0, shape.rank - 1);
            const Split *split = split_join(cutter->arena, sharding.dims[d], cutter->axes[axis]);
            if (shape.dims[d] >= split_count(split) || random_bits(&cutter->random) % 8 == 0) {
                sharding.dims[d] = split;
                break;
            }
        }
    }
    return hlo_sharding_tiled(cutter->arena, sharding);
}

/* A quarter of the shardings are left to the compiler. */
static const HloSharding *choose_shardings(Cutter *cutter, Shape tree)
{
    Shape flat = shape_flatten(cutter->arena, tree);
    HloSharding *list = NULL;
    for (int i = flat.rank - 1; i >= 0; i--) {
        HloSharding leaf = {HLO_SHARDING_UNKNOWN};
        if (random_bits(&cutter->random) % 4 && !flat.elements[i].bounded)
            leaf = *choose_sharding(cutter, flat.elements[i]);
        leaf.next = list;
        list = ARENA_COPY(cutter->arena, &leaf, 1);
    }
    return list;
}

static void shard_some_ops(Cutter *cutter, const HloComputation *computation)
{
    for (int i = 0; i < computation->instructions.count; i++) {
        HloInstruction *instruction = computation->instructions.at[i];
        if (shape_is_array(instruction->shape) && instruction->shape.rank &&
            random_bits(&cutter->random) % 4 == 0)
            instruction->sharding = choose_sharding(cutter, instruction->shape);
    }
}

static Status compile_cut(Cutter *cutter, Executable **out_executable)
{
    const char *original = cutter->reference->text;
    HloModule *module;
    TRY(import_hlo_text(cutter->arena, &(ProgramSource){original, strlen(original)}, &module));
    HloComputation *entry = module->entry;
    for (int i = 0; i < module->computations.count; i++)
        shard_some_ops(cutter, module->computations.at[i]);
    entry->root->sharding = choose_shardings(cutter, entry->root->shape);
    for (int i = 0; i < entry->parameters.count; i++)
        entry->parameters.at[i]->sharding =
            choose_shardings(cutter, entry->parameters.at[i]->shape);
    Text text = {cutter->arena};
    hlo_print_module(&text, module, (HloPrintOptions){0});
    Grid grid = {1, cutter->partition_count, true, true, true};
    return grid_compile(cutter->arena, text_string(&text), grid, 2, out_executable);
}

/* The padding of an argument's piece is filled with garbage, which must not matter. */
static Status copy_piece(const Cutter *cutter, const HloPort *port, int partition, Literal whole,
                         Literal piece, bool is_inward)
{
    Sharding sharding;
    TRY(hlo_sharding_fit(cutter->arena, port->sharding, cutter->partition_count, whole.shape.rank,
                         &sharding));
    if (shape_element_count(piece.shape) == 0)
        return STATUS_OK;
    int64_t strides[MAX_RANK], piece_strides[MAX_RANK], sizes[MAX_RANK], offset = 0;
    strided_from_layout(whole.shape, (IntList){0}, strides);
    strided_from_layout(piece.shape, (IntList){0}, piece_strides);
    for (int d = 0; d < sharding.rank; d++) {
        int64_t start = split_piece(sharding.dims[d], partition) * piece.shape.dims[d];
        sizes[d] = clamp_int(whole.shape.dims[d] - start, 0, piece.shape.dims[d]);
        offset += start * strides[d];
    }
    if (is_inward && type_bits(piece.shape.type) >= 16)
        memset(piece.data, 0xff, (size_t)shape_byte_size(piece.shape));
    Shape box = {piece.shape.type, sharding.rank, .dims = sizes};
    if (shape_element_count(box) == 0)
        return STATUS_OK;
    if (is_inward)
        strided_copy(NULL, box, piece.data, piece_strides, (char *)whole.data + offset, strides);
    else
        strided_copy(NULL, box, (char *)whole.data + offset, strides, piece.data, piece_strides);
    return STATUS_OK;
}

/* Each partition's pieces must complete the expected results, so that every copy is checked. */
static Status check_pieces(const Cutter *cutter, const HloModule *module, int partition,
                           const Literal *pieces)
{
    const Reference *reference = cutter->reference;
    Literal *results = ARENA_COPY(cutter->arena, reference->expected, reference->result_count);
    for (int i = 0; i < reference->result_count; i++) {
        results[i].data = literal_create(cutter->arena, results[i].shape).data;
        strided_copy(NULL, results[i].shape, results[i].data, NULL, reference->expected[i].data,
                     NULL);
        TRY(copy_piece(cutter, &module->result_ports[i], partition, results[i], pieces[i], false));
    }
    return status_annotate(reference_compare(reference, results), "partition %d of %d", partition,
                           cutter->partition_count);
}

static Status check_cut(const Reference *reference)
{
    Cutter cutter = {reference, reference->arena, {strlen(reference->text)}};
    Executable *executable;
    choose_mesh(&cutter);
    TRY(compile_cut(&cutter, &executable));

    Literal *arguments[MAX_TEST_DEVICES], *results[MAX_TEST_DEVICES];
    for (int p = 0; p < cutter.partition_count; p++) {
        arguments[p] = ARENA_ARRAY(cutter.arena, Literal, reference->argument_count);
        for (int i = 0; i < reference->argument_count; i++) {
            arguments[p][i] = literal_create(cutter.arena, executable->signature.parameters[i]);
            TRY(copy_piece(&cutter, &executable->module->parameter_ports[i], p,
                           reference->arguments[i], arguments[p][i], true));
        }
    }
    TRY(grid_run(cutter.arena, executable, arguments, results));
    for (int p = 0; p < cutter.partition_count; p++)
        TRY(check_pieces(&cutter, executable->module, p, results[p]));
    return STATUS_OK;
}

static Status differential_partitioned(const Trial *trial)
{
    return reference_run(trial, check_cut);
}

/* PROGRAMS=10000 makes it a long run, and FIRST_SEED says where that begins. */
Test(partitioning, keeps_the_results_of_random_programs)
{
    const char *count = getenv("PROGRAMS"), *first = getenv("FIRST_SEED");
    uint64_t seed = first ? strtoull(first, NULL, 10) : 0;
    for (uint64_t end = seed + (count ? strtoull(count, NULL, 10) : 250); seed < end; seed++)
        ASSERT_OK(random_program_check(seed, differential_partitioned, NULL));
}

/* Each partition has another part of the update's rows, when it asks a neighbour for columns. */
Test(partitioning, takes_halos_from_partitions_that_hold_the_same_rows)
{
    const char *text = "HloModule m ENTRY e {\n"
                       "x = s32[12,24] parameter(0)\n"
                       "update = s32[5,20] parameter(1)\n"
                       "row = s32[] parameter(2)\n"
                       "column = s32[] constant(3)\n"
                       "ROOT y = dynamic-update-slice(x, update, row, column) }";
    for (int blanks = 0; blanks < 60; blanks++) /* the text's length seeds the shardings */
        ASSERT_OK(differential_partitioned(
            &(Trial){text_format(test_arena(), "%s%*s", text, blanks, ""), .seed = blanks}));
}
