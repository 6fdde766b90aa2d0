/* A result is packed in the front of its own memory, and so is an operand that it aliases. Other
 * operands may not be written, and are packed into a block that lasts for the call. */
#include "runtime/calls/ffi/narrow.h"

#include <string.h>

#include "base/integer.h"
#include "base/memory.h"

/* Elements move in groups of eight, which fill a word unpacked, and `bits` bytes packed. */
enum { GROUP = 8 };

static bool is_narrow(Shape shape)
{
    int bits = type_bits(shape.type);
    return shape.type != TYPE_PRED && (bits == 1 || bits == 2 || bits == 4) &&
           shape_element_count(shape) > 0;
}

static int64_t packed_size(int64_t count, int bits)
{
    return divide_up(count * bits, 8);
}

/* The low `bits` of each byte of a word, of each pair, and so on up to the whole word. */
static uint64_t field_mask(int bits, int level)
{
    static const uint64_t ones[] = {0x0101010101010101, 0x0001000100010001, 0x0000000100000001, 1};
    return ones[level] * (((uint64_t)1 << (bits << level)) - 1);
}

static inline void pack_group(char *packed, const char *elements, int64_t count, int bits)
{
    uint64_t word = 0;
    memcpy(&word, elements, (size_t)count);
    word &= field_mask(bits, 0);
    word = (word | word >> (8 - bits)) & field_mask(bits, 1);
    word = (word | word >> 2 * (8 - bits)) & field_mask(bits, 2);
    word |= word >> 4 * (8 - bits);
    for (int64_t i = 0; i < packed_size(count, bits); i++)
        packed[i] = (char)(word >> 8 * i);
}

static inline void unpack_group(char *elements, const char *packed, int64_t count, int bits)
{
    uint64_t word = 0;
    for (int64_t i = 0; i < packed_size(count, bits); i++)
        word |= (uint64_t)(uint8_t)packed[i] << 8 * i;
    word = (word | word << 4 * (8 - bits)) & field_mask(bits, 2);
    word = (word | word << 2 * (8 - bits)) & field_mask(bits, 1);
    word = (word | word << (8 - bits)) & field_mask(bits, 0);
    memcpy(elements, &word, (size_t)count);
}

/* Works forward, so `packed` may be the array's own memory. */
static void pack(char *packed, Literal array)
{
    int bits = type_bits(array.shape.type);
    int64_t count = shape_element_count(array.shape), whole = count / GROUP;
    const char *elements = array.data;
    for (int64_t i = 0; i < whole; i++)
        pack_group(packed + i * bits, elements + i * GROUP, GROUP, bits);
    pack_group(packed + whole * bits, elements + whole * GROUP, count % GROUP, bits);
}

static void unpack_in_place(Literal array)
{
    int bits = type_bits(array.shape.type);
    int64_t count = shape_element_count(array.shape), whole = count / GROUP;
    char *data = array.data;
    unpack_group(data + whole * GROUP, data + whole * bits, count % GROUP, bits);
    for (int64_t i = whole - 1; i >= 0; i--)
        unpack_group(data + i * GROUP, data + i * bits, GROUP, bits);
}

static bool is_among(Literal array, int count, const Literal *arrays)
{
    for (int i = 0; i < count; i++)
        if (arrays[i].data == array.data && is_narrow(arrays[i].shape))
            return true;
    return false;
}

/* The room that an operand needs in the block. */
static int64_t room_for(const CustomCall *call, Literal operand)
{
    if (!is_narrow(operand.shape) || is_among(operand, call->result_count, call->results))
        return 0;
    int64_t size = packed_size(shape_element_count(operand.shape), type_bits(operand.shape.type));
    return round_up(size, MEMORY_ALIGNMENT);
}

/* If any operand moves, gives the caller a block to free, which begins with the list of all. */
static Status pack_operands(const CustomCall *call, Literal **out_operands)
{
    int64_t list_size = round_up(call->operand_count * (int64_t)sizeof(Literal), MEMORY_ALIGNMENT);
    int64_t size = list_size;
    for (int i = 0; i < call->operand_count; i++)
        size += room_for(call, call->operands[i]);
    if (size == list_size)
        return STATUS_OK;
    Literal *operands = *out_operands = memory_allocate_aligned((size_t)size);
    if (!operands)
        return status_out_of_memory();
    char *next = (char *)operands + list_size;
    for (int i = 0; i < call->operand_count; i++) {
        operands[i] = call->operands[i];
        int64_t room = room_for(call, operands[i]);
        if (room > 0) {
            pack(next, operands[i]);
            operands[i].data = next;
            next += room;
        }
    }
    return STATUS_OK;
}

Status narrow_run_packed(Status (*run)(const void *context, const CustomCall *call),
                         const void *context, const CustomCall *call)
{
    Literal *operands = NULL;
    TRY(pack_operands(call, &operands));
    const Literal *results = call->results;
    for (int i = 0; i < call->result_count; i++)
        if (is_narrow(results[i].shape) &&
            is_among(results[i], call->operand_count, call->operands))
            pack(results[i].data, results[i]);

    CustomCall packed = *call;
    packed.operands = operands ? operands : call->operands;
    Status status = run(context, &packed);
    for (int i = 0; i < call->result_count && !status_failed(status); i++)
        if (is_narrow(results[i].shape))
            unpack_in_place(results[i]);
    memory_free(operands);
    return status;
}
