/* Einsum, and the matrix products as cases of it. */
#include "graph/ops/ops.h"
#include "import/einsum.h"

static Status give_einsum(NodeSite *site, const char *equation)
{
    REQUIRE(site->operands.count > 0, "needs an input");
    HloInstruction *result;
    TRY(einsum_expand(site->builder, equation, site->operands.count, site->inputs,
                      site->inputs[0]->shape.type, &result));
    return op_give(site, result);
}

Status lower_einsum(NodeSite *site)
{
    return give_einsum(site, op_text(site, "equation", ""));
}

Status lower_matmul(NodeSite *site)
{
    return give_einsum(site, text_format(site->scratch, "%s,%s->ij",
                                         op_flag(site, "transpose_a", false) ? "ki" : "ik",
                                         op_flag(site, "transpose_b", false) ? "jk" : "kj"));
}

static HloInstruction *conjugate(HloBuilder *builder, HloInstruction *z)
{
    if (!type_is_complex(z->shape.type))
        return z;
    return hlo_binary(builder, HLO_COMPLEX, hlo_unary(builder, HLO_REAL, z),
                      hlo_unary(builder, HLO_NEGATE, hlo_unary(builder, HLO_IMAG, z)));
}

Status lower_batch_matmul(NodeSite *site)
{
    bool is_adjoint[] = {op_flag(site, "adj_x", false), op_flag(site, "adj_y", false)};
    for (int i = 0; i < 2; i++)
        if (is_adjoint[i])
            site->inputs[i] = conjugate(site->builder, site->inputs[i]);
    return give_einsum(site, text_format(site->scratch, "...%s,...%s->...ij",
                                         is_adjoint[0] ? "ki" : "ik", is_adjoint[1] ? "jk" : "kj"));
}
