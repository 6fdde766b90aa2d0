/* The bytes of x86 instructions. Registers are physical. See MachineEncoding for the contracts. */
#pragma once

#include "cpu/machine/assembler.h"
#include "cpu/x86/instruction.h"

void x86_encode(Assembler *assembler, const Instruction *instruction);
void x86_assemble(Assembler *assembler, int opcode, Operand a, Operand b, Operand c);
/* One of `a` and `b` is MEMORY. */
void x86_assemble_access(Assembler *assembler, int opcode, Operand a, Operand b, Address address,
                         int size);
void x86_pad(Assembler *assembler, int bytes);

void x86_jump_back(Assembler *assembler, Condition condition, int target);
int x86_jump_ahead(Assembler *assembler, Condition condition, int chain);
void x86_land(Assembler *assembler, int chain);
void x86_call(Assembler *assembler, int target);
