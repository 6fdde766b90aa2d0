/* What typical loops compile to, read from the listing. */
#include <stdlib.h>

#include "cpu/compile.h"
#include "cpu/machine/trial.h"
#include "support/program.h"

/* The instructions in one turn of the kernel's last loop, if every branch within it is taken. */
static const char *hot_path(Trial *trial)
{
    const char *code = strstr(trial_listing(trial, kir_function(trial->builder)), "\n}\n");
    long top = 0, bottom = 0;
    Text path = {trial->arena};
    for (int pass = 0; pass < 2; pass++) {
        for (const char *line = code + 3; *line != '\n'; line = strchr(line, '\n') + 1) {
            char *text;
            long address = strtol(line, &text, 16);
            long target = text[2] == 'j' ? strtol(strchr(text + 2, ' '), NULL, 16) : address;
            if (pass == 0 && target < address) {
                top = target;
                bottom = address;
            } else if (pass == 1 && address >= top && address <= bottom) {
                text_append(&path, text, strcspn(text, "\n") + 1);
                top = max_int(top, target);
            }
        }
    }
    return text_string(&path);
}

static int count_of(const char *text, const char *fragment)
{
    int count = 0;
    for (; (text = strstr(text, fragment)); text++)
        count++;
    return count;
}

static KirType full_vector(const Trial *trial)
{
    return (KirType){KIR_F32, trial->target.vector_bytes / 4};
}

/* Opens a loop over the tiles, and returns the offset of each one. */
static KirValue *for_tiles(KirBuilder *builder, int64_t tile_bytes)
{
    KirValue *tile = kir_for(builder, kir_range_begin(builder), kir_range_end(builder), 1);
    return kir_binary_integer(builder, KIR_MUL, tile, tile_bytes);
}

static KirValue *load_at(Trial *trial, int buffer, KirValue *offset, int64_t more)
{
    KirType type = full_vector(trial);
    KirValue *address =
        kir_binary(trial->builder, KIR_ADD, trial_address(trial, buffer, more), offset);
    return kir_load(trial->builder, type, whole_access(type), address, NULL);
}

static void check_dot_product(Trial *trial)
{
    enum { SUMS = 12 };
    KirBuilder *builder = trial_begin(trial, "dot");
    KirValue *sums[SUMS], *zero = kir_float(builder, KIR_F32, 0);
    for (int i = 0; i < SUMS; i++)
        sums[i] = kir_variable(builder, kir_splat(builder, zero, full_vector(trial).lanes));
    KirValue *offset = for_tiles(builder, 64 * SUMS);
    for (int i = 0; i < SUMS; i++) {
        KirValue *a = load_at(trial, 0, offset, 64 * i), *b = load_at(trial, 2, offset, 64 * i);
        kir_write(builder, sums[i],
                  kir_ternary(builder, KIR_FMA, a, b, kir_read(builder, sums[i])));
    }
    kir_end(builder);
    for (int i = 0; i < SUMS; i++)
        trial_output(trial, kir_read(builder, sums[i]));

    /* A load and a multiply-add for each sum, and three instructions for the loop. */
    const char *path = hot_path(trial);
    cr_assert_eq(count_of(path, "\n"), 2 * SUMS + 3, "%s", path);
}

Test(x86_quality, a_dot_product_wastes_no_instruction)
{
    for_each_target(check_dot_product);
}

/* Beside an unmapped page, a load with no lanes takes some processors hundreds of cycles. */
static void check_masked_load(Trial *trial)
{
    KirBuilder *builder = trial_begin(trial, "masked load");
    KirValue *offset = for_tiles(builder, 64), *x = load_at(trial, 0, offset, 0);
    KirValue *mask = kir_compare(builder, KIR_LT, x, kir_float(builder, KIR_F32, 0));
    KirValue *address = kir_binary(builder, KIR_ADD, trial_address(trial, 2, 0), offset);
    kir_store(builder, whole_access(x->type), address,
              kir_load(builder, x->type, whole_access(x->type), address, mask));
    kir_end(builder);

    const char *path = hot_path(trial);
    cr_assert_eq(count_of(path, "cmovnz"), 1, "%s", path);
}

Test(x86_quality, a_load_whose_mask_is_clear_takes_another_address)
{
    for_each_target(check_masked_load);
}

static void check_rare_call(Trial *trial)
{
    KirBuilder *builder = trial_begin(trial, "rare call");
    KirValue *offset = for_tiles(builder, 64), *x = load_at(trial, 0, offset, 0), *series = x;
    for (int i = 0; i < 6; i++)
        series = kir_ternary(builder, KIR_FMA, series, x, kir_float(builder, KIR_F32, i + 0.5));
    KirValue *result = kir_variable(builder, series);
    KirValue *is_huge = kir_compare(builder, KIR_LT, kir_float(builder, KIR_F32, 1e6), x);
    kir_if(builder, kir_any(builder, is_huge));
    kir_write(builder, result,
              kir_select(builder, is_huge, kir_call(builder, KIR_CALL_SIN, x, NULL), series));
    kir_end(builder);
    kir_store(builder, whole_access(x->type),
              kir_binary(builder, KIR_ADD, kir_buffer(builder, 1), offset),
              kir_binary(builder, KIR_ADD, kir_read(builder, result), x));
    kir_end(builder);

    const char *path = hot_path(trial);
    cr_assert_eq(count_of(path, "["), 3, "only a load, a store and a step: %s", path);
}

