/* Loads and stores. NEON has neither masks nor gathers, so lanes that are adjacent and wanted move
 * together, and all others one at a time. A lane whose mask is clear reads our own frame instead.
 * Only a load of every other element reads more than its lanes, and that is the gaps between. */
#include "cpu/arm64/select/select.h"

typedef struct {
    Selector *selector;
    KirType type;
    KirAccess access;
    Operand pointer; /* the first lane is at `offset` from it */
    int64_t offset;
} Transfer;

static Transfer start_transfer(Selector *selector, const KirValue *value, KirType type)
{
    const KirValue *pointer = value->operands[0];
    int64_t offset = 0;
    if (kir_match_constant(pointer, KIR_ADD, &offset))
        pointer = pointer->operands[0];
    return (Transfer){selector, type, value->access, operand_of(selector, pointer), offset};
}

/* Addresses */

static int64_t offset_of(const Transfer *transfer, int64_t element)
{
    return (int64_t)((uint64_t)transfer->offset + (uint64_t)element * transfer->access.size);
}

static Operand pointer_to(const Transfer *transfer, int64_t element)
{
    int64_t offset = offset_of(transfer, element);
    return offset ? arm64_add_constant(transfer->selector, address_type, transfer->pointer, offset)
                  : transfer->pointer;
}

/* For an access of `bytes`. An address has an index or an offset, but not both. */
static Address address_of(const Transfer *transfer, int64_t element, int bytes)
{
    int64_t offset = offset_of(transfer, element);
    if (offset != (int32_t)offset)
        return (Address){pointer_to(transfer, element)};
    Instruction sum = fresh_definition(transfer->selector, transfer->pointer);
    if (!offset && sum.opcode == A64_WIDE(ADD))
        return (Address){sum.at[1], sum.at[2]};
    /* A scaled index slows an access of two bytes or of sixteen. */
    if (!offset && sum.opcode == A64_WIDE(ADD_SHIFTED) && (bytes == 4 || bytes == 8) &&
        1 << number_of(sum.at[3]) == bytes)
        return (Address){sum.at[1], sum.at[2], number_of(sum.at[3])};
    return (Address){transfer->pointer, .displacement = (int32_t)offset};
}

/* How many of the first lanes one instruction can move. */
static int adjacent_lanes(KirAccess access)
{
    return access.stride != 1 || access.count < 2 ? 0 : access.count < 4 ? 2 : 4;
}

/* Loads */

static Operand load_element(const Transfer *load, Address address)
{
    static const uint16_t narrow[2][2] = {{A64(LDRB), A64(LDRSB)}, {A64(LDRH), A64(LDRSH)}};
    Program *program = load->selector->program;
    int size = load->access.size;
    if (size < 4)
        return machine_load(program, narrow[size - 1][load->access.is_signed], GENERAL_64, address,
                            size);
    if (in_general_register(load->type))
        return machine_load(program, for_type(A64(LDR), load->type), GENERAL_64, address, size);
    return machine_load(program, of_size(A64(LDR_B), size), VECTOR_128, address, size);
}

static Operand load_adjacent(const Transfer *load, int64_t first, int count)
{
    int size = load->access.size, bytes = count * size;
    Operand packed = machine_load(load->selector->program, of_size(A64(LDR_B), bytes), VECTOR_128,
                                  address_of(load, first, bytes), bytes);
    return size < 4 ? arm64_widen(load->selector, size, load->access.is_signed, packed) : packed;
}

/* Four lanes of stride -1 or 2. The second half of the latter ends at the last lane. */
static Operand load_and_shuffle(const Transfer *load)
{
    static const int64_t reversed[] = {3, 2, 1, 0}, turned[] = {1, 2, 3, 0}, even[] = {0, 2, 4, 6};
    Selector *selector = load->selector;
    Operand first = load_adjacent(load, load->access.stride < 0 ? -3 : 0, 4);
    if (load->access.stride < 0)
        return arm64_shuffle(selector, load->type, first, first, reversed);
    Operand second = load_adjacent(load, 3, 4);
    second = arm64_shuffle(selector, load->type, second, second, turned);
    return arm64_shuffle(selector, load->type, first, second, even);
}

