/* AArch64 as the shared code generator sees it, with the standard calling convention. */
#pragma once

#include "cpu/machine/machine.h"

extern const Machine arm64_neon;
