/* What XLA says differently about programs for several devices. */
#include "hlo/collective.h"
#include "hlo/sharding/sharding.h"
#include "import/xla/xla.h"

Status xla_trade_operands(HloBuilder *builder, const HloInstruction *prototype,
                          HloInstruction **out)
{
    int count = prototype->operand_count;
    Shape shape = count ? prototype->operands[0]->shape : shape_scalar(TYPE_TOKEN);
    if (!shape_is_array(shape))
        return status_error(CODE_INVALID_ARGUMENT, "takes an array for each device of its group");
    HloInstruction **blocks = ARENA_ARRAY(builder->arena, HloInstruction *, count);
    int64_t size = shape_element_count(shape);
    for (int i = 0; i < count; i++) {
        if (!shape_equal(prototype->operands[i]->shape, shape))
            return status_error(CODE_INVALID_ARGUMENT, "its operands must have one shape");
        blocks[i] = hlo_reshape(builder, prototype->operands[i], INT_LIST(1, size));
    }
    HloCollective collective = *prototype->attributes.collective;
    collective.dimension = 0;
    HloInstruction *all = hlo_concatenate(builder, count, blocks, 0);
    all = hlo_collective(builder, HLO_ALL_TO_ALL, all, collective, all->shape, NULL);
    for (int i = 0; i < count && !builder->complaint; i++) {
        HloSliceDimension row[] = {{i, i + 1, 1}, {0, size, 1}};
        blocks[i] =
            hlo_reshape(builder, hlo_slice(builder, all, row), (IntList){shape.rank, shape.dims});
    }
    *out = hlo_tuple(builder, count, blocks);
    return STATUS_OK;
}

static int note_leaves(const HloInstruction *value, HloPort *ports)
{
    int count = shape_leaf_count(value->shape);
    const HloSharding *sharding = value->sharding;
    bool is_list = sharding && sharding->next;
    for (int i = 0; i < count && sharding; i++, sharding = is_list ? sharding->next : sharding)
        ports[i].sharding = sharding;
    return count;
}

void xla_note_shardings(HloModule *module)
{
    const HloComputation *entry = module->entry;
    for (int i = 0, leaf = 0; module->parameter_port_count && i < entry->parameters.count; i++)
        leaf += note_leaves(entry->parameters.at[i], module->parameter_ports + leaf);
    if (module->result_port_count)
        note_leaves(entry->root, module->result_ports);
}
