/* Loads and gathers. None reads before its first lane or after its last, nor a lane whose mask is
 * clear; but one with a small stride and no mask reads the gaps between its lanes. One whose
 * mask is all clear does not even address its array. */
#include <stdlib.h>

#include "base/integer.h"
#include "cpu/x86/select/select.h"

typedef struct {
    Selector *selector;
    KirType type;
    KirAccess access;
    Address address;
    Operand mask; /* for lanes of `type`; or zero */
} Load;

int x86_vector_move(int bytes)
{
    return bytes == 4 ? X86(VMOVSS) : bytes == 8 ? X86(VMOVSD) : X86(VMOVUPS);
}

int x86_masked_move(const Selector *selector, int size)
{
    if (!has_avx512(selector))
        return size == 8 ? X86(VMASKMOVPD) : X86(VMASKMOVPS);
    return size == 1   ? X86(VMOVDQU8)
           : size == 2 ? X86(VMOVDQU16)
           : size == 4 ? X86(VMOVUPS)
                       : X86(VMOVUPD);
}

static Operand load_plain(Selector *selector, int opcode, OperandKind kind, Address address,
                          int size)
{
    Operand result = machine_load(selector->program, opcode, kind, address, size);
    virtual_of(selector->program, result)->origin = LOADED;
    return result;
}

/* One lane */

static Operand load_scalar(const Load *load, Address address)
{
    KirType type = {load->type.scalar, 1};
    int size = load->access.size;
    if (size < 4)
        return machine_load(load->selector->program,
                            load->access.is_signed ? X86(MOVSX) : X86(MOVZX), DWORD, address, size);
    return load_plain(load->selector, in_general_register(type) ? X86(MOV) : x86_vector_move(size),
                      kind_for(type), address, size);
}

/* A vector's worth of our own frame instead, unless the flags say `condition`. */
static Address address_if(Selector *selector, Condition condition, Address address)
{
    Operand harmless = machine_constant(selector->program, QWORD, HOME_FRAME, PARKING);
    return (Address){x86_move_if(selector, condition, x86_pointer_to(selector, address), harmless)};
}

static Operand load_scalar_if(const Load *load, Condition condition, Address address)
{
    return load_scalar(load, address_if(load->selector, condition, address));
}

static Operand load_lane_by_lane(const Load *load, const KirValue *offsets)
{
    Selector *selector = load->selector;
    Operand bits = load->mask ? x86_mask_bits(selector, load->type, load->mask) : 0;
    Operand base = offsets ? x86_pointer_to(selector, load->address) : 0;
    Operand scalars[KIR_MAX_LANES];
    for (int lane = 0; lane < load->access.count; lane++) {
        Address address = {base, .shift = __builtin_ctz(load->access.size)};
        if (offsets) {
            address.index =
                x86_extract(selector, offsets->type, operand_of(selector, offsets), lane);
            if (!is_wide(offsets->type))
                address.index = x86_convert(selector, KIR_I64, integer_type(4, 1), address.index);
        } else {
            address = x86_displace(selector, load->address,
                                   lane * load->access.stride * load->access.size);
        }
        if (bits)
            machine_compare(selector->program, X86(TEST), bits,
                            make_operand(LONG_IMMEDIATE, 1 << lane));
        scalars[lane] =
            bits ? load_scalar_if(load, IF_NOT_EQUAL, address) : load_scalar(load, address);
    }
    return x86_build(selector, load->type, scalars, load->access.count);
}

/* Adjacent lanes */

/* The mask, confined to the first `count` lanes. */
static Operand confine(const Load *load, Operand mask, int count)
{
    if (mask && count * load->access.size >= 16 && count == load->type.lanes)
        return mask;
    Operand first = x86_constant_mask(load->selector, load->type, (1U << count) - 1);
    return mask ? x86_mask_logic(load->selector, KIR_AND, load->type, mask, first) : first;
}

