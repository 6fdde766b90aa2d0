/* Loads, gathers and stores whose outermost lanes touch a guard page. */
#include <stdlib.h>

#include "cpu/machine/trial.h"

static const int64_t strides[] = {1, -1, 2, -2, 3, 4, -4, 5, 17, -31};

typedef void AccessTest(Trial *trial, KirType type, KirAccess access);

/* The offset that puts the first `count` lanes of `access` against one end of a buffer. */
static int64_t against_guard(KirAccess access, int count, bool at_end)
{
    int64_t reach = llabs(access.stride) * (count - 1) * access.size;
    int64_t lowest = at_end ? TRIAL_BYTES - access.size - reach : 0;
    return access.stride > 0 ? lowest : lowest + reach;
}

static void for_each_access(Trial *trial, KirType type, int stride_count, AccessTest *test)
{
    int width = kir_scalar_size(type.scalar);
    for (int size = type.scalar == KIR_I32 ? 1 : width; size <= width; size *= 2) {
        for (int count = 1; count <= type.lanes; count++) {
            for (int i = 0; i < stride_count; i++) {
                trial_begin(trial, "%d of %d lanes of scalar %d, size %d, stride %d", count,
                            type.lanes, type.scalar, size, (int)strides[i]);
                test(trial, type, (KirAccess){size, (count + i) % 2, count, strides[i]});
                trial_check(trial);
            }
        }
    }
}

/* Random lanes below `limit`. It is computed at run time, from lanes of either width. */
static KirValue *mask_below(Trial *trial, int lanes, int limit)
{
    KirType type = {random_between(&trial->random, 0, 1) ? KIR_I64 : KIR_I32, lanes};
    if (!trial_fits(trial, type))
        type.scalar = KIR_I32;
    int64_t numbers[KIR_MAX_LANES];
    for (int i = 0; i < lanes; i++)
        numbers[i] = i < limit && random_between(&trial->random, 0, 4) ? 0 : TRIAL_END;
    KirBuilder *builder = trial->builder;
    return kir_compare(builder, KIR_LT, kir_lane_constant(builder, type, numbers),
                       kir_cast(builder, KIR_CONVERT, kir_range_begin(builder), type.scalar));
}

static void load_at_guards(Trial *trial, KirType type, KirAccess access)
{
    for (int at_end = 0; at_end < 2; at_end++) {
        KirValue *address =
            trial_address(trial, INPUT, against_guard(access, access.count, at_end));
        trial_output(trial, kir_load(trial->builder, type, access, address, NULL));

        int limit = (int)random_between(&trial->random, 0, access.count);
        address = trial_address(trial, INPUT, against_guard(access, limit, at_end));
        KirValue *mask = mask_below(trial, type.lanes, limit == access.count ? type.lanes : limit);
        trial_output(trial, kir_load(trial->builder, type, access, address, mask));
    }
}

static void check_loads(Trial *trial, KirType type)
{
    for_each_access(trial, type, COUNT_OF(strides), load_at_guards);
}

Test(machine_memory, loads_touch_only_their_lanes)
{
    for_each_type(check_loads);
}

static void store_at_guards(Trial *trial, KirType type, KirAccess access)
{
    KirBuilder *builder = trial->builder;
    for (int at_end = 0; at_end < 2; at_end++)
        kir_store(builder, access,
                  trial_address(trial, OUTPUT, against_guard(access, access.count, at_end)),
                  trial_input(trial, type));
    KirValue *constant =
        kir_splat(builder, kir_constant_bits(builder, type.scalar, -3), type.lanes);
    if (llabs(access.stride) <= 5)
        kir_store(builder, access, trial_address(trial, OUTPUT, TRIAL_BYTES / 2), constant);
}

static void check_stores(Trial *trial, KirType type)
{
    for_each_access(trial, type, COUNT_OF(strides), store_at_guards);
}

Test(machine_memory, stores_touch_only_their_lanes)
{
    for_each_type(check_stores);
}

static void store_interleaved(Trial *trial, KirType type, KirAccess access)
{
    KirValue *parts[] = {trial_input(trial, type), trial_input(trial, type)};
    access.stride = 2;
    for (int i = 0; i < 2; i++)
        kir_store(trial->builder, access,
                  trial_address(trial, OUTPUT, TRIAL_BYTES - (2 * access.count - i) * access.size),
                  parts[i]);
}