Test(x86_quality, a_rare_call_costs_the_hot_path_no_spill)
{
    for_each_target(check_rare_call);
}

static void check_large_state(Trial *trial)
{
    enum { COUNT = 500 };
    KirBuilder *builder = trial_begin(trial, "large state");
    KirType type = {KIR_F32, 1};
    KirValue *state[COUNT];
    for (int i = 0; i < COUNT; i++)
        state[i] = kir_variable(builder, trial_input(trial, type));
    for_tiles(builder, 1);
    for (int i = 0; i < COUNT; i++) {
        KirValue *x = kir_read(builder, state[i]);
        kir_write(builder, state[i],
                  kir_binary(builder, KIR_MUL, x, kir_float(builder, KIR_F32, 0.75)));
    }
    kir_end(builder);
    for (int i = 0; i < COUNT; i++)
        trial_output(trial, kir_read(builder, state[i]));

    /* A product from memory and a store: nothing is copied when the loop turns. */
    const char *path = hot_path(trial);
    cr_assert(count_of(path, "\n") < 2 * COUNT + 50, "%d", count_of(path, "\n"));
}

Test(x86_quality, state_that_outgrows_the_registers_is_updated_in_place)
{
    for_each_target(check_large_state);
}

/* The instructions of the innermost loop that has the most of `wanted`, in a kernel's listing. */
static const char *busiest_loop(Arena *arena, const char *listing, const char *wanted)
{
    const char *code = strstr(listing, "\n}\n") + 3, *best = "";
    long last_bottom = -1;
    for (const char *line = code; *line != '\n'; line = strchr(line, '\n') + 1) {
        char *text;
        long address = strtol(line, &text, 16);
        long target = text[2] == 'j' ? strtol(strchr(text + 2, ' '), NULL, 16) : address;
        if (target >= address)
            continue;
        const char *top = code;
        while (strtol(top, NULL, 16) < target)
            top = strchr(top, '\n') + 1;
        const char *loop = text_format(arena, "%.*s", (int)(line - top), top);
        if (target > last_bottom && count_of(loop, wanted) > count_of(best, wanted))
            best = loop;
        last_bottom = address;
    }
    return best;
}

static const char *product_listing(const Trial *trial, const char *lhs, const char *rhs,
                                   const char *result)
{
    HloModule *module = parse_module(
        text_format(test_arena(),
                    "a = %s[240,256] parameter(0) b = %s[256,192] parameter(1) "
                    "d = %s[240,192] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
                    lhs, rhs, result));
    Text listing = {test_arena()};
    ASSERT_OK(passes_prepare(module, NULL));
    ASSERT_OK(passes_optimize(module, NULL));
    ASSERT_OK(cpu_compile(module, &(CpuCompileOptions){trial->target, .code_listing = &listing},
                          &(Plan){0}));
    return text_string(&listing);
}

static void check_tiles(Trial *trial)
{
    enum { FEWEST_SUMS = 8 }; /* that keep two units busy, with a latency of four */
    static const struct {
        const char *lhs, *rhs, *result;
        KirOp op; /* if it is optional */
        const char *wanted;
    } rows[] = {
        {"f32", "f32", "f32", .wanted = "vfmadd231ps"},
        {"f64", "f64", "f64", .wanted = "vfmadd231pd"},
        {"f16", "f16", "f32", .wanted = "vfmadd231ps"},
        {"bf16", "bf16", "f32", KIR_DOT_BFLOATS, "vdpbf16ps"},
        {"s16", "s16", "s32", KIR_DOT_SHORTS, "vpmaddwd"},
        {"u8", "s8", "s32", KIR_DOT_BYTES, "vpdpbusd"},
        {"s8", "s8", "s32", KIR_DOT_BYTES, "vpdpbusd"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        KirType type = {rows[i].op == KIR_DOT_BFLOATS ? KIR_F32 : KIR_I32,
                        full_vector(trial).lanes};
        if (rows[i].op && !trial->target.has_op(rows[i].op, type))
            continue;
        const char *listing = product_listing(trial, rows[i].lhs, rows[i].rhs, rows[i].result);
        const char *loop = busiest_loop(test_arena(), listing, rows[i].wanted);
        cr_assert_geq(count_of(loop, rows[i].wanted), FEWEST_SUMS, "%s: %s", rows[i].lhs, loop);
        cr_assert_eq(count_of(loop, "[rsp"), 0, "%s: %s", rows[i].lhs, loop);
    }
}

Test(x86_quality, a_tile_has_its_best_instruction_and_spills_nothing)
{
    for_each_target(check_tiles);
}
