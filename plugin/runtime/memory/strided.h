/* Copies between arrays in host memory that have any strides. */
#pragma once

#include "base/thread_pool.h"
#include "hlo/shape.h"

/* Strides are in bytes. Those of a source may be zero or negative. NULL stands for row-major. */
void strided_copy(ThreadPool *pool, Shape shape, void *target, const int64_t *target_strides,
                  const void *source, const int64_t *source_strides);

/* The strides of a dense array whose dimensions lie in that order. An empty order is row-major. */
void strided_from_layout(Shape shape, IntList minor_to_major, int64_t *out_strides);
/* An error unless the order is empty, or names each dimension once. */
Status strided_check_layout(Shape shape, IntList minor_to_major);
/* Whether the strides put every element where row-major order does. */
bool strided_is_row_major(Shape shape, const int64_t *strides);
