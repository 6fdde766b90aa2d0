#include "cpu/x86/forms.h"

#include <Zydis/Zydis.h>
#include <pthread.h>
#include <stdatomic.h>

/* Several times as many slots as there are forms that we ask about. */
enum { SLOT_BITS = 13, SLOT_COUNT = 1 << SLOT_BITS };

/* The greatest scale of a one-byte displacement, so that the sample's byte reveals the scale. */
enum { SAMPLE_DISPLACEMENT = 64 };

/* A key holds all that a form depends on. These are the positions of its parts. */
enum { KINDS_AT = 16, INDEX_AT = 32, SIZE_AT = 36, BROADCAST_AT = 44, AVX512_AT = 45 };

static struct {
    _Atomic uint64_t key;
    const Form *form;
} slots[SLOT_COUNT];
static Form forms[SLOT_COUNT];
static int form_count;
static pthread_mutex_t learning = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    ZydisEncoderRequest request;
    int fields[ZYDIS_ENCODER_MAX_OPERANDS]; /* ours, for each of its operands */
} Sample;

/* Numbers from 9 up have no short encodings of their own, as the accumulator has. */
static ZydisRegister sample_register(OperandKind kind, int field)
{
    static const ZydisRegister first[] = {
        [BYTE] = ZYDIS_REGISTER_R9B, [WORD] = ZYDIS_REGISTER_R9W,  [DWORD] = ZYDIS_REGISTER_R9D,
        [QWORD] = ZYDIS_REGISTER_R9, [XMM] = ZYDIS_REGISTER_XMM9,  [YMM] = ZYDIS_REGISTER_YMM9,
        [ZMM] = ZYDIS_REGISTER_ZMM9, [OPMASK] = ZYDIS_REGISTER_K1,
    };
    return first[kind] + field;
}

static ZydisEncoderOperand sample_operand(uint64_t key, int field, int memory_size)
{
    OperandKind kind = key >> (KINDS_AT + 4 * field) & 15, index = key >> INDEX_AT & 15;
    if (kind == MEMORY)
        return (ZydisEncoderOperand){
            ZYDIS_OPERAND_TYPE_MEMORY,
            .mem = {ZYDIS_REGISTER_RBX, index ? sample_register(index, 4) : ZYDIS_REGISTER_NONE,
                    index != NO_OPERAND, SAMPLE_DISPLACEMENT, (ZyanU16)memory_size}};
    if (is_register(kind))
        return (ZydisEncoderOperand){ZYDIS_OPERAND_TYPE_REGISTER,
                                     .reg = {sample_register(kind, field), field == 3}};
    return (ZydisEncoderOperand){ZYDIS_OPERAND_TYPE_IMMEDIATE,
                                 .imm = {kind == SHORT_IMMEDIATE ? 3 : 0x1234567}};
}

static Sample make_sample(uint64_t key, int memory_size, bool evex, bool masked)
{
    Sample sample = {{
        .machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
        .allowed_encodings = evex ? ZYDIS_ENCODABLE_ENCODING_EVEX
                                  : ZYDIS_ENCODABLE_ENCODING_LEGACY | ZYDIS_ENCODABLE_ENCODING_VEX,
        .mnemonic = (uint16_t)key,
    }};
    ZydisEncoderRequest *request = &sample.request;
    for (int field = 0; field < 4 && key >> (KINDS_AT + 4 * field) & 15; field++) {
        sample.fields[request->operand_count] = field;
        request->operands[request->operand_count++] = sample_operand(key, field, memory_size);
        if (field == 0 && masked)
            request->operands[request->operand_count++] =
                (ZydisEncoderOperand){ZYDIS_OPERAND_TYPE_REGISTER, .reg = {ZYDIS_REGISTER_K7}};
    }
    if (key >> BROADCAST_AT & 1) {
        int lanes = (uint8_t)(key >> SIZE_AT) / memory_size;
        request->evex.broadcast = lanes == 2   ? ZYDIS_BROADCAST_MODE_1_TO_2
                                  : lanes == 4 ? ZYDIS_BROADCAST_MODE_1_TO_4
                                  : lanes == 8 ? ZYDIS_BROADCAST_MODE_1_TO_8
                                               : ZYDIS_BROADCAST_MODE_1_TO_16;
    }
    return sample;
}

static void read_prefixes(const ZydisDecodedInstruction *decoded, const uint8_t *bytes, Form *form)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    form->opcode = decoded->opcode;
    form->map = (uint8_t)decoded->opcode_map;
    if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
        form->encoding = EVEX;
        form->prefix = raw->evex.pp;
        form->length = (uint8_t)(raw->evex.L2 << 1 | raw->evex.L);
        form->wide = raw->evex.W;
    } else if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) {
        form->encoding = VEX;
        form->prefix = raw->vex.pp;
        form->length = raw->vex.L;
        form->wide = raw->vex.W;
    } else {
        form->encoding = LEGACY;
        form->prefix = bytes[0] == 0x66 ? 1 : bytes[0] == 0xf3 ? 2 : bytes[0] == 0xf2 ? 3 : 0;
        form->wide = raw->rex.W;
    }
}

static void read_operand(const ZydisDecodedOperand *operand, int field, Form *form)
{
    form->needs_rex |= operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 8;
    switch (operand->encoding) {
    case ZYDIS_OPERAND_ENCODING_MASK: break;
    case ZYDIS_OPERAND_ENCODING_MODRM_REG:
        form->reg_field = (uint8_t)field;
        form->extension = 0;
        break;
    case ZYDIS_OPERAND_ENCODING_OPCODE:
        form->opcode &= 0xf8;
        form->rm_field = (uint8_t)field;
        break;
    case ZYDIS_OPERAND_ENCODING_MODRM_RM: form->rm_field = (uint8_t)field; break;
    case ZYDIS_OPERAND_ENCODING_NDSNDD: form->vvvv_field = (uint8_t)field; break;
    default: form->immediate_field = (uint8_t)field; break;
    }
}

