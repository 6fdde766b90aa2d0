#include "cpu/x86/machine.h"

#include <Zydis/Zydis.h>
#include <elf.h>

#include "base/integer.h"
#include "cpu/machine/registers.h"
#include "cpu/x86/assembler.h"
#include "cpu/x86/forms.h"
#include "cpu/x86/select/select.h"

enum { PAGE_SIZE = 4096 };

/* A frame begins with the caller's stack pointer and the array of buffers. */
enum { SAVED_STACK = 0, SAVED_BUFFERS = 8 };

/* Moving values */

static Operand whole_register(const Virtual *like, int physical)
{
    return physical_operand(like->bank == GENERAL_BANK ? QWORD : like->kind, physical);
}

static int transfer_opcode(const Virtual *like)
{
    if (like->bank != VECTOR_BANK)
        return like->bank == GENERAL_BANK ? X86(MOV) : X86(KMOVW);
    return like->size == 4 ? X86(VMOVSS) : like->size == 8 ? X86(VMOVSD) : X86(VMOVUPS);
}

static void move(Assembler *assembler, const Virtual *like, int to, int from)
{
    x86_assemble(assembler, like->bank == VECTOR_BANK ? X86(VMOVAPS) : transfer_opcode(like),
                 whole_register(like, to), whole_register(like, from), 0);
}

static void spill(Assembler *assembler, const Virtual *like, int32_t offset, int from)
{
    x86_assemble_access(assembler, transfer_opcode(like), MEMORY, whole_register(like, from),
                        frame_address(offset), like->size);
}

static void read_memory(Assembler *assembler, const Virtual *like, int to, Address address)
{
    x86_assemble_access(assembler, transfer_opcode(like), whole_register(like, to), MEMORY, address,
                        like->size);
}

static void reload(Assembler *assembler, const Virtual *like, int to, int32_t offset)
{
    read_memory(assembler, like, to, frame_address(offset));
}

static void fetch_pattern(Assembler *assembler, int to, Virtual *value)
{
    Operand target = physical_operand(value->kind, to);
    if (value->bank == GENERAL_BANK && fits_immediate(value->bits)) {
        x86_assemble(assembler, X86(MOV), value->bits >= 0 ? view_as(target, DWORD) : target,
                     immediate(value->bits), 0);
    } else if (value->bank != VECTOR_BANK) {
        read_memory(assembler, value, to, pool_address(machine_pool_pattern(assembler, value, 8)));
    } else if (value->bits == 0) {
        target = view_as(target, XMM);
        x86_assemble(assembler, X86(VXORPS), target, target, target);
    } else {
        x86_assemble_access(assembler, value->kind == XMM ? X86(VMOVDDUP) : X86(VBROADCASTSD),
                            target, MEMORY, pool_address(machine_pool_pattern(assembler, value, 8)),
                            8);
    }
}

static void rematerialise(Assembler *assembler, Virtual *value, int to)
{
    Operand general = physical_operand(QWORD, to);
    switch (value->home) {
    case HOME_PATTERN: fetch_pattern(assembler, to, value); break;
    case HOME_POOL: read_memory(assembler, value, to, pool_address((int32_t)value->bits)); break;
    case HOME_BUFFER:
        reload(assembler, value, to, SAVED_BUFFERS);
        read_memory(assembler, value, to,
                    (Address){general, .displacement = (int32_t)(8 * value->bits)});
        break;
    default:
        x86_assemble_access(assembler, X86(LEA), general, MEMORY,
                            frame_address((int32_t)value->bits), 8);
        break;
    }
}

/* Irregular instructions */

static void call(Assembler *assembler, const Instruction *instruction)
{
    /* The C library may use SSE, which stalls while the registers' upper halves are in use. */
    x86_assemble(assembler, X86(VZEROUPPER), 0, 0, 0);
    x86_call(assembler, address_in(instruction).displacement);
}

