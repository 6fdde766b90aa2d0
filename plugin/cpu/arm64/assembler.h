/* Writes Arm instructions whose registers are physical. See MachineEncoding for the contracts.
 *
 * Any address and any constant may be asked for. What one instruction cannot express is first
 * computed in x16 and x17, which the allocator never uses. */
#pragma once

#include "cpu/arm64/forms.h"
#include "cpu/machine/assembler.h"

enum { A64_SCRATCH = 16, A64_SECOND_SCRATCH = 17, A64_FRAME_POINTER = 29 };

/* Three instructions choose bits by a mask, and each overwrites a different source. So selection
 * emits one FUSED opcode, which says in which places the mask and the bits for `true` stand. Place
 * zero is the SEED. */
enum { A64_BLEND = A64_FORM_END };

static inline int arm64_blend_opcode(int mask_place, int true_place)
{
    return A64_BLEND + 3 * mask_place + true_place;
}

/* A Machine's `reorder_fused`. */
int arm64_reorder_blend(int opcode, int first, int second);

/* The processor's number for a condition. After a comparison of floats, BELOW means less. */
int arm64_condition(Condition condition);

/* Registers are the processor's own numbers. */
#define ARM64_ASSEMBLE(assembler, opcode, ...) \
    arm64_assemble(assembler, opcode, (const int32_t[A64_MOST_OPERANDS]){__VA_ARGS__})
void arm64_assemble(Assembler *assembler, int opcode, const int32_t operands[A64_MOST_OPERANDS]);
/* A load or a store of the register `number`. */
void arm64_access(Assembler *assembler, int opcode, int number, Address address);
void arm64_set_register(Assembler *assembler, int number, int64_t bits);

void arm64_encode(Assembler *assembler, const Instruction *instruction);
void arm64_pad(Assembler *assembler, int bytes);

void arm64_jump_back(Assembler *assembler, Condition condition, int target);
int arm64_jump_ahead(Assembler *assembler, Condition condition, int chain);
void arm64_land(Assembler *assembler, int chain);
