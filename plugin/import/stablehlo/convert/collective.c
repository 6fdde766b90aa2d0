/* Collectives. Each operand gets an instruction of its own, and a later pass combines them. */
#include <inttypes.h>

#include "hlo/collective.h"
#include "import/stablehlo/convert/shardy.h"

/* The code for a root that is chosen at run time grows with the square of this. */
enum { MAX_ROOTED_GROUP = 256 };

static IntList read_rows(Site *site, const char *name)
{
    const MlirAttribute *attribute = site_attribute(site, name);
    if (!attribute)
        return (IntList){0};
    if (attribute->kind == MLIR_DICTIONARY && site->hlo != HLO_COLLECTIVE_PERMUTE)
        return shardy_groups(site->converter, attribute);
    if (attribute->kind != MLIR_DENSE || attribute->type->shape.rank != 2)
        mlir_fail(site->mlir, CODE_UNIMPLEMENTED, "%s must be a matrix of device numbers", name);
    IntList numbers = site_list(site, name);
    RowsBuilder rows = {0};
    for (int i = 0, size = (int)attribute->type->shape.dims[1]; i < numbers.count; i += size)
        rows_add(site->mlir->arena, &rows, (IntList){size, numbers.at + i});
    return (IntList){rows.count, rows.at};
}

static bool has_flag(Site *site, const char *name)
{
    const MlirAttribute *flag = site_attribute(site, name);
    return flag && (flag->kind == MLIR_UNIT || site_integer(site, name));
}

static HloCollective read_collective(Site *site)
{
    bool is_permute = site->hlo == HLO_COLLECTIVE_PERMUTE;
    return (HloCollective){
        .rows = read_rows(site, is_permute ? "source_target_pairs" : "replica_groups"),
        .channel = site_integer_or(site, "channel_id", 0),
        .has_global_ids = has_flag(site, "use_global_device_ids"),
    };
}

static HloComputation *read_reducer(Site *site, ElementType type)
{
    if (site->kind != MLIR_OP_CROSS_REPLICA_SUM)
        return convert_closed_region(site->converter, site_region(site, 0), "reducer");
    return hlo_reducer(site->builder, HLO_ADD, type);
}

/* With symbolic sizes, the groups say how the dimension grows or shrinks. */
static Shape result_shape(Site *site, int index, HloCollective collective)
{
    if (!site->op->results[index].type->symbolic)
        return site_result_shape(site, index);
    Shape shape = site->operands[index]->shape;
    IntList group = {0};
    if (!rows_next(&collective.rows, &group) || !group.count || !shape.rank)
        return shape;
    int64_t size = shape.dims[collective.dimension];
    if (site->hlo != HLO_ALL_GATHER)
        size /= group.count;
    else if (__builtin_mul_overflow(size, group.count, &size))
        MLIR_INVALID(site->mlir, "its result is too large");
    return shape_with_size(site->mlir->arena, shape, collective.dimension, size);
}

static HloInstruction *build(Site *site, int index, HloCollective collective)
{
    HloInstruction *operand = site->operands[index];
    if (site->hlo == HLO_ALL_GATHER || site->hlo == HLO_REDUCE_SCATTER) {
        const char *name = site->hlo == HLO_ALL_GATHER ? "all_gather_dim" : "scatter_dimension";
        collective.dimension = site_dimension(site, operand, site_integer(site, name));
    }
    Shape shape = result_shape(site, index, collective);
    HloComputation *reducer = NULL;
    if (site->hlo == HLO_ALL_REDUCE || site->hlo == HLO_REDUCE_SCATTER) {
        /* A reduction may widen its type. */
        ElementType type = site->op->results[index].type->shape.type;
        operand = hlo_convert(site->builder, operand, type);
        reducer = read_reducer(site, type);
    }
    return site_checked(
        site, hlo_collective(site->builder, site->hlo, operand, collective, shape, reducer));
}

HloInstruction *convert_collective(Site *site)
{
    site_expect_operands(site, site->op->result_count);
    HloCollective collective = read_collective(site);
    for (int i = 0; i < site->operand_count; i++)
        site->operands[i] = build(site, i, collective);
    return convert_identity(site);
}

/* HLO's all-to-all splits and joins along one dimension, so the blocks get a new, outermost one. */
static HloInstruction *trade_blocks(Site *site, HloInstruction *operand, HloCollective collective)
{
    int split = site_dimension(site, operand, site_integer(site, "split_dimension"));
    int join = site_dimension(site, operand, site_integer(site, "concat_dimension"));
    int64_t count = site_integer(site, "split_count");
    Shape shape = operand->shape;
    IntList rows = collective.rows, group;
    if (count <= 0 || count > MAX_GRID_SIZE || shape.dims[split] % count ||
        (rows_next(&rows, &group) && group.count != count))
        MLIR_INVALID(site->mlir, "a split_count of %" PRId64 " does not suit %s and its groups",
                     count, shape_string(site->mlir->scratch, shape));

    int64_t cut[MAX_RANK + 1], to_front[MAX_RANK + 1] = {split}, to_place[MAX_RANK + 1];
    int64_t joined[MAX_RANK];
    for (int d = 0; d < shape.rank; d++) {
        joined[d] = cut[d + (d >= split)] = shape.dims[d] / (d == split ? count : 1);
        to_front[d + 1] = d + (d >= split);
        to_place[d + (d >= join)] = d + 1;
    }
    cut[split] = count;
    to_place[join] = 0;
    joined[join] *= count;

    HloBuilder *builder = site->builder;
    HloInstruction *value =
        site_checked(site, hlo_reshape(builder, operand, (IntList){shape.rank + 1, cut}));
    value = hlo_transpose(builder, value, (IntList){shape.rank + 1, to_front});
    value = site_checked(
        site, hlo_collective(builder, HLO_ALL_TO_ALL, value, collective, value->shape, NULL));
    value = hlo_transpose(builder, value, (IntList){shape.rank + 1, to_place});
    return hlo_reshape(builder, value, (IntList){shape.rank, joined});
}