static void check_interleaving(Trial *trial, KirType type)
{
    for_each_access(trial, type, 1, store_interleaved);
}

Test(machine_memory, two_stores_interleave)
{
    for_each_type(check_interleaving);
}

/* Lanes that must not be read point far outside. */
static void gather_from_guards(Trial *trial, KirType type, KirAccess access)
{
    KirBuilder *builder = trial->builder;
    for (int round = 0; round < 4; round++) {
        KirType index = {round % 2 ? KIR_I64 : KIR_I32, type.lanes};
        if (!trial_fits(trial, index))
            continue;
        bool masked = round >= 2;
        int limit = masked ? (int)random_between(&trial->random, 0, access.count) : access.count;
        int64_t offsets[KIR_MAX_LANES], half = TRIAL_BYTES / 2 / access.size;
        for (int i = 0; i < type.lanes; i++)
            offsets[i] = i >= limit ? half
                         : i == 0   ? half - 1
                                    : random_between(&trial->random, -half, half - 1);
        KirValue *mask = masked ? mask_below(trial, type.lanes, limit) : NULL;
        trial_output(trial,
                     kir_gather(builder, type, access, trial_address(trial, INPUT, TRIAL_BYTES / 2),
                                mask, kir_lane_constant(builder, index, offsets)));
    }
}

static void check_gathers(Trial *trial, KirType type)
{
    for_each_access(trial, type, 2, gather_from_guards);
}

Test(machine_memory, gathers_touch_only_their_lanes)
{
    for_each_type(check_gathers);
}

static void check_load_before_store(Trial *trial, KirType type)
{
    KirBuilder *builder = trial_begin(trial, "load, then overwrite");
    KirValue *address = trial_address(trial, OUTPUT, 128);
    KirAccess access = whole_access(type);
    access.invariant = true;
    KirValue *old = kir_load(builder, type, access, address, NULL);
    kir_store(builder, access, address, trial_input(trial, type));
    trial_output(trial, kir_binary(builder, KIR_XOR, trial_input(trial, type), old));
    cr_assert(trial_check(trial) > 0);
}

Test(machine_memory, a_load_stays_before_a_store)
{
    for_each_type(check_load_before_store);
}

static void check_far_addresses(Trial *trial)
{
    KirBuilder *builder = trial_begin(trial, "far addresses");
    KirType type = {KIR_I32, 4};
    int64_t far = (int64_t)1 << 33;
    KirValue *behind = kir_binary_integer(builder, KIR_MUL, kir_range_begin(builder), -far);
    KirValue *address =
        kir_binary(builder, KIR_ADD, trial_address(trial, INPUT, TRIAL_BEGIN * far), behind);
    trial_output(trial, kir_load(builder, type, whole_access(type), address, NULL));
    KirAccess strided = {4, .count = 4, .stride = far};
    trial_output(trial, kir_load(builder, type, strided, address, mask_below(trial, 4, 1)));
    cr_assert(trial_check(trial) >= 16);
}

Test(machine_memory, offsets_may_exceed_32_bits)
{
    for_each_target(check_far_addresses);
}

/* Each link of the chain is needed again, in reverse order, so nearly all of them are spilled. */
static void check_large_frame(Trial *trial)
{
    enum { LINKS = 2000 };
    KirBuilder *builder = trial_begin(trial, "large frame");
    KirValue *seed = trial_input(trial, (KirType){KIR_I64, 1}), *links[LINKS] = {seed};
    for (int i = 1; i < LINKS; i++)
        links[i] = kir_binary(builder, KIR_XOR,
                              kir_binary_integer(builder, KIR_MUL, links[i - 1], 12345), seed);
    KirValue *sum = seed;
    for (int i = LINKS - 1; i > 0; i--)
        sum = kir_binary(builder, KIR_ADD, sum, links[i]);
    trial_output(trial, sum);
    cr_assert_eq(trial_check(trial), trial->output_size);
}

Test(machine_memory, a_frame_may_span_pages)
{
    for_each_target(check_large_frame);
}
