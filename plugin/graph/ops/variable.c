/* Ops on resource variables. A write only changes which instruction a variable stands for. */
#include "graph/ops/ops.h"
#include "hlo/build/formulas/formula.h"
#include "hlo/build/phrases.h"

/* Puts the value of each variable in its place among the inputs. */
static Status read_variables(NodeSite *site)
{
    for (int i = 0; i < site->kernel->variable_count; i++) {
        const Resource *resource = site->operands.at[i].resource;
        if (!resource->value)
            return status_error(CODE_FAILED_PRECONDITION, "the variable %s is not initialized",
                                resource->name);
        site->inputs[i] = resource->value;
    }
    return STATUS_OK;
}

static Status write_variable(NodeSite *site, int input, HloInstruction *value)
{
    site->operands.at[input].resource->value = value;
    return STATUS_OK;
}

Status lower_read(NodeSite *site)
{
    TRY(read_variables(site));
    return op_give(site, site->inputs[0]);
}

Status lower_read_rows(NodeSite *site)
{
    TRY(read_variables(site));
    int64_t batch_rank = op_integer(site, "batch_dims", 0);
    int axis;
    TRY(resolve_axis(batch_rank, site->inputs[0]->shape.rank, &axis));
    return give_gathered(site, site->inputs[0], site->inputs[1], axis, batch_rank);
}

Status lower_variable_shape(NodeSite *site)
{
    TRY(read_variables(site));
    return give_shape(site, site->inputs[0]);
}

Status lower_is_initialized(NodeSite *site)
{
    bool is_initialized = site->operands.at[0].resource->value != NULL;
    return op_give(site, build_scalar(site->builder, TYPE_PRED, is_initialized));
}

Status lower_assign(NodeSite *site)
{
    const Resource *resource = site->operands.at[0].resource;
    const HloInstruction *old = resource->value, *value = site->inputs[1];
    REQUIRE(!old || (op_flag(site, "validate_shape", false) ? shape_equal(old->shape, value->shape)
                                                            : old->shape.type == value->shape.type),
            "cannot assign %s to the variable %s, which is %s", op_show(site, value),
            resource->name, op_show(site, old));
    return write_variable(site, 0, site->inputs[1]);
}

Status lower_update(NodeSite *site)
{
    TRY(read_variables(site));
    return write_variable(
        site, 0,
        hlo_binary(site->builder, site->kernel->variant, site->inputs[0], site->inputs[1]));
}

/* Combines the rows that the indices name with the updates, which may be one scalar. */
Status lower_scatter(NodeSite *site)
{
    TRY(read_variables(site));
    HloInstruction **inputs = site->inputs;
    Shape shape = inputs[0]->shape, indices = inputs[1]->shape;
    REQUIRE(shape.rank > 0, "a scalar has no rows");
    Arena *arena = site->builder->arena;
    int rank = indices.rank + shape.rank - 1;
    int64_t dims[2 * MAX_RANK], *numbers = ARENA_ARRAY(arena, int64_t, rank + 1);
    for (int d = 0; d < rank; d++) {
        dims[d] = d < indices.rank ? indices.dims[d] : shape.dims[d - indices.rank + 1];
        numbers[d] = d;
    }
    TRY(shape_check((Shape){shape.type, rank, .dims = dims}));
    if (inputs[2]->shape.rank == 0)
        inputs[2] = build_splat(site->builder, inputs[2], (IntList){rank, dims});
    REQUIRE(int_list_equal(hlo_dims(inputs[2]), (IntList){rank, dims}),
            "the updates %s are not a row for each index", op_show(site, inputs[2]));

    HloIndexing *indexing = ARENA_NEW(arena, HloIndexing);
    *indexing = (HloIndexing){.window_dims = {shape.rank - 1, numbers + indices.rank},
                              .collapsed_dims = {1, numbers},
                              .index_map = {1, numbers},
                              .index_vector_dim = indices.rank};
    HloComputation *combiner = op_combiner(site, site->kernel->variant, shape.type);
    HloInstruction prototype = {HLO_SCATTER,          .operand_count = 3,
                                .operands = inputs,   .callee_count = 1,
                                .callees = &combiner, .attributes.indexing = indexing};
    return write_variable(site, 0, hlo_build(site->builder, prototype));
}

