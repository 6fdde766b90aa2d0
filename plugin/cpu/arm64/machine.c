#include "cpu/arm64/machine.h"

#include <elf.h>

#include "cpu/arm64/select/select.h"
#include "cpu/machine/registers.h"

/* The smallest that any system has. */
enum { PAGE_SIZE = 4096 };

/* A frame begins with the array of buffers. */
enum { SAVED_BUFFERS = 0 };

static int number_in_bank(int physical)
{
    return physical % FIRST_GENERAL;
}

static Address address_from(int number, int32_t offset)
{
    return (Address){make_operand(GENERAL_64, number), .displacement = offset};
}

/* Moving values */

static void move(Assembler *assembler, const Virtual *like, int to, int from)
{
    to = number_in_bank(to), from = number_in_bank(from);
    if (like->bank == GENERAL_BANK)
        ARM64_ASSEMBLE(assembler, A64_WIDE(MOV), to, from);
    else
        ARM64_ASSEMBLE(assembler, A64(V_ORR), to, from, from);
}

static void spill(Assembler *assembler, const Virtual *like, int32_t offset, int from)
{
    int opcode = like->bank == GENERAL_BANK ? A64_WIDE(STR) : of_size(A64(STR_B), like->size);
    arm64_access(assembler, opcode, number_in_bank(from), frame_address(offset));
}

static void reload(Assembler *assembler, const Virtual *like, int to, int32_t offset)
{
    int opcode = like->bank == GENERAL_BANK ? A64_WIDE(LDR) : of_size(A64(LDR_B), like->size);
    arm64_access(assembler, opcode, number_in_bank(to), frame_address(offset));
}

/* Two instructions make any number of 32 bits. */
static void fetch_pattern(Assembler *assembler, Virtual *value, int number)
{
    bool is_general = value->bank == GENERAL_BANK;
    if (is_general && value->bits >= INT32_MIN && value->bits <= UINT32_MAX)
        arm64_set_register(assembler, number, value->bits);
    else if (value->bits == 0)
        ARM64_ASSEMBLE(assembler, A64(V_ZERO), number);
    else
        arm64_access(assembler, is_general ? A64_WIDE(LDR) : A64(LDR_Q), number,
                     pool_address(machine_pool_pattern(assembler, value, is_general ? 8 : 16)));
}

static void rematerialise(Assembler *assembler, Virtual *value, int to)
{
    int number = number_in_bank(to);
    switch (value->home) {
    case HOME_PATTERN: fetch_pattern(assembler, value, number); break;
    case HOME_POOL:
        arm64_access(assembler, A64(LDR_Q), number, pool_address((int32_t)value->bits));
        break;
    case HOME_BUFFER:
        reload(assembler, value, to, SAVED_BUFFERS);
        arm64_access(assembler, A64_WIDE(LDR), number,
                     address_from(number, (int32_t)(8 * value->bits)));
        break;
    default:
        ARM64_ASSEMBLE(assembler, A64_WIDE(ADD_NUMBER), number, A64_STACK, (int32_t)value->bits);
        break;
    }
}

static void call(Assembler *assembler, const Instruction *instruction)
{
    ARM64_ASSEMBLE(assembler, A64(BL), address_in(instruction).displacement - assembler->size);
}

/* The frame. The callee-saved registers lie at its top, below the record that x29 points to. */

/* Touches each page on the way down, so as not to leap over the guard at the stack's end. */
static void lower_stack(Assembler *assembler, int64_t bytes)
{
    if (bytes >= PAGE_SIZE) {
        arm64_set_register(assembler, A64_SCRATCH, bytes / PAGE_SIZE);
        int top = assembler->size;
        ARM64_ASSEMBLE(assembler, A64_WIDE(SUB_PAGES), A64_STACK, A64_STACK, 1);
        arm64_access(assembler, A64_WIDE(STR), A64_SCRATCH, frame_address(0));
        ARM64_ASSEMBLE(assembler, A64_WIDE(SUB_NUMBER), A64_SCRATCH, A64_SCRATCH, 1);
        ARM64_ASSEMBLE(assembler, A64_WIDE(CMP_NUMBER), A64_SCRATCH, 0);
        arm64_jump_back(assembler, IF_NOT_EQUAL, top);
    }
    ARM64_ASSEMBLE(assembler, A64_WIDE(SUB_NUMBER), A64_STACK, A64_STACK,
                   (int32_t)(bytes % PAGE_SIZE));
}

/* DWARF numbers the general registers as the processor does. */
enum { RETURN_ADDRESS = 30, DWARF_FIRST_VECTOR = 64, RECORD_SIZE = 16 };

static void transfer_saved(Assembler *assembler, RegisterSet saved, bool saves)
{
    for (int32_t offset = -8; saved; offset -= 8) {
        int physical = pop_register(&saved), number = number_in_bank(physical);
        bool is_vector = physical < FIRST_GENERAL;
        int store = is_vector ? A64(STR_D) : A64_WIDE(STR),
            load = is_vector ? A64(LDR_D) : A64_WIDE(LDR);
        arm64_access(assembler, saves ? store : load, number,
                     address_from(A64_FRAME_POINTER, offset));
        assembler_describe_frame(assembler,
                                 (FrameRule){saves ? REGISTER_IS_SAVED : REGISTER_IS_BACK,
                                             number + (is_vector ? DWARF_FIRST_VECTOR : 0),
                                             offset - RECORD_SIZE});
    }
}

