#include "cpu/algebra/problem.h"

#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "runtime/calls/lapack/lapack.h"

/* The limits were fitted by timing batches of each order both ways, in f64. */
static const AlgebraLimits direct_limits = {.unrolled = 6, .alone = 16, .batched = 96};
static const AlgebraLimits triangular_limits = {.unrolled = 6, .alone = 16, .batched = 40};
/* An f32 counts rows exactly up to this. */
enum { LONGEST_SYSTEM = 1 << 24 };
static const AlgebraLimits tridiagonal_limits = {
    .unrolled = 8, .alone = LONGEST_SYSTEM, .once = LONGEST_SYSTEM, .batched = LONGEST_SYSTEM};
/* Beyond 25, LAPACK finds the vectors in another way, which gives them other signs. */
static const AlgebraLimits vector_limits = {.unrolled = 4, .alone = 12, .batched = 25};
static const AlgebraLimits value_limits = {.unrolled = 4, .alone = 12, .batched = 96};

enum { INSTRUCTIONS_PER_ROTATION = 400 }; /* with its share of waiting, of shifts and of tests */

static bool describe_op(const HloInstruction *instruction, AlgebraProblem *problem)
{
    int count = problem->operand_count = instruction->operand_count;
    problem->port_count = count + 1;
    problem->method = instruction->op == HLO_CHOLESKY ? method_cholesky : method_triangular_solve;
    problem->options.triangular = instruction->attributes.triangular;
    problem->limits = instruction->op == HLO_CHOLESKY ? direct_limits : triangular_limits;
    for (int i = 0; i <= count; i++) {
        Shape shape = i < count ? instruction->operands[i]->shape : instruction->shape;
        problem->ports[i] = (AlgebraPort){shape.type, shape.dims[shape.rank - 2],
                                          shape.dims[shape.rank - 1], .source = count - 1};
    }
    Shape shape = instruction->shape;
    problem->count = shape_element_count((Shape){shape.type, shape.rank - 2, .dims = shape.dims});
    return type_bits(shape.type) >= 32;
}

/* Custom calls */

static bool choose_method(const LapackPlan *plan, AlgebraProblem *problem)
{
    static const struct {
        const char *routine;
        AlgebraMethod *method;
    } methods[] = {
        {"getrf", method_lu},  {"geqrf", method_qr},   {"orgqr", method_reflector_product},
        {"gesdd", method_svd}, {"syevd", method_eigh}, {"gtsv", method_tridiagonal_solve},
        {"gesvd", method_svd},
    };
    for (int i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(plan->routine->name, methods[i].routine) == 0)
            problem->method = methods[i].method;
    AlgebraPort *results = problem->ports + problem->operand_count;
    problem->limits =
        problem->method == method_tridiagonal_solve ? tridiagonal_limits : direct_limits;
    if (problem->method == method_reflector_product)
        results[0].source = -1;
    if (problem->method != method_eigh && problem->method != method_svd)
        return problem->method;

    bool has_vectors = problem->options.has_vectors = plan->args.letters[0] != 'N';
    problem->options.triangular.lower = plan->args.letters[1] == 'L';
    problem->limits = has_vectors ? vector_limits : value_limits;
    results[0].source = -1;
    if (problem->method == method_eigh) {
        results[0].is_unused = !has_vectors;
        return plan->args.n > 1; /* LAPACK lets a lone NaN through */
    }
    results[0].is_unused = true;
    results[2].is_unused = results[3].is_unused = !has_vectors;
    return true;
}

/* LAPACK takes whatever it is given for column-major. So a swapped layout gives it the matrix as
 * HLO has it, and the default one has it read HLO's memory by columns. */
static AlgebraPort describe_port(Shape shape, LapackArray array)
{
    const int64_t *dims = shape.dims;
    int first = shape.rank - array.rank;
    return (AlgebraPort){shape.type, array.rank > 0 ? dims[first] : 1,
                         array.rank > 1 ? dims[first + 1] : 1, .is_column_major = !array.is_swapped,
                         .source = array.source};
}

static bool describe_call(const HloInstruction *call, AlgebraProblem *problem)
{
    LapackPlan plan;
    if (!lapack_describe_call(call, &plan) || plan.operand_count + plan.result_count > MOST_PORTS ||
        plan.result_count != shape_leaf_count(call->shape))
        return false;
    problem->count = plan.batch_count;
    problem->operand_count = plan.operand_count;
    problem->port_count = plan.operand_count + plan.result_count;
    for (int i = 0; i < plan.operand_count; i++)
        problem->ports[i] = describe_port(call->operands[i]->shape, plan.operands[i]);
    for (int i = 0; i < plan.result_count; i++) {
        LapackArray result = plan.results[i];
        problem->ports[plan.operand_count + i] = describe_port(match_result_shape(call, i), result);
        if (result.source >= 0 && result.is_swapped != plan.operands[result.source].is_swapped)
            return false;
    }
    return choose_method(&plan, problem);
}

static bool measure(AlgebraProblem *problem)
{
    int64_t entries = 0, shortest = min_int(problem->ports[0].rows, problem->ports[0].columns);
    for (int i = 0; i < problem->port_count; i++) {
        const AlgebraPort *port = &problem->ports[i];
        if (port->is_unused)
            continue;
        if (port->rows == 0 || port->columns == 0)
            return false;
        if (i < problem->operand_count || port->source < 0)
            entries += capped_product(port->rows, port->columns);
        problem->order = max_int(problem->order, max_int(port->rows, port->columns));
    }
    if (problem->order > problem->limits.batched)
        return false;
    problem->work =
        capped_product(entries, (8 + shortest) * (type_is_complex(problem->type) ? 3 : 1));
    if (problem->method == method_eigh || problem->method == method_svd)
        problem->work += shortest * shortest * INSTRUCTIONS_PER_ROTATION;
    return problem->count > 0;
}

bool algebra_describe(const HloInstruction *instruction, AlgebraProblem *out_problem)
{
    *out_problem = (AlgebraProblem){0};
    HloOp op = instruction->op;
    bool is_known = op == HLO_CUSTOM_CALL ? describe_call(instruction, out_problem)
                    : op == HLO_CHOLESKY || op == HLO_TRIANGULAR_SOLVE
                        ? describe_op(instruction, out_problem)
                        : false;
    out_problem->type = out_problem->ports[0].type;
    return is_known && measure(out_problem);
}
