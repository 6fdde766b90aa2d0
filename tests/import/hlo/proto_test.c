/* The messages here are written field by field with XLA's numbers, not through our schema. */
#include "hlo/sharding/sharding.h"
#include "hlo/verifier.h"
#include "import/import.h"
#include "support/program.h"

enum { PRED = 1, S32 = 4, F32 = 11, TUPLE = 13 };

typedef struct {
    const char *bytes;
    size_t size;
} Wire;

static void put_varint(Text *text, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        text_append(text, &(char){(char)(value | 0x80)}, 1);
    text_append(text, &(char){(char)value}, 1);
}

static Wire number(int field, int64_t value)
{
    Text text = {test_arena()};
    put_varint(&text, (uint64_t)field << 3);
    put_varint(&text, (uint64_t)value);
    return (Wire){text.characters, text.length};
}

static Wire join(const Wire *parts)
{
    Text text = {test_arena()};
    for (; parts->bytes; parts++)
        text_append(&text, parts->bytes, parts->size);
    return (Wire){text_string(&text), text.length};
}

#define JOIN(...) join((Wire[]){__VA_ARGS__, {0}})

static Wire nest(int field, Wire content)
{
    Text head = {test_arena()};
    put_varint(&head, (uint64_t)field << 3 | 2);
    put_varint(&head, content.size);
    return JOIN({head.characters, head.length}, content);
}

#define MESSAGE(field, ...) nest(field, JOIN(__VA_ARGS__))

static Wire string(int field, const char *characters)
{
    return nest(field, (Wire){characters, strlen(characters)});
}

static Wire matrix(int rows, int columns)
{
    return JOIN(number(2, F32), number(3, rows), number(3, columns));
}

#define INSTRUCTION(id, op, shape, ...) \
    MESSAGE(2, string(2, op), nest(3, shape), number(35, id), __VA_ARGS__)
#define COMPUTATION(id, root, ...) \
    MESSAGE(3, string(1, "f"), number(5, id), number(6, root), __VA_ARGS__)

static Status try_read(Arena *arena, Wire wire, HloModule **out_module)
{
    TRY(import_hlo_proto(arena, &(ProgramSource){wire.bytes, wire.size}, out_module));
    return hlo_verify(*out_module);
}

static HloModule *read_module(Wire wire)
{
    HloModule *module;
    ASSERT_OK(try_read(test_arena(), wire, &module));
    return module;
}

/* A loop, with a constant that is stored by columns, an alias and a stack frame. */
static Wire sample(void)
{
    static const float columns[] = {1, 4, 2, 5, 3, 6};
    Wire shape = matrix(2, 3), flag = number(2, PRED);
    Wire by_columns = JOIN(shape, MESSAGE(5, number(1, 0), number(1, 1)));
    Wire literal = MESSAGE(8, nest(1, by_columns), nest(8, (Wire){(const char *)columns, 24}));
    int64_t upper = INT64_C(3) << 32;
    return JOIN(
        string(1, "loop"), number(6, 3),
        COMPUTATION(
            1, 11, INSTRUCTION(10, "parameter", shape, number(9, 0)),
            INSTRUCTION(11, "constant", flag, MESSAGE(8, nest(1, flag), nest(2, (Wire){"", 1})))),
        COMPUTATION(2, 22, INSTRUCTION(20, "parameter", shape, number(9, 0)),
                    INSTRUCTION(21, "constant", shape, literal),
                    INSTRUCTION(22, "subtract", shape, number(36, 20), number(36, 21))),
        COMPUTATION(
            3, upper + 1,
            INSTRUCTION(upper, "parameter", shape,
                        MESSAGE(40, number(1, 3), number(3, 2), number(3, 1), number(9, 2))),
            INSTRUCTION(upper + 1, "while", shape, number(36, 0), number(38, 2), number(38, 1),
                        MESSAGE(7, string(2, "f/while"), number(15, 1)))),
        MESSAGE(4, nest(1, by_columns), nest(2, shape)), MESSAGE(8, MESSAGE(1, number(2, 0))),
        MESSAGE(17, string(1, "model.py"), MESSAGE(3, number(1, 1), number(3, 41)),
                MESSAGE(4, number(1, 1))));
}

static void check_sample(const HloModule *module)
{
    ASSERT_MODULE_IS(module, "more { x = f32[2,3] parameter(0) c = pred[] constant(false) }\n"
                             "step { x = f32[2,3] parameter(0)\n"
                             "  m = f32[6] constant({1, 4, 2, 5, 3, 6}) r = f32[3,2] reshape(m)\n"
                             "  t = transpose(r), dimensions={1,0} y = subtract(x, t) }\n"
                             "x = f32[2,3] parameter(0), sharding={devices=[2,1]<=[2]}\n"
                             "w = while(x), condition=more, body=step");
    cr_assert_str_eq(module->name, "loop");
    cr_assert_str_eq(module->entry->root->location->file, "model.py");
    cr_assert_eq(module->entry->root->location->line, 41);
    cr_assert_eq(module->result_ports[0].aliased_parameter, 0);
    cr_assert(int_list_equal(module->parameter_ports[0].layout, INT_LIST(0, 1)));
}