static Operand load_lane(const Transfer *load, int lane, const KirValue *mask,
                         const KirValue *offsets)
{
    Selector *selector = load->selector;
    int64_t element = lane * load->access.stride;
    if (!mask && !offsets)
        return load_element(load, address_of(load, element, load->access.size));

    Address address = {pointer_to(load, offsets ? 0 : element)};
    if (offsets) {
        address.index =
            emit_general(selector, is_wide(offsets->type) ? A64_WIDE(V_UMOV) : A64(V_SMOV),
                         operand_of(selector, offsets), number(lane), 0);
        address.shift = __builtin_ctz(load->access.size);
    }
    if (!mask)
        return load_element(load, address);
    Operand wanted = !offsets ? address.base
                              : emit_general(selector, A64_WIDE(ADD_SHIFTED), address.base,
                                             address.index, number(address.shift));
    Operand harmless = machine_constant(selector->program, GENERAL_64, HOME_FRAME, PARKING);
    Condition condition = arm64_test_lane(selector, mask, lane);
    return load_element(
        load, (Address){arm64_choose(selector, address_type, condition, wanted, harmless)});
}

Operand arm64_select_load(Selector *selector, const KirValue *value)
{
    Transfer load = start_transfer(selector, value, value->type);
    KirAccess access = value->access;
    const KirValue *mask = value->operands[1], *offsets = value->operands[2];
    if (load.type.lanes == 1)
        return load_lane(&load, 0, mask, NULL);
    if (offsets && load.offset)
        load.pointer = pointer_to(&load, 0), load.offset = 0;
    if (!mask && !offsets && access.count == 4 && (access.stride == -1 || access.stride == 2))
        return load_and_shuffle(&load);

    bool is_known = mask && kir_is_known(mask);
    int lane = mask || offsets ? 0 : adjacent_lanes(access);
    Operand result = lane ? load_adjacent(&load, 0, lane) : 0;
    for (; lane < access.count; lane++)
        if (!is_known || kir_known_lane(mask, lane))
            result = arm64_insert(selector, load.type, result, lane,
                                  load_lane(&load, lane, is_known ? NULL : mask, offsets));
    return result ? result : uniform(selector, load.type, 0);
}

/* Stores */

static void store_bytes(const Transfer *store, int64_t element, int bytes, Operand source)
{
    static const uint16_t general[] = {A64(STRB), A64(STRH), A64(STR), A64_WIDE(STR)};
    int opcode = is_general(source) ? general[__builtin_ctz(bytes)] : of_size(A64(STR_B), bytes);
    machine_store(store->selector->program, opcode, address_of(store, element, bytes), bytes,
                  source, 0);
}

void arm64_select_store(Selector *selector, const KirValue *value)
{
    Transfer store = start_transfer(selector, value, value->operands[1]->type);
    Operand source = operand_of(selector, value->operands[1]);
    int size = store.access.size, lane = adjacent_lanes(store.access);
    if (lane)
        store_bytes(&store, 0, lane * size,
                    size < 4 ? arm64_narrow(selector, size, source) : source);
    for (; lane < (store.type.lanes == 1 ? 1 : store.access.count); lane++)
        store_bytes(&store, lane * store.access.stride, size,
                    arm64_lane_first(selector, store.type, source, lane));
}

void arm64_select_prefetch(Selector *selector, const KirValue *value)
{
    Transfer prefetch = start_transfer(selector, value, address_type);
    machine_store(selector->program, value->bits > 1 ? A64(PRFM_2) : A64(PRFM_1),
                  address_of(&prefetch, 0, 1), 1, 0, 0);
}