/* Some of AVX-512's instructions were later given VEX forms, which are extensions of their own. */
static bool is_later_vex(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.isa_ext) {
    case ZYDIS_ISA_EXT_AVX:
    case ZYDIS_ISA_EXT_AVX2:
    case ZYDIS_ISA_EXT_AVX2GATHER:
    case ZYDIS_ISA_EXT_AVX512VEX:
    case ZYDIS_ISA_EXT_BMI1:
    case ZYDIS_ISA_EXT_BMI2:
    case ZYDIS_ISA_EXT_F16C:
    case ZYDIS_ISA_EXT_FMA: return false;
    default: return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
    }
}

/* Encodes the sample and decodes it again, to see where each operand went. */
static bool study(Sample sample, int memory_size, Form *out_form)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZyanUSize length = sizeof bytes;
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisEncoderEncodeInstruction(&sample.request, bytes, &length)) ||
        ZYAN_FAILED(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
        ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, length, &decoded, operands)) ||
        is_later_vex(&decoded))
        return false;

    *out_form = (Form){
        .has_modrm = (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0,
        .reg_field = SEED,
        .rm_field = SEED,
        .vvvv_field = SEED,
        .immediate_field = SEED,
        .extension = decoded.raw.modrm.reg,
        .immediate_size = decoded.raw.imm[0].size / 8,
        .memory_size = (uint8_t)memory_size,
    };
    read_prefixes(&decoded, bytes, out_form);
    for (int i = 0; i < sample.request.operand_count; i++)
        read_operand(&operands[i], sample.fields[i], out_form);
    if (memory_size)
        out_form->displacement_shift =
            (uint8_t)__builtin_ctz(SAMPLE_DISPLACEMENT / bytes[decoded.raw.disp.offset]);
    return true;
}

static bool learn_with_size(uint64_t key, int size, Form *out_form)
{
    Form plain;
    bool has_plain =
        !(key >> BROADCAST_AT & 1) && study(make_sample(key, size, false, false), size, &plain);
    if (key >> AVX512_AT & 1 && (study(make_sample(key, size, true, true), size, out_form) ||
                                 study(make_sample(key, size, true, false), size, out_form))) {
        out_form->has_vex = has_plain && plain.encoding == VEX &&
                            plain.opcode == out_form->opcode && plain.prefix == out_form->prefix &&
                            plain.rm_field == out_form->rm_field;
        out_form->vex_wide = out_form->has_vex && plain.wide;
        return true;
    }
    if (has_plain)
        *out_form = plain;
    return has_plain;
}

static bool learn(uint64_t key, Form *out_form)
{
    int size = (uint8_t)(key >> SIZE_AT);
    if (key >> BROADCAST_AT & 1)
        return size >= 16 &&
               (learn_with_size(key, 4, out_form) || learn_with_size(key, 8, out_form));
    while (!learn_with_size(key, size, out_form)) {
        size /= 2;
        if (size == 0)
            return false;
    }
    /* Zydis takes some scalar VEX forms to read a whole vector. Their EVEX twins do not. */
    Form scalar;
    if (key >> AVX512_AT & 1 && out_form->encoding == VEX && size == 16 &&
        learn_with_size(key, 8, &scalar) && scalar.encoding == EVEX)
        *out_form = scalar;
    return true;
}

static __attribute__((noinline)) const Form *insert(uint64_t key, unsigned at)
{
    pthread_mutex_lock(&learning);
    while (slots[at].key && slots[at].key != key)
        at = (at + 1) % SLOT_COUNT;
    if (!slots[at].key) {
        slots[at].form = learn(key, &forms[form_count]) ? &forms[form_count++] : NULL;
        atomic_store_explicit(&slots[at].key, key, memory_order_release);
    }
    pthread_mutex_unlock(&learning);
    return slots[at].form;
}

static inline const Form *find(uint64_t key)
{
    unsigned at = (unsigned)(key * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS));
    for (;; at = (at + 1) % SLOT_COUNT) {
        uint64_t found = atomic_load_explicit(&slots[at].key, memory_order_acquire);
        if (found == key)
            return slots[at].form;
        if (!found)
            return insert(key, at);
    }
}

static inline uint64_t key_of_operands(const Instruction *instruction, bool avx512)
{
    const Operand *at = instruction->at;
    uint64_t kinds =
        kind_of(at[0]) | kind_of(at[1]) << 4 | kind_of(at[2]) << 8 | kind_of(at[3]) << 12;
    return instruction->opcode | kinds << KINDS_AT | (uint64_t)avx512 << AVX512_AT;
}

const Form *x86_form(const Instruction *instruction, bool avx512)
{
    uint64_t key = key_of_operands(instruction, avx512);
    if (instruction->memory_size) {
        OperandKind index = kind_of(instruction->at[INDEX]);
        key |= (uint64_t)(index >= XMM ? index : NO_OPERAND) << INDEX_AT |
               (uint64_t)instruction->memory_size << SIZE_AT |
               (uint64_t)((instruction->flags & BROADCASTS) != 0) << BROADCAST_AT;
    }
    return find(key);
}

const Form *x86_memory_form(const Instruction *instruction, int field, bool broadcasts, bool avx512)
{
    OperandKind kind = kind_of(instruction->at[field]);
    uint64_t key = key_of_operands(instruction, avx512);
    key ^= (uint64_t)(kind ^ MEMORY) << (KINDS_AT + 4 * field);
    return find(key | (uint64_t)width_of(kind) << SIZE_AT | (uint64_t)broadcasts << BROADCAST_AT);
}