HloInstruction *convert_all_to_all(Site *site)
{
    site_expect_operands(site, site->op->result_count);
    HloCollective collective = read_collective(site);
    for (int i = 0; i < site->operand_count; i++)
        site->operands[i] = trade_blocks(site, site->operands[i], collective);
    return convert_identity(site);
}

/* What the member at `position` of each group has. A device in no group gets zeros. */
static HloInstruction *broadcast_from(Site *site, HloInstruction *operand, HloCollective collective,
                                      int position)
{
    Arena *arena = site->mlir->arena;
    RowsBuilder turned = {0};
    for (IntList group; rows_next(&collective.rows, &group);) {
        for (int i = 0; i < group.count; i++)
            VECTOR_PUSH(arena, &turned, group.at[(i + position) % group.count]);
        VECTOR_PUSH(arena, &turned, ROW_END);
    }
    collective.rows = (IntList){turned.count, turned.at};
    return site_checked(site, hlo_collective(site->builder, HLO_COLLECTIVE_BROADCAST, operand,
                                             collective, operand->shape, NULL));
}

static HloInstruction *select_all(HloBuilder *builder, HloInstruction *condition,
                                  HloInstruction *on_true, HloInstruction *on_false)
{
    condition = hlo_broadcast(builder, condition, hlo_dims(on_true), (IntList){0});
    return hlo_select(builder, condition, on_true, on_false);
}

/* `root` is a position in the group, or NULL for the first. */
static HloInstruction *broadcast_from_root(Site *site, HloInstruction *operand,
                                           HloCollective collective, int size, HloInstruction *root)
{
    HloBuilder *builder = site->builder;
    HloInstruction *value = broadcast_from(site, operand, collective, 0);
    for (int i = 1; root && i < size; i++) {
        HloInstruction *is_root =
            hlo_compare(builder, COMPARE_EQ, root, hlo_fill_integer(builder, root->shape, i));
        value = select_all(builder, is_root, broadcast_from(site, operand, collective, i), value);
    }
    return value;
}

static HloInstruction *reduce_to_root(Site *site, HloInstruction *operand, HloCollective collective,
                                      int size, HloInstruction *root)
{
    HloBuilder *builder = site->builder;
    HloComputation *reducer = read_reducer(site, operand->shape.type);
    HloInstruction *total = broadcast_from(site, operand, collective, 0);
    for (int i = 1; i < size; i++) {
        HloInstruction *pair[] = {total, broadcast_from(site, operand, collective, i)};
        total = site_checked(
            site, hlo_build(builder, (HloInstruction){HLO_MAP, .operand_count = 2, .operands = pair,
                                                      .callee_count = 1, .callees = &reducer}));
    }
    HloOp op = collective.channel > 0 ? HLO_PARTITION_ID : HLO_REPLICA_ID;
    HloInstruction *id =
        hlo_unary(builder, HLO_NOT, hlo_build(builder, (HloInstruction){op})); /* never zero */
    HloInstruction *is_root =
        hlo_compare(builder, COMPARE_EQ, id, broadcast_from_root(site, id, collective, size, root));
    return select_all(builder, is_root, total, hlo_fill_integer(builder, total->shape, 0));
}

/* A broadcast or a reduce. HLO has only a broadcast from a fixed root, so the rest are made of one
 * of those from each member. */
HloInstruction *convert_rooted(Site *site)
{
    bool has_roots = has_flag(site, "has_dynamic_root"),
         reduces = site->kind == MLIR_OP_COLLECTIVE_REDUCE;
    int count = site->op->result_count;
    site_expect_operands(site, count + has_roots);
    HloCollective collective = read_collective(site);
    int size = 0;
    for (IntList rest = collective.rows, group;
         (has_roots || reduces) && rows_next(&rest, &group);) {
        if ((size && group.count != size) || group.count > MAX_ROOTED_GROUP)
            mlir_fail(site->mlir, CODE_UNIMPLEMENTED,
                      "its groups must have one size, of at most %d", MAX_ROOTED_GROUP);
        size = group.count;
    }
    if ((has_roots || reduces) && !size)
        MLIR_INVALID(site->mlir, "it must list its groups");

    HloBuilder *builder = site->builder;
    for (int i = 0; i < count; i++) {
        HloInstruction *root = NULL, *operand = site->operands[i];
        if (has_roots) {
            root = site_checked(site, hlo_reshape(builder, site->operands[count], INT_LIST(count)));
            root = hlo_reshape(builder, hlo_slice(builder, root, &(HloSliceDimension){i, i + 1, 1}),
                               (IntList){0});
        }
        if (reduces)
            operand = hlo_convert(builder, operand, site->op->results[i].type->shape.type);
        site->operands[i] =
            (reduces ? reduce_to_root : broadcast_from_root)(site, operand, collective, size, root);
    }
    return pack_values(builder, (Values){count, site->operands});
}
