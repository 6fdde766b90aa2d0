/* The first half of planning a product: which kernels suit its shape and its strides. */
#pragma once

#include "cpu/old/product.h"

/* With so many rows, each element of the rhs is used often enough to pay for packing it. */
enum { MANY_ROWS = 40 };

/* Fills in a product as far as `panel_columns`, and its `cycles`. */
Product old_choose_method(Arena *arena, const CpuTarget *target, const ProductSpec *spec);

/* Estimated cycles for each element of an array that passes through its copy. */
double old_move_cycles(const Product *product, ArrayRole array);