/* Up to 15 bytes, in pieces of halving size. */
static Operand load_pieces(Selector *selector, Address address, int bytes)
{
    static const uint16_t inserts[] = {X86(VPINSRB), X86(VPINSRW), X86(VPINSRD), X86(VPINSRQ)};
    Operand vector = x86_uniform(selector, integer_type(4, 4), 0);
    for (int shift = 3, offset = 0; shift >= 0; shift--) {
        if (!(bytes >> shift & 1))
            continue;
        Address piece = x86_displace(selector, address, offset);
        vector = emit_with_control(selector, inserts[shift], XMM, vector, MEMORY, offset >> shift);
        machine_set_address(selector->program, piece, 1 << shift);
        offset += 1 << shift;
    }
    return vector;
}

static Operand load_masked(const Load *load, Address address, Operand mask)
{
    Selector *selector = load->selector;
    OperandKind kind = vector_kind(load->type.lanes * load->access.size);
    int opcode = x86_masked_move(selector, load->access.size);
    if (!has_avx512(selector)) {
        Operand result = emit(selector, opcode, kind, mask, MEMORY);
        machine_set_address(selector->program, address, width_of(kind));
        return result;
    }
    Operand result = machine_load(selector->program, opcode, kind, address, width_of(kind));
    machine_set_mask(selector->program, mask);
    machine_set_flags(selector->program, ZEROES);
    return result;
}

static Operand load_adjacent(const Load *load, Address address, int count, Operand mask)
{
    Selector *selector = load->selector;
    int size = load->access.size, bytes = count * size;
    Operand packed;
    if (mask) {
        /* A processor may take hundreds of cycles to find that no lane touches an unmapped page. */
        mask = confine(load, mask, count);
        address = address_if(selector, x86_test_mask(selector, load->type, mask), address);
        packed = load_masked(load, address, mask);
    } else if (bytes >= 4 && !(bytes & (bytes - 1))) {
        packed = load_plain(selector, x86_vector_move(bytes), vector_kind(bytes), address, bytes);
    } else if (has_avx512(selector) || size >= 4) {
        packed = load_masked(load, address, confine(load, 0, count));
    } else {
        packed = load_pieces(selector, address, bytes);
    }
    if (size >= 4)
        return view_as(packed, kind_for(load->type));
    return x86_widen(selector, load->type.lanes, size, load->access.is_signed, packed);
}

/* Small strides */

/* The mask for a piece in which lane i of the result is at `places[i]`, or is not if that is -1. */
static Operand mask_of_piece(const Load *load, const int64_t *places)
{
    Selector *selector = load->selector;
    KirType type = integer_type(kir_scalar_size(load->type.scalar), load->type.lanes);
    int64_t lanes[KIR_MAX_LANES];
    for (int i = 0; i < type.lanes; i++)
        lanes[i] = type.lanes + i;
    for (int i = 0; i < type.lanes; i++)
        if (places[i] >= 0)
            lanes[places[i]] = i;
    Operand zero = x86_uniform(selector, type, 0);
    if (!has_avx512(selector))
        return x86_shuffle(selector, type, load->mask, zero, lanes);
    OperandKind kind = kind_for(type);
    Operand mask =
        emit(selector, is_wide(type) ? X86(VPMOVM2Q) : X86(VPMOVM2D), kind, load->mask, 0);
    mask = x86_shuffle(selector, type, mask, zero, lanes);
    return emit(selector, is_wide(type) ? X86(VPMOVQ2M) : X86(VPMOVD2M), OPMASK, mask, 0);
}

