/* Sharding constraints and manual regions. Shardy's ops become the custom calls by which XLA says
 * the same, so that the passes meet one form, whatever the program's format. */
#include "import/stablehlo/convert/shardy.h"

static HloInstruction *mark(Site *site, const char *target, HloInstruction *operand, Shape shape,
                            const HloSharding *sharding)
{
    Arena *arena = site->mlir->arena;
    HloCustomCall *call = ARENA_NEW(arena, HloCustomCall);
    *call = (HloCustomCall){target, .api_version = 1, .config = {"", CONFIG_DICTIONARY}};
    HloInstruction prototype = {HLO_CUSTOM_CALL,      .shape = shape,
                                .operand_count = 1,   .operands = &operand,
                                .sharding = sharding, .attributes.custom_call = call};
    return site_checked(site, hlo_build(site->builder, prototype));
}

static Sharding sharding_for(Site *site, const MlirAttribute *attribute, const MlirAttribute *axes,
                             Shape shape)
{
    Sharding sharding = shardy_sharding(site->converter, attribute, axes);
    if (sharding.rank != shape.rank || shape_is_tuple(shape))
        MLIR_INVALID(site->mlir, "%.*s does not suit %s", MLIR_SPELL(attribute->string),
                     shape_string(site->mlir->scratch, shape));
    return sharding;
}

HloInstruction *convert_constraint(Site *site)
{
    HloInstruction *operand = site->operands[0];
    if (!site->converter->many_devices || !shape_is_array(operand->shape) ||
        (site->mlir->computes_shapes && value_is_known(operand)))
        return operand;
    Sharding sharding = sharding_for(site, site_attribute(site, "sharding"), NULL, operand->shape);
    return mark(site, "Sharding", operand, operand->shape,
                hlo_sharding_tiled(site->mlir->arena, sharding));
}

HloInstruction *convert_sharding_call(Site *site)
{
    site_expect_operands(site, 1);
    if (!site->converter->many_devices)
        return site->operands[0];
    const char *target = mlir_keep_string(site->mlir, site_attribute(site, "call_target_name"), "");
    const MlirAttribute attributes = {MLIR_DICTIONARY, .entries = *site->attributes};
    Shape shape =
        strcmp(target, "Sharding") ? site_result_shape(site, 0) : site->operands[0]->shape;
    return mark(site, target, site->operands[0], shape,
                shardy_port_sharding(site->converter, &attributes));
}

static const MlirEntries *shardings_of(Site *site, const char *name, int count)
{
    const MlirAttribute *list = site_attribute(site, name);
    if (!list || list->kind != MLIR_ARRAY || list->entries.count != count)
        MLIR_INVALID(site->mlir, "%s must list %d shardings", name, count);
    return &list->entries;
}

/* Outside, the array is split by the manual axes, and each of those pieces by the other axes. */
static HloInstruction *cross_border(Site *site, HloInstruction *value,
                                    const MlirAttribute *attribute, const HloSharding *entered)
{
    if (value->shape.type == TYPE_TOKEN)
        return value;
    Arena *arena = site->mlir->arena;
    Sharding manual =
        sharding_for(site, attribute, site_attribute(site, "manual_axes"), value->shape);
    Sharding all = sharding_for(site, attribute, NULL, value->shape);
    if (!split_equal(all.terms, manual.terms)) {
        all = sharding_without_terms(all);
        all.terms = manual.terms;
    }
    const HloSharding *outside = hlo_sharding_tiled(arena, all);
    if (!entered)
        return mark(site, "SPMDShardToFullShape", value,
                    sharding_global_shape(arena, manual, value->shape), outside);
    return mark(site, "SPMDFullToShardShape", mark(site, "Sharding", value, value->shape, outside),
                sharding_local_shape(arena, manual, value->shape), entered);
}

/* The sharding of all that is in the region, or NULL if its axes divide nothing. */
static const HloSharding *region_sharding(Site *site, const MlirEntries *ports)
{
    static const HloSharding all_manual = {HLO_SHARDING_MANUAL};
    if (!ports->count) /* then nothing says which mesh it is on */
        return site->converter->many_devices ? &all_manual : NULL;
    const Split *groups = shardy_manual_groups(site->converter, ports->at[0].value,
                                               site_attribute(site, "manual_axes"));
    if (!groups)
        return NULL;
    Sharding sharding = {groups->partition_count, .manual = groups, .open = UINT64_MAX};
    return hlo_sharding_tiled(site->mlir->arena, sharding);
}

static HloComputation *convert_manual_body(Site *site)
{
    Converter *converter = site->converter;
    HloBuilder builder = hlo_builder(hlo_computation_create(converter->module, "manual"));
    builder.location = site->builder->location;
    for (int i = 0; i < site->operand_count; i++)
        hlo_parameter(&builder, site->operands[i]->shape);
    const HloInstructions *parameters = &builder.computation->parameters;
    Values results = convert_isolated_block(converter, &builder, site_region(site, 0),
                                            (Values){parameters->count, parameters->at});
    Status status = hlo_builder_finish(&builder, hlo_tuple(&builder, results.count, results.at));
    if (status_failed(status))
        mlir_raise(site->mlir, status);
    return builder.computation;
}

HloInstruction *convert_manual_computation(Site *site)
{
    int count = site->op->result_count;
    const MlirEntries *inputs = shardings_of(site, "in_shardings", site->operand_count);
    const MlirEntries *outputs = shardings_of(site, "out_shardings", count);
    const HloSharding *region = region_sharding(site, inputs->count ? inputs : outputs);
    if (!region)
        return convert_body(site);

    for (int i = 0; i < site->operand_count; i++)
        site->operands[i] = cross_border(site, site->operands[i], inputs->at[i].value, region);
    HloComputation *body = convert_manual_body(site);
    HloInstruction *call = site_build(
        site, (HloInstruction){HLO_CALL, .callee_count = 1, .callees = &body, .sharding = region});
    Values results = {count, ARENA_ARRAY(site->mlir->scratch, HloInstruction *, count)};
    for (int i = 0; i < count; i++) {
        HloInstruction *result = site_checked(site, hlo_tuple_element(site->builder, call, i));
        results.at[i] = cross_border(site, result, outputs->at[i].value, NULL);
    }
    return pack_values(site->builder, results);
}
