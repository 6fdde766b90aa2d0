#include "support/ir_interpreter.h"

#include <math.h>

#include "kir/fold.h"

/* An address is a buffer's number above an offset. */
enum { OFFSET_BITS = 48 };

typedef struct {
    int64_t bits, unspecified;
} Lane;

typedef Lane Lanes[KIR_MAX_LANES];

typedef struct {
    Arena *arena;
    Lanes *values;
    VECTOR(IrBuffer) buffers;
    int64_t begin, end;
    const char *failure;
} Interpreter;

static const Lane anything = {0, -1};

static Lane *lanes_of(const Interpreter *interpreter, const KirValue *value)
{
    return interpreter->values[value->id];
}

static int64_t decide(Interpreter *interpreter, Lane lane)
{
    if (lane.unspecified)
        interpreter->failure = "an unspecified value decides a branch or an address";
    return lane.bits;
}

/* Arithmetic */

static bool has_no_meaning(const KirValue *value, const int64_t operands[3])
{
    KirScalar to = value->type.scalar, from = value->operands[0]->type.scalar;
    int width = 8 * kir_scalar_size(to);
    switch (value->op) {
    case KIR_DIV:
        return !kir_scalar_is_float(to) &&
               (operands[1] == 0 || (operands[1] == -1 && operands[0] == kir_sign_bit(to)));
    case KIR_UDIV: return operands[1] == 0;
    case KIR_SHL:
    case KIR_SHR:
    case KIR_SAR: return operands[1] < 0 || operands[1] >= width;
    case KIR_CONVERT:
        return kir_scalar_is_float(from) && !kir_scalar_is_float(to) &&
               !(fabs(kir_bits_to_float(from, operands[0])) < ldexp(1, width - 1));
    default: return false;
    }
}

/* A NaN that arithmetic gives is quiet, with any sign and payload. */
static Lane computed(KirScalar scalar, int64_t bits)
{
    bool is_nan = kir_scalar_is_float(scalar) && isnan(kir_bits_to_float(scalar, bits));
    int64_t quiet = kir_float_to_bits(scalar, NAN);
    return is_nan ? (Lane){quiet, ~quiet} : (Lane){bits};
}

/* Only the remainder is exact: the others differ from one library to another. */
static double call_library(int64_t function, double a, double b)
{
    return function == KIR_CALL_FMOD ? fmod(a, b) : NAN;
}

static Lane compute(const Interpreter *interpreter, const KirValue *value, int lane)
{
    Lane sources[3] = {0};
    int64_t operands[3], unspecified = 0;
    for (int i = 0; i < 3; i++) {
        if (value->operands[i])
            sources[i] = lanes_of(interpreter, value->operands[i])[lane];
        operands[i] = sources[i].bits;
        unspecified |= sources[i].unspecified;
    }
    KirScalar scalar = value->type.scalar;
    if (value->op == KIR_SELECT && !sources[0].unspecified)
        return sources[operands[0] ? 1 : 2];
    if (unspecified || has_no_meaning(value, operands))
        return anything;
    if (value->op == KIR_CALL) {
        double result = call_library(value->bits, kir_bits_to_float(scalar, operands[0]),
                                     kir_bits_to_float(scalar, operands[1]));
        return isnan(result) ? anything : (Lane){kir_float_to_bits(scalar, result)};
    }
    int64_t bits = kir_fold_lane(value, operands);
    if ((value->op == KIR_MIN || value->op == KIR_MAX) && computed(scalar, bits).unspecified)
        return (Lane){operands[1]};
    bool moves_bits =
        value->op == KIR_BITCAST || (value->op >= KIR_AND && value->op <= KIR_AND_NOT);
    return moves_bits ? (Lane){bits} : computed(scalar, bits);
}

/* Memory */

static IrBuffer locate(Interpreter *interpreter, int64_t address, int size)
{
    int64_t index = address >> OFFSET_BITS, offset = address - (index << OFFSET_BITS);
    if (index < 0 || index >= interpreter->buffers.count ||
        offset + size > interpreter->buffers.at[index].size) {
        interpreter->failure = "an access is out of bounds";
        return (IrBuffer){0};
    }
    IrBuffer buffer = interpreter->buffers.at[index];
    return (IrBuffer){buffer.bytes + offset, buffer.unspecified + offset, size};
}

static int64_t address_of(Interpreter *interpreter, const KirValue *access, int lane)
{
    int64_t element = access->op == KIR_GATHER
                          ? decide(interpreter, lanes_of(interpreter, access->operands[2])[lane])
                          : lane * access->access.stride;
    return decide(interpreter, lanes_of(interpreter, access->operands[0])[0]) +
           element * access->access.size;
}

static Lane load(Interpreter *interpreter, const KirValue *value, int lane)
{
    KirAccess access = value->access;
    const KirValue *mask = value->operands[1];
    if (lane >= access.count || (mask && !decide(interpreter, lanes_of(interpreter, mask)[lane])))
        return anything;
    IrBuffer place = locate(interpreter, address_of(interpreter, value, lane), access.size);
    if (!place.size)
        return anything;
    Lane result = {0};
    memcpy(&result.bits, place.bytes, access.size);
    memcpy(&result.unspecified, place.unspecified, access.size);
    if (access.is_signed)
        result.bits = access.size == 1 ? (int8_t)result.bits : (int16_t)result.bits;
    result.bits = kir_normal_bits(value->type.scalar, result.bits);
    return result.unspecified ? anything : result;
}

