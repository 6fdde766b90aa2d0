/* Ops that pass values on: through tuples and barriers, and to and from the host. */
#include "import/stablehlo/convert/shardy.h"

HloInstruction *convert_identity(Site *site)
{
    return pack_values(site->builder, site_operands(site));
}

HloInstruction *convert_first_operand(Site *site)
{
    return site->operands[0];
}

HloInstruction *convert_tuple_element(Site *site)
{
    int64_t index = site_integer(site, "index");
    return site_build(site, (HloInstruction){HLO_GET_TUPLE_ELEMENT, .attributes.index = index});
}

HloInstruction *convert_barrier(Site *site)
{
    return hlo_unary(site->builder, HLO_OPT_BARRIER, convert_identity(site));
}

static HloAttributes channel_of(Site *site)
{
    if (site->hlo != HLO_SEND && site->hlo != HLO_RECV)
        return (HloAttributes){0};
    if (!site_integer_or(site, "is_host_transfer", false))
        mlir_fail(site->mlir, CODE_UNIMPLEMENTED, "a transfer between devices is not supported");
    return (HloAttributes){.channel = site_integer(site, "channel_id")};
}

HloInstruction *convert_send(Site *site)
{
    int count = site->operand_count - 1;
    HloInstruction *operands[] = {pack_values(site->builder, (Values){count, site->operands}),
                                  site->operands[count]};
    return site_build(site, (HloInstruction){site->hlo, .operand_count = 2, .operands = operands,
                                             .sharding = shardy_op_sharding(site),
                                             .attributes = channel_of(site)});
}

HloInstruction *convert_receive(Site *site)
{
    int count = site->op->result_count - 1;
    Shape token = site_result_shape(site, count);
    site->shape =
        shape_tuple(site->mlir->arena, 2, (Shape[]){site_packed_shape(site, count), token});
    HloInstruction *pair =
        site_build(site, (HloInstruction){site->hlo, .sharding = shardy_op_sharding(site),
                                          .attributes = channel_of(site)});
    if (count == 1)
        return pair;

    Values results = {count + 1, ARENA_ARRAY(site->mlir->scratch, HloInstruction *, count + 1)};
    HloInstruction *data = hlo_tuple_element(site->builder, pair, 0);
    for (int i = 0; i < count; i++)
        results.at[i] = hlo_tuple_element(site->builder, data, i);
    results.at[count] = hlo_tuple_element(site->builder, pair, 1);
    return pack_values(site->builder, results);
}