Test(hlo_proto, reads_a_module)
{
    check_sample(read_module(sample()));
}

Test(hlo_proto, finds_the_module_in_an_hlo_proto)
{
    check_sample(read_module(JOIN(nest(1, sample()), MESSAGE(3, MESSAGE(1, number(1, 5))))));
}

static Wire entry_of(int root, Wire instructions)
{
    return JOIN(number(6, 1), COMPUTATION(1, root, instructions));
}

Test(hlo_proto, reads_attributes_and_bounded_dimensions)
{
    Wire bounded = JOIN(matrix(4, 2), number(6, 1), number(6, 0)), index = number(2, S32);
    Wire program = JOIN(
        INSTRUCTION(1, "parameter", matrix(4, 6), number(9, 0)),
        INSTRUCTION(2, "slice", matrix(2, 6), number(36, 1),
                    MESSAGE(17, number(1, 1), number(2, 4), number(3, 2)),
                    MESSAGE(17, number(2, 6), number(3, 1))),
        INSTRUCTION(3, "dot", matrix(4, 2), number(36, 1), number(36, 2),
                    MESSAGE(30, number(1, 1), number(2, 1)), MESSAGE(51, number(1, 2))),
        INSTRUCTION(4, "constant", index, MESSAGE(8, nest(1, index), number(4, -3))),
        INSTRUCTION(5, "set-dimension-size", bounded, number(36, 3), number(36, 4), number(14, 0)));
    ASSERT_MODULE_IS(
        read_module(entry_of(5, program)),
        "x = f32[4,6] parameter(0) s = slice(x), slice={[1:4:2], [0:6]}\n"
        "d = f32[4,2] dot(x, s), lhs_contracting_dims={1}, rhs_contracting_dims={1}, "
        "operand_precision={highest,default}\n"
        "n = s32[] constant(-3) b = f32[<=4,2] set-dimension-size(d, n), dimensions={0}");
}

static Status read_one(Wire instruction)
{
    HloModule *module;
    return try_read(test_arena(), entry_of(1, instruction), &module);
}

Test(hlo_proto, says_what_is_wrong)
{
    Wire shape = matrix(2, 2);
    ASSERT_FAILS(read_one(INSTRUCTION(1, "negate", shape, number(36, 7), string(1, "neg.3"))),
                 "neg.3: negate: operand 0 is not defined before it");
    ASSERT_FAILS(read_one(INSTRUCTION(1, "call", shape, number(38, 1))), "calls computation 1");
    ASSERT_FAILS(read_one(INSTRUCTION(1, "parameter", number(2, 99), number(9, 0))),
                 "unknown element type 99");
    ASSERT_FAILS(
        read_one(INSTRUCTION(1, "constant", shape, MESSAGE(8, nest(1, shape), string(8, "four")))),
        "4 bytes are not a value of shape f32[2,2]");
    ASSERT_FAILS(read_one(INSTRUCTION(2, "parameter", shape, number(9, 0))), "has no result");
}

Test(hlo_proto, bounds_the_nesting_of_shapes)
{
    Wire shape = number(2, F32);
    for (int i = 0; i < 2000; i++)
        shape = JOIN(number(2, TUPLE), nest(4, shape));
    ASSERT_FAILS(read_one(INSTRUCTION(1, "parameter", shape, number(9, 0))),
                 "nested more than 64 deep");
}

Test(hlo_proto, damage_gives_an_error_or_a_valid_program)
{
    Random random = {4};
    Wire whole = sample();
    int rejected = 0;
    for (int i = 0; i < 5000; i++) {
        Arena *arena = arena_create_child(test_arena());
        char *bytes = arena_copy(arena, whole.bytes, whole.size, 1);
        size_t place = (size_t)random_between(&random, 0, (int64_t)whole.size - 1);
        bytes[place] = (char)random_bits(&random);
        HloModule *module;
        Status status = try_read(arena, (Wire){bytes, i % 4 ? whole.size : place}, &module);
        /* Damage to the number of a field makes it one from a newer XLA. */
        if (status_failed(status) && status_code(status) != CODE_INVALID_ARGUMENT &&
            status_code(status) != CODE_UNIMPLEMENTED)
            cr_assert_fail("%s", status_message(status));
        rejected += status_failed(status);
        status_free(status);
        arena_destroy(arena);
    }
    cr_assert_gt(rejected, 2500);
}

/* A module whose root has id 2, and may use the f32[2,2] parameter with id 1. */
static Wire around(const char *op, Wire fields)
{
    return JOIN(number(6, 1),
                COMPUTATION(1, 2, INSTRUCTION(1, "parameter", matrix(2, 2), number(9, 0)),
                            INSTRUCTION(2, op, matrix(2, 2), number(36, 1), fields)));
}

static Wire dot_with(Wire fields)
{
    return around("dot", JOIN(number(36, 1), MESSAGE(30, number(1, 1), number(2, 0)), fields));
}