/* Covers the span with whole vectors, the last of them overlapping, and picks the lanes out. */
static Operand load_and_shuffle(const Load *load)
{
    int lanes = load->type.lanes, count = load->access.count, stride = (int)load->access.stride;
    int span = abs(stride) * (count - 1) + 1, lowest = stride < 0 ? 1 - span : 0;
    int length = (int)min_int(span, lanes);
    /* Where in `result` each lane that has been loaded is. */
    int64_t found[KIR_MAX_LANES];
    memset(found, -1, sizeof found);
    Operand result = 0;
    for (int covered = 0; covered < span; covered += length) {
        int start = lowest + (int)min_int(covered, span - length);
        int64_t places[KIR_MAX_LANES];
        for (int i = 0; i < lanes; i++) {
            int place = i * stride - start;
            places[i] = i < count && found[i] < 0 && place >= 0 && place < length ? place : -1;
        }
        Address address = x86_displace(load->selector, load->address, start * load->access.size);
        Operand piece =
            load_adjacent(load, address, length, load->mask ? mask_of_piece(load, places) : 0);
        for (int i = 0; i < lanes; i++)
            found[i] = places[i] < 0 ? found[i] : places[i] + (result ? lanes : 0);
        if (!result && length < span) {
            result = piece;
            continue;
        }
        result = x86_shuffle(load->selector, load->type, result ? result : piece, piece, found);
        for (int i = 0; i < lanes; i++)
            found[i] = found[i] < 0 ? -1 : i;
    }
    return result;
}

/* Gathers */

static Operand gather(const Load *load, KirType offset_type, Operand offsets)
{
    static const uint16_t opcodes[2][2] = {{X86(VGATHERDPS), X86(VGATHERDPD)},
                                           {X86(VGATHERQPS), X86(VGATHERQPD)}};
    Selector *selector = load->selector;
    Program *program = selector->program;
    Address address = load->address;
    if (address.index)
        address = (Address){x86_pointer_to(selector, address)};
    address.index = offsets;
    address.shift = __builtin_ctz(load->access.size);

    /* It clears its mask and merges into its result, so both must be copies of its own. */
    Operand mask = confine(load, load->mask, load->access.count);
    mask = emit(selector, has_avx512(selector) ? X86(KMOVW) : X86(VMOVUPS), kind_of(mask), mask, 0);
    Operand zero = x86_uniform(selector, load->type, 0);
    zero = emit(selector, X86(VMOVUPS), kind_of(zero), zero, 0);
    Operand result = machine_update(program, opcodes[is_wide(offset_type)][is_wide(load->type)],
                                    zero, MEMORY, has_avx512(selector) ? 0 : mask);
    machine_set_address(program, address, load->access.size);
    if (has_avx512(selector))
        machine_set_mask(program, mask);
    return result;
}

static Operand gather_strided(const Load *load)
{
    KirType type = integer_type(4, load->type.lanes);
    int64_t offsets[KIR_MAX_LANES];
    for (int i = 0; i < type.lanes; i++)
        offsets[i] = i * load->access.stride;
    return gather(load, type, machine_lane_constant(load->selector, type, offsets));
}

Operand x86_select_load(Selector *selector, const KirValue *value)
{
    Load load = {selector, value->type, value->access,
                 x86_address_of(selector, value->operands[0])};
    const KirValue *mask = value->operands[1], *offsets = value->operands[2];
    if (load.type.lanes == 1)
        return mask ? load_scalar_if(&load, x86_as_flags(selector, mask), load.address)
                    : load_scalar(&load, load.address);
    if (load.access.count < 1)
        return x86_uniform(selector, load.type, 0);
    if (mask)
        load.mask = x86_as_mask(selector, mask, kir_scalar_size(load.type.scalar));

    bool is_narrow = load.access.size < 4;
    int64_t distance = llabs(load.access.stride);
    if (offsets)
        return is_narrow ? load_lane_by_lane(&load, offsets)
                         : gather(&load, offsets->type, operand_of(selector, offsets));
    if (mask && is_narrow && !has_avx512(selector))
        return load_lane_by_lane(&load, NULL);
    if (load.access.stride == 1)
        return load_adjacent(&load, load.address, load.access.count, load.mask);
    if (distance <= SMALL_STRIDE && distance < load.access.count + (mask != NULL))
        return load_and_shuffle(&load);
    /* On many processors a gather is slower than inserts, unless they would each need a test. */
    if (mask && !is_narrow && distance < INT32_MAX / KIR_MAX_LANES)
        return gather_strided(&load);
    return load_lane_by_lane(&load, NULL);
}