/* Reads an optimizer's variables, and spreads its scalars over their shape. */
static Status begin_step(NodeSite *site, Formula *out_formula)
{
    TRY(read_variables(site));
    for (int i = site->kernel->variable_count; i < site->operands.count; i++)
        if (site->inputs[i]->shape.rank == 0)
            site->inputs[i] =
                build_splat(site->builder, site->inputs[i], hlo_dims(site->inputs[0]));
    *out_formula = (Formula){site->builder, site->inputs[0]->shape};
    return STATUS_OK;
}

Status lower_descent(NodeSite *site)
{
    Formula f;
    TRY(begin_step(site, &f));
    Term weights = site->inputs[0], rate = site->inputs[1], gradient = site->inputs[2];
    return write_variable(site, 0, minus(&f, weights, times(&f, rate, gradient)));
}

Status lower_momentum(NodeSite *site)
{
    Formula f;
    TRY(begin_step(site, &f));
    Term *inputs = site->inputs, rate = inputs[2], gradient = inputs[3], momentum = inputs[4];
    Term velocity = plus(&f, times(&f, inputs[1], momentum), gradient), step = velocity;
    if (op_flag(site, "use_nesterov", false))
        step = plus(&f, times(&f, velocity, momentum), gradient);
    TRY(write_variable(site, 1, velocity));
    return write_variable(site, 0, minus(&f, inputs[0], times(&f, rate, step)));
}

/* Here the velocity has the learning rate in it. */
Status lower_keras_momentum(NodeSite *site)
{
    Formula f;
    TRY(begin_step(site, &f));
    Term *inputs = site->inputs, descent = times(&f, inputs[2], inputs[3]), momentum = inputs[4];
    Term velocity = minus(&f, times(&f, inputs[1], momentum), descent), step = velocity;
    if (op_flag(site, "use_nesterov", false))
        step = minus(&f, times(&f, velocity, momentum), descent);
    TRY(write_variable(site, 1, velocity));
    return write_variable(site, 0, plus(&f, inputs[0], step));
}

static Term complement(const Formula *f, Term x)
{
    return minus(f, number(f, 1), x);
}

static Term decay(const Formula *f, Term average, Term sample, Term rate)
{
    return plus(f, average, times(f, minus(f, sample, average), complement(f, rate)));
}

Status lower_adam(NodeSite *site)
{
    enum {
        WEIGHTS,
        MEAN,
        SQUARES,
        BETA1_POWER,
        BETA2_POWER,
        RATE,
        BETA1,
        BETA2,
        EPSILON,
        GRADIENT
    };
    Formula f;
    TRY(begin_step(site, &f));
    Term *inputs = site->inputs, gradient = inputs[GRADIENT];
    Term mean = decay(&f, inputs[MEAN], gradient, inputs[BETA1]);
    Term squares = decay(&f, inputs[SQUARES], times(&f, gradient, gradient), inputs[BETA2]);
    Term rate = times(&f, inputs[RATE], apply(&f, HLO_SQRT, complement(&f, inputs[BETA2_POWER])));
    rate = over(&f, rate, complement(&f, inputs[BETA1_POWER]));
    Term step =
        op_flag(site, "use_nesterov", false) ? decay(&f, mean, gradient, inputs[BETA1]) : mean;
    step = over(&f, times(&f, step, rate), plus(&f, apply(&f, HLO_SQRT, squares), inputs[EPSILON]));
    TRY(write_variable(site, MEAN, mean));
    TRY(write_variable(site, SQUARES, squares));
    return write_variable(site, WEIGHTS, minus(&f, inputs[WEIGHTS], step));
}