/* DIV and IDIV give their quotient, and MUL the high half of its product. */
static int allocate_long_arithmetic(Allocator *allocator, const Instruction *instruction)
{
    RegisterSet pair = allocator->program->machine->fixed_registers;
    OperandKind kind = kind_of(instruction->at[0]);
    machine_vacate(allocator, RAX, pair);
    machine_vacate(allocator, RDX, pair);
    machine_fetch(allocator, RAX, value_of(allocator, instruction->at[1]));
    int second = ensure_resident(allocator, instruction->at[2], pair);

    Assembler *assembler = allocator->assembler;
    if (instruction->opcode == X86(IDIV))
        x86_assemble(assembler, kind == QWORD ? X86(CQO) : X86(CDQ), 0, 0, 0);
    else if (instruction->opcode == X86(DIV))
        x86_assemble(assembler, X86(MOV), physical_operand(DWORD, RDX), immediate(0), 0);
    x86_assemble(assembler, instruction->opcode, physical_operand(kind, second), 0, 0);
    return instruction->opcode == X86(MUL) ? RDX : RAX;
}

/* A multiply-add comes in three orders (132, 213 and 231), which differ in where the addend stands.
 * Zydis lists them alphabetically, each with all its types. */
enum { ORDER_STEP = X86(VFMADD213PD) - X86(VFMADD132PD) };
_Static_assert(X86(VFNMADD231SS) == X86(VFNMADD132SS) + 2 * ORDER_STEP, "orders are evenly spaced");

static int reorder_fused(int opcode, int first, int second)
{
    static const int addend_field[] = {1, 2, SEED}, order_of[] = {[1] = 0, [2] = 1, [SEED] = 2};
    int family = opcode >= X86(VFNMADD132PD)  ? X86(VFNMADD132PD)
                 : opcode >= X86(VFMSUB132PD) ? X86(VFMSUB132PD)
                                              : X86(VFMADD132PD);
    int order = (opcode - family) / ORDER_STEP, addend = addend_field[order];
    addend = addend == first ? second : addend == second ? first : addend;
    return opcode + ORDER_STEP * (order_of[addend] - order);
}

static int memory_size(const Machine *machine, const Instruction *instruction, int field,
                       bool broadcasts)
{
    const Form *form = x86_memory_form(instruction, field, broadcasts, x86_is_avx512(machine));
    return form ? form->memory_size : 0;
}

/* The frame */

/* Touches each page on the way down, so as not to leap over the guard at the stack's end. */
static void lower_stack(Assembler *assembler, int64_t bytes)
{
    Operand stack = physical_operand(QWORD, RSP), counter = physical_operand(DWORD, RCX);
    if (bytes >= PAGE_SIZE) {
        x86_assemble(assembler, X86(MOV), counter, immediate(bytes / PAGE_SIZE), 0);
        int top = assembler->size;
        x86_assemble(assembler, X86(SUB), stack, immediate(PAGE_SIZE), 0);
        x86_assemble_access(assembler, X86(MOV), MEMORY, counter, frame_address(0), 4);
        x86_assemble(assembler, X86(DEC), counter, 0, 0);
        x86_jump_back(assembler, IF_NOT_EQUAL, top);
    }
    x86_assemble(assembler, X86(SUB), stack, immediate(bytes % PAGE_SIZE), 0);
}

/* DWARF has another order for the first eight registers. */
enum { DWARF_RAX = 0, DWARF_RBX = 3, DWARF_RBP = 6, DWARF_RSP = 7, DWARF_RETURN_ADDRESS = 16 };

static void describe_base(Assembler *assembler, int number, int depth)
{
    assembler_describe_frame(assembler, (FrameRule){BASE_IS_FROM, number, depth});
}

static void prologue(Assembler *assembler, RegisterSet saved, int64_t frame_size)
{
    Operand stack = physical_operand(QWORD, RSP), original = physical_operand(QWORD, RAX);
    int depth = 8;
    for (RegisterSet set = saved; set;) {
        int physical = pop_register(&set);
        int number = physical == RBX ? DWARF_RBX : physical == RBP ? DWARF_RBP : physical - RAX;
        x86_assemble(assembler, X86(PUSH), physical_operand(QWORD, physical), 0, 0);
        describe_base(assembler, DWARF_RSP, depth += 8);
        assembler_describe_frame(assembler, (FrameRule){REGISTER_IS_SAVED, number, -depth});
    }
    x86_assemble(assembler, X86(MOV), original, stack, 0);
    describe_base(assembler, DWARF_RAX, depth);
    x86_assemble(assembler, X86(AND), stack, immediate(-FRAME_ALIGNMENT), 0);
    lower_stack(assembler, frame_size);
    x86_assemble_access(assembler, X86(MOV), MEMORY, original, frame_address(SAVED_STACK), 8);
    assembler_describe_frame(assembler, (FrameRule){BASE_IS_FROM_SAVED, DWARF_RSP, depth});
    x86_assemble_access(assembler, X86(MOV), MEMORY, physical_operand(QWORD, RDI),
                        frame_address(SAVED_BUFFERS), 8);
}

