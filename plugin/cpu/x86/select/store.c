/* Stores. None writes, or even reads, a byte outside its lanes. */
#include <stdlib.h>

#include "base/integer.h"
#include "cpu/x86/select/select.h"

typedef struct {
    Selector *selector;
    KirType type;
    int size;
    Address address;
} Store;

static const uint16_t extracts[] = {X86(VPEXTRB), X86(VPEXTRW), X86(VPEXTRD), X86(VPEXTRQ)};

static Address place_of(const Store *store, int64_t element)
{
    return x86_displace(store->selector, store->address, element * store->size);
}

/* Writes `1 << shift` bytes from `offset` in a 128-bit register. */
static void store_piece(Selector *selector, Address address, Operand block, int offset, int shift)
{
    if (offset == 0 && shift >= 2)
        machine_store(selector->program, x86_vector_move(1 << shift), address, 1 << shift, block,
                      0);
    else
        machine_store(selector->program, extracts[shift], address, 1 << shift, block,
                      control_byte(offset >> shift));
}

/* AVX2's masked stores take no narrow elements, and are very slow on some processors. */
static void store_pieces(Selector *selector, Address address, Operand packed, int bytes)
{
    if (bytes > 16) {
        machine_store(selector->program, X86(VMOVUPS), address, 16, view_as(packed, XMM), 0);
        packed = x86_upper_half(selector, packed);
        address = x86_displace(selector, address, 16);
    }
    for (int shift = 3, offset = 0; shift >= 0; shift--) {
        if (!(bytes >> shift & 1))
            continue;
        store_piece(selector, x86_displace(selector, address, offset), view_as(packed, XMM), offset,
                    shift);
        offset += 1 << shift;
    }
}

/* Writes each lane that is in `lanes` to its own place from `first` on. With AVX2, they must be the
 * first few. */
static void store_adjacent(const Store *store, int first, Operand vector, unsigned lanes)
{
    Selector *selector = store->selector;
    Address address = place_of(store, first);
    if (store->size < 4)
        vector = x86_narrow(selector, store->type.lanes, store->size, vector);
    int bytes = lanes & (lanes + 1) ? 0 : __builtin_popcount(lanes) * store->size;
    if (bytes >= 4 && !(bytes & (bytes - 1))) {
        machine_store(selector->program, x86_vector_move(bytes), address, bytes,
                      view_as(vector, vector_kind(bytes)), 0);
    } else if (has_avx512(selector)) {
        machine_store(selector->program, x86_masked_move(selector, store->size), address,
                      width_of(kind_of(vector)), vector, 0);
        machine_set_mask(selector->program, x86_constant_mask(selector, store->type, lanes));
    } else {
        store_pieces(selector, address, vector, bytes);
    }
}

/* Writes `span` elements from `lowest` on, each the lane of `a` then `b` that `sources` names, or
 * nothing if that is -1. */
static void shuffle_and_store(const Store *store, Operand a, Operand b, const int64_t *sources,
                              int lowest, int span)
{
    int count = store->type.lanes;
    for (int start = 0; start < span; start += count) {
        unsigned lanes = 0;
        for (int i = 0; i < count; i++)
            lanes |= (unsigned)(sources[start + i] >= 0) << i;
        if (lanes)
            store_adjacent(store, lowest + start,
                           x86_shuffle(store->selector, store->type, a, b, sources + start), lanes);
    }
}

static void store_small_stride(const Store *store, Operand vector, int count, int stride)
{
    int span = abs(stride) * (count - 1) + 1, lowest = stride < 0 ? 1 - span : 0;
    int64_t sources[SMALL_STRIDE * KIR_MAX_LANES];
    memset(sources, -1, sizeof sources);
    for (int i = 0; i < count; i++)
        sources[i * stride - lowest] = i;
    shuffle_and_store(store, vector, vector, sources, lowest, span);
}

static void store_lane_by_lane(const Store *store, Operand vector, int count, int64_t stride)
{
    int width = kir_scalar_size(store->type.scalar);
    KirType floats = {width == 8 ? KIR_F64 : KIR_F32, store->type.lanes};
    Operand block = 0;
    for (int lane = 0; lane < count; lane++) {
        int offset = lane * width % 16;
        /* Extracting a float from the start of a block extracts the whole block. */
        if (offset == 0)
            block = x86_extract(store->selector, floats, vector, lane);
        store_piece(store->selector, place_of(store, lane * stride), block, offset,
                    __builtin_ctz(store->size));
    }
}

static void store_scalar(const Store *store, const KirValue *value)
{
    Selector *selector = store->selector;
    if (!in_general_register(store->type)) {
        store_piece(selector, store->address, operand_of(selector, value), 0,
                    __builtin_ctz(store->size));
        return;
    }
    Operand source = value->op == KIR_CONSTANT && value->bits == (int8_t)value->bits
                         ? immediate(value->bits)
                         : view_as(operand_of(selector, value), BYTE + __builtin_ctz(store->size));
    machine_store(selector->program, X86(MOV), store->address, store->size, source, 0);
}

static Store describe(Selector *selector, const KirValue *store)
{
    return (Store){selector, store->type, store->access.size,
                   x86_address_of(selector, store->operands[0])};
}

void x86_select_store(Selector *selector, const KirValue *value)
{
    Store store = describe(selector, value);
    int count = value->access.count;
    int64_t stride = value->access.stride, distance = llabs(stride);
    if (store.type.lanes == 1) {
        store_scalar(&store, value->operands[1]);
        return;
    }
    Operand vector = operand_of(selector, value->operands[1]);
    if (stride == 1)
        store_adjacent(&store, 0, vector, (1U << count) - 1);
    else if (stride == -1 ||
             (has_avx512(selector) && distance <= SMALL_STRIDE && 2 * distance < count))
        store_small_stride(&store, vector, count, (int)stride);
    else
        store_lane_by_lane(&store, vector, count, stride);
}

/* Returns the pointer to which the result adds `*out_offset`. */
static const KirValue *split_pointer(const KirValue *pointer, int64_t *out_offset)
{
    bool adds = pointer->op == KIR_ADD && pointer->operands[1]->op == KIR_CONSTANT;
    *out_offset = adds ? pointer->operands[1]->bits : 0;
    return adds ? pointer->operands[0] : pointer;
}

bool x86_select_store_pair(Selector *selector, const KirValue *first, const KirValue *second)
{
    int64_t offsets[2];
    KirAccess access = first->access;
    if (split_pointer(first->operands[0], &offsets[0]) !=
            split_pointer(second->operands[0], &offsets[1]) ||
        offsets[1] != offsets[0] + access.size || second->access.size != access.size ||
        second->access.stride != access.stride || second->access.count != access.count ||
        second->type.scalar != first->type.scalar || second->type.lanes != first->type.lanes)
        return false;

    Store store = describe(selector, first);
    int64_t sources[2 * KIR_MAX_LANES];
    memset(sources, -1, sizeof sources);
    for (int i = 0; i < 2 * access.count; i++)
        sources[i] = i % 2 * store.type.lanes + i / 2;
    Operand even = operand_of(selector, first->operands[1]);
    Operand odd = operand_of(selector, second->operands[1]);
    shuffle_and_store(&store, even, odd, sources, 0, 2 * access.count);
    return true;
}