static void prologue(Assembler *assembler, RegisterSet saved, int64_t frame_size)
{
    ARM64_ASSEMBLE(assembler, A64(PUSH_FRAME), 0);
    assembler_describe_frame(assembler, (FrameRule){BASE_IS_FROM, A64_STACK, RECORD_SIZE});
    assembler_describe_frame(assembler,
                             (FrameRule){REGISTER_IS_SAVED, A64_FRAME_POINTER, -RECORD_SIZE});
    assembler_describe_frame(assembler, (FrameRule){REGISTER_IS_SAVED, RETURN_ADDRESS, -8});
    ARM64_ASSEMBLE(assembler, A64_WIDE(ADD_NUMBER), A64_FRAME_POINTER, A64_STACK, 0);
    assembler_describe_frame(assembler, (FrameRule){BASE_IS_FROM, A64_FRAME_POINTER, RECORD_SIZE});
    lower_stack(assembler, frame_size + round_up(8 * (int64_t)__builtin_popcountll(saved), 16));
    arm64_access(assembler, A64_WIDE(STR), 0, frame_address(SAVED_BUFFERS));
    transfer_saved(assembler, saved, true);
}

static void epilogue(Assembler *assembler, RegisterSet saved, int64_t frame_size)
{
    (void)frame_size;
    transfer_saved(assembler, saved, false);
    ARM64_ASSEMBLE(assembler, A64_WIDE(ADD_NUMBER), A64_STACK, A64_FRAME_POINTER, 0);
    ARM64_ASSEMBLE(assembler, A64(POP_FRAME), 0);
    assembler_describe_frame(assembler, (FrameRule){BASE_IS_FROM, A64_STACK, 0});
    assembler_describe_frame(assembler, (FrameRule){REGISTER_IS_BACK, A64_FRAME_POINTER});
    assembler_describe_frame(assembler, (FrameRule){REGISTER_IS_BACK, RETURN_ADDRESS});
    ARM64_ASSEMBLE(assembler, A64(RET), 0);
}

/* Listings */

static int disassemble(Text *text, const uint8_t *code, int offset, int end)
{
    uint32_t word;
    (void)end;
    memcpy(&word, code + offset, sizeof word);
    return arm64_form_print(text, word, offset) ? (int)sizeof word : 0;
}

static const char *opcode_name(int opcode)
{
    return arm64_form_syntax(opcode - opcode % 2);
}

/* The description */

static const MachineEncoding encoding = {
    .encode = arm64_encode,
    .call = call,
    .veneer = {0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6}, /* ldr x16, #8; br x16 */
    .move = move,
    .spill = spill,
    .reload = reload,
    .rematerialise = rematerialise,
    .jump_ahead = arm64_jump_ahead,
    .land = arm64_land,
    .jump_back = arm64_jump_back,
    .pad = arm64_pad,
    .loop_alignment = 16,
    .prologue = prologue,
    .epilogue = epilogue,
    .longest_prologue = 128,
    .disassemble = disassemble,
    .opcode_name = opcode_name,
};

static const MachineLinking linking = {
    .elf_machine = EM_AARCH64,
    .address_relocation = R_AARCH64_ABS64,
    .distance_relocation = R_AARCH64_PREL32,
    .jump = {{0, 0, 0, 0x14}, 4, R_AARCH64_JUMP26},
    .clear_fourth_argument = {{0x03, 0, 0x80, 0xd2}, 4}, /* mov x3, #0 */
    /* adrp x4, page; add x4, x4, #offset */
    .address_to_fifth_argument = {{{0x04, 0, 0, 0x90}, 4, R_AARCH64_ADR_PREL_PG_HI21},
                                  {{0x84, 0, 0, 0x91}, 4, R_AARCH64_ADD_ABS_LO12_NC}},
    .return_address = RETURN_ADDRESS,
    .entry_rule_count = 1,
    .entry_rules = &(const FrameRule){BASE_IS_FROM, A64_STACK, 0},
};

/* Beside the scratch registers, x18 is the system's, and x29 and x30 are the frame's record. A
 * callee keeps only the low halves of v8 to v15. */
const Machine arm64_neon = {
    .selection = &arm64_selection,
    .encoding = &encoding,
    .linking = &linking,
    .vector_bytes = 16,
    .banks[VECTOR_BANK] = REGISTERS_FROM(FIRST_VECTOR, 32),
    .banks[GENERAL_BANK] =
        REGISTERS_FROM(FIRST_GENERAL, 16) | REGISTERS_FROM(FIRST_GENERAL + 19, 10),
    .callee_saved = REGISTERS_FROM(FIRST_GENERAL + 19, 10),
    .partly_saved = REGISTERS_FROM(FIRST_VECTOR + 8, 8),
    .range_registers = {FIRST_GENERAL + 1, FIRST_GENERAL + 2},
    .reorder_fused = arm64_reorder_blend,
};