static void epilogue(Assembler *assembler, RegisterSet saved, int64_t frame_size)
{
    (void)frame_size;
    x86_assemble_access(assembler, X86(MOV), physical_operand(QWORD, RSP), MEMORY,
                        frame_address(SAVED_STACK), 8);
    int depth = 8 + 8 * __builtin_popcountll(saved);
    describe_base(assembler, DWARF_RSP, depth);
    for (int physical = FIRST_MASK - 1; physical >= RAX; physical--) {
        if (!(saved & ONLY(physical)))
            continue;
        x86_assemble(assembler, X86(POP), physical_operand(QWORD, physical), 0, 0);
        describe_base(assembler, DWARF_RSP, depth -= 8);
    }
    x86_assemble(assembler, X86(VZEROUPPER), 0, 0, 0);
    x86_assemble(assembler, X86(RET), 0, 0, 0);
}

/* Listings */

static int disassemble(Text *text, const uint8_t *code, int offset, int end)
{
    ZydisDisassembledInstruction instruction;
    if (ZYAN_FAILED(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, offset, code + offset,
                                          end - offset, &instruction)))
        return 0;
    text_print(text, "%s", instruction.text);
    return instruction.info.length;
}

static const char *opcode_name(int opcode)
{
    return ZydisMnemonicGetString(opcode);
}

/* The descriptions */

static const MachineEncoding encoding = {
    .encode = x86_encode,
    .call = call,
    .veneer = {0xff, 0x25, 2}, /* jmp [rip + 2] */
    .move = move,
    .spill = spill,
    .reload = reload,
    .rematerialise = rematerialise,
    .jump_ahead = x86_jump_ahead,
    .land = x86_land,
    .jump_back = x86_jump_back,
    .pad = x86_pad,
    .loop_alignment = 32,
    .prologue = prologue,
    .epilogue = epilogue,
    .longest_prologue = 64,
    .disassemble = disassemble,
    .opcode_name = opcode_name,
};

static const FrameRule entry_rules[] = {{BASE_IS_FROM, DWARF_RSP, 8},
                                        {REGISTER_IS_SAVED, DWARF_RETURN_ADDRESS, -8}};

static const MachineLinking linking = {
    .elf_machine = EM_X86_64,
    .address_relocation = R_X86_64_64,
    .distance_relocation = R_X86_64_PC32,
    .jump = {{0xe9}, 5, R_X86_64_PLT32, .offset = 1, .addend = -4},
    .clear_fourth_argument = {{0x31, 0xc9}, 2}, /* xor ecx, ecx */
    /* lea r8, [rip + distance] */
    .address_to_fifth_argument =
        {{{0x4c, 0x8d, 0x05}, 7, R_X86_64_PC32, .offset = 3, .addend = -4}},
    .return_address = DWARF_RETURN_ADDRESS,
    .entry_rule_count = COUNT_OF(entry_rules),
    .entry_rules = entry_rules,
};

/* K0 cannot mask an instruction. Only a variable blend has a register as its fourth operand, and
 * there the third is the one that may be memory. */
#define X86_MACHINE(bytes, vector_count)                                                           \
    {                                                                                              \
        .selection = &x86_selection, .encoding = &encoding, .linking = &linking,                   \
        .vector_bytes = (bytes), .banks[VECTOR_BANK] = REGISTERS_FROM(FIRST_VECTOR, vector_count), \
        .banks[GENERAL_BANK] = REGISTERS_FROM(RAX, 16) & ~ONLY(RSP),                               \
        .banks[MASK_BANK] = REGISTERS_FROM(FIRST_MASK + 1, 7),                                     \
        .callee_saved = ONLY(RBX) | ONLY(RBP) | REGISTERS_FROM(R12, 4),                            \
        .range_registers = {RSI, RDX}, .memory_fields = 1 << 0 | 1 << 1 | 1 << 2,                  \
        .memory_size = memory_size, .reorder_fused = reorder_fused,                                \
        .allocate_fixed = allocate_long_arithmetic, .fixed_registers = ONLY(RAX) | ONLY(RDX),      \
    }

const Machine x86_avx2 = X86_MACHINE(32, 16), x86_avx512 = X86_MACHINE(64, 32);