#define ASSERT_WIRE_REFUSED(wire, fragment) \
    ASSERT_FAILS(try_read(test_arena(), (wire), &(HloModule *){NULL}), (fragment))

Test(hlo_proto, keeps_the_algorithm_of_a_dot)
{
    enum { F32_F32_F32 = 11 };
    HloModule *module = read_module(dot_with(MESSAGE(51, number(2, F32_F32_F32))));
    cr_assert_eq(module->entry->root->attributes.dot->precision, PRECISION_HIGHEST);
    ASSERT_WIRE_REFUSED(dot_with(MESSAGE(51, number(2, 99))), "algorithm 99 is not supported");
    ASSERT_WIRE_REFUSED(dot_with(MESSAGE(51, number(1, 3))), "operand_precision 3");
}

Test(hlo_proto, refuses_by_name_a_field_that_it_cannot_honour)
{
    ASSERT_WIRE_REFUSED(dot_with(MESSAGE(98, MESSAGE(1, number(1, 2)))), "sparsity_config");
    ASSERT_WIRE_REFUSED(dot_with(MESSAGE(101, MESSAGE(2, number(1, 2)))), "block_scaling_config");
    ASSERT_WIRE_REFUSED(around("collective-broadcast", number(100, 1)), "has_dynamic_root");
    ASSERT_WIRE_REFUSED(around("constant", MESSAGE(8, nest(1, matrix(2, 2)), number(34, 1))),
                        "dynamic_sizes");
    ASSERT_WIRE_REFUSED(around("copy", MESSAGE(40, number(1, 7))), "a sharding of type 7");
    ASSERT_WIRE_REFUSED(around("compare", string(102, "ODD")), "the order 'ODD'");
}

Test(hlo_proto, refuses_an_unknown_field_unless_it_is_empty_or_only_describes)
{
    ASSERT_WIRE_REFUSED(dot_with(number(900, 1)), "field 900 of the HloModuleProto's Instruction");
    ASSERT_WIRE_REFUSED(dot_with(MESSAGE(51, number(900, 1))), "field 900");
    ASSERT_WIRE_REFUSED(JOIN(sample(), number(900, 1)), "field 900");
    ASSERT_WIRE_REFUSED(JOIN(sample(), MESSAGE(4, MESSAGE(2, number(2, F32), number(900, 1)))),
                        "field 900");
    Wire harmless = JOIN(number(900, 0), string(901, ""), number(100, 0), number(60, 1),
                         MESSAGE(7, number(900, 1)));
    cr_assert_eq(read_module(dot_with(harmless))->entry->root->op, HLO_DOT);
}

static const char *config_of(Wire payload)
{
    Wire call = around("custom-call", JOIN(string(28, "f"), nest(99, payload)));
    HloModule *module = read_module(JOIN(call, string(22, "first"), string(22, "second")));
    return module->entry->root->attributes.custom_call->config.value.data;
}

Test(hlo_proto, finds_a_config_in_a_payload)
{
    cr_assert_str_eq(config_of(string(1, "own")), "own");
    cr_assert_str_eq(config_of(number(2, 0)), "first");
    cr_assert_str_eq(config_of(number(2, 1)), "second");
    ASSERT_WIRE_REFUSED(around("custom-call", JOIN(string(28, "f"), MESSAGE(99, number(2, 0)))),
                        "backend_config_payload");
}

/* Two axes of two, on the devices 0, 2, 1, 3. */
static Wire turned_mesh(void)
{
    return JOIN(MESSAGE(1, string(1, "a"), number(2, 2)), MESSAGE(1, string(1, "b"), number(2, 2)),
                MESSAGE(3, number(1, 2), number(1, 2), number(2, 1), number(2, 0)));
}

Test(hlo_proto, reads_a_named_sharding)
{
    Wire named = JOIN(nest(2, turned_mesh()), MESSAGE(3, number(2, 1)),
                      MESSAGE(3, MESSAGE(1, number(1, 0)), number(2, 1)), MESSAGE(5, number(1, 1)));
    HloModule *module = read_module(around("copy", MESSAGE(40, nest(14, named))));
    cr_assert_str_eq(hlo_sharding_string(test_arena(), module->result_ports[0].sharding),
                     "{devices=[1,2,2]0,2,1,3 last_tile_dims={unreduced}}");
    ASSERT_WIRE_REFUSED(around("copy", MESSAGE(40, MESSAGE(14, named, number(8, 1)))),
                        "reduction_op");
}

Test(hlo_proto, reads_groups_on_a_mesh_and_the_older_form_of_an_iota)
{
    const Wire forms[] = {
        MESSAGE(93, nest(1, turned_mesh()), MESSAGE(2, number(1, 1))),
        MESSAGE(87, MESSAGE(2, number(1, 2), number(2, 2), number(3, 2), number(3, 2), number(4, 1),
                            number(4, 0))),
    };
    for (int i = 0; i < 2; i++) {
        HloModule *module = read_module(around("collective-broadcast", forms[i]));
        cr_assert(int_list_equal(module->entry->root->attributes.collective->rows,
                                 INT_LIST(0, 2, -1, 1, 3, -1)));
    }
}