static void store(Interpreter *interpreter, const KirValue *value)
{
    for (int lane = 0; lane < value->access.count; lane++) {
        IrBuffer place =
            locate(interpreter, address_of(interpreter, value, lane), value->access.size);
        if (!place.size)
            return;
        const Lane *source = &lanes_of(interpreter, value->operands[1])[lane];
        memcpy(place.bytes, &source->bits, place.size);
        memcpy(place.unspecified, &source->unspecified, place.size);
    }
}

/* Values */

static Lane any_lane(const Lane *lanes, int count)
{
    Lane result = {0};
    for (int i = 0; i < count; i++) {
        if (lanes[i].bits && !lanes[i].unspecified)
            return lanes[i];
        result.unspecified |= lanes[i].unspecified;
    }
    return result;
}

static Lane evaluate(Interpreter *interpreter, const KirValue *value, int lane)
{
    KirValue *const *operands = value->operands;
    int count = value->type.lanes;
    switch (value->op) {
    case KIR_CONSTANT: return (Lane){value->bits};
    case KIR_LANE_CONSTANT: return (Lane){value->lanes[lane]};
    case KIR_BUFFER: return (Lane){value->bits << OFFSET_BITS};
    case KIR_RANGE_BEGIN: return (Lane){interpreter->begin};
    case KIR_RANGE_END: return (Lane){interpreter->end};
    case KIR_ANY: return any_lane(lanes_of(interpreter, operands[0]), operands[0]->type.lanes);
    case KIR_SPLAT: return lanes_of(interpreter, operands[0])[0];
    case KIR_EXTRACT: return lanes_of(interpreter, operands[0])[value->bits];
    case KIR_SHUFFLE: {
        int64_t source = value->lanes[lane];
        return source < 0 ? anything
                          : lanes_of(interpreter, operands[source / count])[source % count];
    }
    case KIR_LOOKUP: {
        Lane index = lanes_of(interpreter, operands[1])[lane];
        return index.unspecified & (count - 1)
                   ? anything
                   : lanes_of(interpreter, operands[0])[index.bits & (count - 1)];
    }
    case KIR_LOAD:
    case KIR_GATHER: return load(interpreter, value, lane);
    case KIR_VARIABLE:
    case KIR_READ: return lanes_of(interpreter, operands[0])[lane];
    default: return compute(interpreter, value, lane);
    }
}

static bool run_block(Interpreter *interpreter, const KirBlock *block);

static int64_t deciding_operand(Interpreter *interpreter, const KirValue *value, int index)
{
    return decide(interpreter, lanes_of(interpreter, value->operands[index])[0]);
}

static void run_for(Interpreter *interpreter, const KirValue *loop)
{
    int64_t end = deciding_operand(interpreter, loop, 1), step = loop->bits;
    for (int64_t i = deciding_operand(interpreter, loop, 0); step > 0 ? i < end : i > end;
         i += step) {
        lanes_of(interpreter, loop)[0] = (Lane){i};
        if (!run_block(interpreter, loop->bodies[0]))
            return;
    }
}

/* Returns whether it reached the end. */
static bool run_block(Interpreter *interpreter, const KirBlock *block)
{
    for (int i = 0; i < block->values.count && !interpreter->failure; i++) {
        const KirValue *value = block->values.at[i];
        switch (value->op) {
        case KIR_STORE: store(interpreter, value); break;
        case KIR_PREFETCH: break;
        case KIR_WRITE:
            memcpy(lanes_of(interpreter, value->operands[0]),
                   lanes_of(interpreter, value->operands[1]), sizeof(Lanes));
            break;
        case KIR_FOR: run_for(interpreter, value); break;
        case KIR_LOOP:
            while (run_block(interpreter, value->bodies[0]))
                continue;
            break;
        case KIR_BREAK_IF:
            if (deciding_operand(interpreter, value, 0))
                return false;
            break;
        case KIR_IF:
            run_block(interpreter, value->bodies[!deciding_operand(interpreter, value, 0)]);
            break;
        default:
            for (int lane = 0; lane < value->type.lanes; lane++)
                lanes_of(interpreter, value)[lane] = evaluate(interpreter, value, lane);
        }
    }
    return !interpreter->failure;
}

Status ir_interpret(Arena *arena, const KirFunction *function, const IrBuffer *buffers,
                    int buffer_count, int64_t begin, int64_t end)
{
    Interpreter interpreter = {arena, ARENA_ARRAY(arena, Lanes, function->value_count),
                               .begin = begin, .end = end};
    for (int i = 0; i < buffer_count; i++)
        VECTOR_PUSH(arena, &interpreter.buffers, buffers[i]);
    run_block(&interpreter, function->body);
    return interpreter.failure ? status_error(CODE_INVALID_ARGUMENT, "%s", interpreter.failure)
                               : STATUS_OK;
}
