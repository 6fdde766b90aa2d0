/* Cholesky factorisation and triangular solves, by substitution in double precision. */
#include <math.h>

#include "eval/number.h"
#include "eval/ops.h"

/* One matrix of a batch, perhaps seen transposed or conjugated. */
typedef struct {
    ElementType type;
    void *elements;
    int64_t row_stride, column_stride;
    bool conjugated;
} BatchMember;

static BatchMember matrix_of(Shape shape, void *array, int64_t batch, bool transposed)
{
    int64_t rows = shape.dims[shape.rank - 2], columns = shape.dims[shape.rank - 1];
    return (BatchMember){shape.type, eval_element(array, shape.type, batch * rows * columns),
                         transposed ? 1 : columns, transposed ? columns : 1};
}

static void *matrix_element(const BatchMember *matrix, int64_t row, int64_t column)
{
    return eval_element(matrix->elements, matrix->type,
                        row * matrix->row_stride + column * matrix->column_stride);
}

static double complex matrix_get(const BatchMember *matrix, int64_t row, int64_t column)
{
    double complex value = number_load_inexact(matrix->type, matrix_element(matrix, row, column));
    return matrix->conjugated ? conj(value) : value;
}

/* Real numbers keep out of complex arithmetic, where infinity times a zero part would be NaN. */
static double complex multiply(ElementType type, double complex a, double complex b)
{
    return type_is_complex(type) ? number_multiply_pairs(a, b) : creal(a) * creal(b);
}

static double complex divide(ElementType type, double complex a, double complex b)
{
    return type_is_complex(type) ? a / b : creal(a) / creal(b);
}

/* Writes the lower triangle of `factor`. Returns whether the matrix is positive definite. */
static bool factorize(const BatchMember *a, int64_t n, double complex *factor)
{
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j <= i; j++) {
            double complex rest = matrix_get(a, i, j);
            for (int64_t k = 0; k < j; k++)
                rest -= multiply(a->type, factor[i * n + k], conj(factor[j * n + k]));
            if (i == j && !(creal(rest) > 0))
                return false;
            factor[i * n + j] = i == j ? sqrt(creal(rest)) : rest / creal(factor[j * n + j]);
        }
    }
    return true;
}

/* The other triangle is zero. A matrix that is not positive definite gives NaN throughout. */
void eval_cholesky(EvalCall *call)
{
    Shape shape = call->instruction->shape;
    bool upper = !call->instruction->attributes.triangular.lower;
    int64_t n = shape.dims[shape.rank - 1];
    double complex *factor = ARENA_ARRAY(eval_scratch(call), double complex, n *n);
    for (int64_t batch = 0; batch < shape_element_count(shape) / (n * n); batch++) {
        BatchMember a = matrix_of(shape, call->operands[0], batch, upper);
        BatchMember result = matrix_of(shape, call->results[0], batch, upper);
        bool definite = factorize(&a, n, factor);
        for (int64_t i = 0; i < n * n; i++)
            number_store_inexact(shape.type, matrix_element(&result, i / n, i % n),
                                 definite ? factor[i] : number_pair(NAN, NAN));
    }
}

/* Solves a x = b for one column of b. */
static void substitute(const BatchMember *a, int64_t n, bool lower, bool unit_diagonal,
                       const BatchMember *b, int64_t column, double complex *x)
{
    for (int64_t step = 0; step < n; step++) {
        int64_t i = lower ? step : n - 1 - step;
        double complex rest = matrix_get(b, i, column);
        for (int64_t k = lower ? 0 : i + 1; k < (lower ? i : n); k++)
            rest -= multiply(a->type, matrix_get(a, i, k), x[k]);
        x[i] = unit_diagonal ? rest : divide(a->type, rest, matrix_get(a, i, i));
    }
}

/* A solve from the right is one from the left with everything transposed. */
void eval_triangular_solve(EvalCall *call)
{
    HloTriangular options = call->instruction->attributes.triangular;
    Shape a_shape = eval_operand_shape(call, 0), shape = call->instruction->shape;
    bool right = !options.left_side, transposed = (options.transpose != TRANSPOSE_NONE) != right;
    int64_t n = a_shape.dims[a_shape.rank - 1], columns = shape.dims[shape.rank - 1 - right];
    double complex *x = ARENA_ARRAY(eval_scratch(call), double complex, n);
    for (int64_t batch = 0; batch < shape_element_count(a_shape) / (n * n); batch++) {
        BatchMember a = matrix_of(a_shape, call->operands[0], batch, transposed);
        BatchMember b = matrix_of(shape, call->operands[1], batch, right);
        BatchMember result = matrix_of(shape, call->results[0], batch, right);
        a.conjugated = options.transpose == TRANSPOSE_ADJOINT;
        for (int64_t column = 0; column < columns; column++) {
            substitute(&a, n, options.lower != transposed, options.unit_diagonal, &b, column, x);
            for (int64_t i = 0; i < n; i++)
                number_store_inexact(shape.type, matrix_element(&result, i, column), x[i]);
        }
    }
}
