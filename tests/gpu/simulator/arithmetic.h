/* A card's arithmetic, and the two float formats of 16 bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/float_mode.h"
#include "gpu/simulator/machine.h"

enum { F16_MANTISSA_BITS = 10, BF16_MANTISSA_BITS = 7 };

double half_to_double(uint16_t bits, int mantissa_bits);
uint16_t half_from_double(double value, int mantissa_bits);

void arithmetic_install(Machine *machine);
