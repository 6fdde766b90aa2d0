/* x86-64 as the shared code generator sees it, with the System V calling convention. */
#pragma once

#include "cpu/machine/machine.h"

extern const Machine x86_avx2, x86_avx512;
