/* Maps that transpose. A block reads a square tile of each transpose's operand along its rows,
 * keeps it in shared memory, and computes the outputs along theirs, so that both sides coalesce. */
#include "base/integer.h"
#include "gpu/kernels/fused.h"

enum {
    TILE = WARP_SIZE,
    PITCH = TILE + 1, /* the spare column puts a column's elements in different banks */
    SHORTEST_SIDE = 8,
};

typedef struct {
    GpuKernel *kernel;
    VECTOR(const HloInstruction *) transposes; /* all of the same dimensions */
    Shape shape;
    int across[2]; /* the result's dimensions along which the operand runs, and it does itself */
    KirValue **tiles;
} TransposeTiles;

static int last_long_dimension(Shape shape)
{
    int d = shape.rank - 1;
    while (d > 0 && shape.dims[d] == 1)
        d--;
    return d;
}

static bool try_to_add(TransposeTiles *tiling, const HloInstruction *transpose)
{
    Shape shape = transpose->shape;
    int across[2] = {int_list_find(transpose->attributes.dimensions,
                                   last_long_dimension(transpose->operands[0]->shape)),
                     last_long_dimension(shape)};
    if (tiling->transposes.count > 0)
        return shape_same_dims(shape, tiling->shape) && across[0] == tiling->across[0];
    tiling->shape = shape;
    memcpy(tiling->across, across, sizeof across);
    return across[0] != across[1] &&
           min_int(shape.dims[across[0]], shape.dims[across[1]]) >= SHORTEST_SIDE;
}

/* Only a transpose that is read at the outputs' own position, and nowhere else, can be tiled. */
static void find_transposes(Arena *arena, TransposeTiles *tiling, const Fusion *fusion)
{
    HloInstructions instructions = fusion->body->instructions;
    bool *is_moved = ARENA_ARRAY(arena, bool, instructions.count);
    int64_t room = MOST_SHARED_SIZE;
    for (int i = instructions.count - 1; i >= 0; i--) {
        const HloInstruction *user = instructions.at[i];
        for (int k = 0; k < user->operand_count; k++)
            is_moved[user->operands[k]->id] |= is_moved[i] || !fusion_keeps_position(user->op);
        int64_t size = (int64_t)TILE * PITCH * type_size(user->shape.type);
        if (user->op == HLO_TRANSPOSE && !is_moved[i] && size <= room && try_to_add(tiling, user)) {
            VECTOR_PUSH(arena, &tiling->transposes, user);
            room -= size;
        }
    }
}

static Shape grid_of(const TransposeTiles *tiling, int64_t *dims)
{
    for (int d = 0; d < tiling->shape.rank; d++) {
        bool is_tiled = d == tiling->across[0] || d == tiling->across[1];
        dims[d] = divide_up(tiling->shape.dims[d], is_tiled ? TILE : 1);
    }
    return (Shape){TYPE_U8, tiling->shape.rank, .dims = dims};
}

/* Opens a loop and a branch that cover the tile, with a warp along `across[side]`. */
static const Index **open_sweep(TransposeTiles *tiling, const Index *const *corner, int side,
                                KirValue **out_place)
{
    GpuKernel *kernel = tiling->kernel;
    KirValue *within[2], *inside = kir_integer(kernel->builder, KIR_PRED, true);
    KirValue *first = kir_for(kernel->builder, kernel_number(kernel, 0),
                              kernel_number(kernel, TILE), kernel->threads / TILE);
    within[side] = remainder_of(kernel->thread, TILE);
    within[!side] = add(first, quotient_of(kernel->thread, TILE));
    *out_place = scaled_sum(within[1], PITCH, within[0]);

    const Index **indices = ARENA_COPY(kernel->arena, corner, tiling->shape.rank);
    for (int i = 0; i < 2; i++) {
        int64_t d = tiling->across[i], size = tiling->shape.dims[d];
        KirValue *index = scaled_sum(index_value(kernel->space, corner[d]), TILE, within[i]);
        if (size % TILE != 0)
            inside = both(inside, is_less(index, size));
        indices[d] = kernel_index(kernel, index, size);
    }
    kir_if(kernel->builder, inside);
    return indices;
}

static void close_sweep(const GpuKernel *kernel)
{
    kir_end(kernel->builder);
    kir_end(kernel->builder);
}

static void fill_tiles(TransposeTiles *tiling, const Index *const *corner)
{
    GpuKernel *kernel = tiling->kernel;
    KirValue *place;
    const Index **indices = open_sweep(tiling, corner, 0, &place);
    const Point *point = emitter_point(&kernel->emitter, tiling->shape, indices, NULL);
    for (int i = 0; i < tiling->transposes.count; i++) {
        const HloInstruction *transpose = tiling->transposes.at[i];
        tiling->tiles[i] = kernel_shared(kernel, (int64_t)TILE * PITCH, transpose->shape.type);
        kernel_store(tiling->tiles[i], place, emit_element(&kernel->emitter, transpose, point));
    }
    close_sweep(kernel);
}

static void drain_tiles(TransposeTiles *tiling, const Fusion *fusion, const Index *const *corner)
{
    GpuKernel *kernel = tiling->kernel;
    KirValue *place;
    const Index **indices = open_sweep(tiling, corner, 1, &place);
    Element *given = ARENA_ARRAY(kernel->arena, Element, fusion->body->instructions.count);
    for (int i = 0; i < tiling->transposes.count; i++) {
        const HloInstruction *transpose = tiling->transposes.at[i];
        given[transpose->id] = kernel_load(tiling->tiles[i], transpose->shape.type, place);
    }
    kernel->emitter.given = given;
    const Index *position = index_flatten(kernel->space, tiling->shape, indices);
    fused_store_maps(kernel, fusion, 1, &position);
    close_sweep(kernel);
}

Status fused_transpose(GpuRoutine *routine, const Fusion *fusion)
{
    TransposeTiles tiling = {0};
    find_transposes(routine->generator->arena, &tiling, fusion);
    if (tiling.transposes.count == 0)
        return STATUS_OK;
    int64_t dims[MAX_RANK];
    Shape grid = grid_of(&tiling, dims);
    GpuKernel *kernel = tiling.kernel =
        kernel_for_fusion(routine, "transpose", USUAL_THREADS, shape_element_count(grid));
    tiling.tiles = ARENA_ARRAY(kernel->arena, KirValue *, tiling.transposes.count);

    const Index *block = kernel_index(kernel, kernel->block, kernel->blocks);
    const Index **corner = index_unflatten(kernel->space, grid, block);
    fill_tiles(&tiling, corner);
    kir_barrier(kernel->builder);
    drain_tiles(&tiling, fusion, corner);
    return kernel_launch(kernel);
}
