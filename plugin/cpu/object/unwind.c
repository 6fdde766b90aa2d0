/* One common entry, and then one for each function, in DWARF's call frame format. */
#include "cpu/object/unwind.h"

#include "base/text.h"

enum {
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    OP_DEREF = 0x06,
    OP_PLUS_UCONST = 0x23,
    OP_BREG0 = 0x70,
    MINUS_EIGHT = 0x78,      /* the unit of a saved register's offset, in signed LEB128 */
    RELATIVE_ADDRESS = 0x1b, /* of 32 bits, signed */
};

#define PUT(text, ...)                                              \
    text_append(text, (const char *)(const uint8_t[]){__VA_ARGS__}, \
                sizeof((const uint8_t[]){__VA_ARGS__}))

static void put_word(Text *text, int64_t value)
{
    text_append(text, (const char *)&(int32_t){(int32_t)value}, sizeof(int32_t));
}

/* Each of these numbers is below 128, and so is its own LEB128. */
static void put_rule(Text *text, FrameRule rule)
{
    uint8_t number = (uint8_t)rule.number, offset = (uint8_t)rule.offset;
    switch (rule.kind) {
    case BASE_IS_FROM: PUT(text, CFA_DEF_CFA, number, offset); break;
    case BASE_IS_FROM_SAVED:
        PUT(text, CFA_DEF_CFA_EXPRESSION, 5, OP_BREG0 + number, 0, OP_DEREF, OP_PLUS_UCONST,
            offset);
        break;
    case REGISTER_IS_SAVED:
        PUT(text, CFA_OFFSET_EXTENDED, number, (uint8_t)(rule.offset / -8));
        break;
    case REGISTER_IS_BACK: PUT(text, CFA_RESTORE_EXTENDED, number); break;
    }
}

/* Returns where the entry starts, with room for its length. */
static size_t begin_entry(Text *text)
{
    put_word(text, 0);
    return text->length - sizeof(int32_t);
}

static void end_entry(Text *text, size_t start)
{
    while (text->length % 8)
        PUT(text, 0);
    memcpy(text->characters + start, &(int32_t){(int32_t)(text->length - start - sizeof(int32_t))},
           sizeof(int32_t));
}

static void put_rules(Text *text, const Placement *function)
{
    int first = 0, position = function->begin;
    for (int i = 1; i < function->rule_count; i++)
        first = function->rules[i].position < function->rules[first].position ? i : first;
    for (int i = 0; i < function->rule_count; i++) {
        FrameRule rule = function->rules[(first + i) % function->rule_count];
        if (rule.position > position) {
            PUT(text, CFA_ADVANCE_LOC4);
            put_word(text, rule.position - position);
        }
        position = rule.position;
        put_rule(text, rule);
    }
}

void unwind_write(Arena *arena, ElfFile *file, int section, const MachineLinking *linking, int code,
                  int origin, int count, const Placement *functions)
{
    Text text = {arena};
    size_t start = begin_entry(&text);
    put_word(&text, 0);
    PUT(&text, 1, 'z', 'R', 0, 1, MINUS_EIGHT, (uint8_t)linking->return_address, 1,
        RELATIVE_ADDRESS);
    for (int i = 0; i < linking->entry_rule_count; i++)
        put_rule(&text, linking->entry_rules[i]);
    end_entry(&text, start);

    for (const Placement *function = functions; function < functions + count; function++) {
        start = begin_entry(&text);
        put_word(&text, (int64_t)text.length); /* back to the common entry */
        elf_relocate(file, section, (int64_t)text.length, linking->distance_relocation, code,
                     origin + function->begin);
        put_word(&text, 0);
        put_word(&text, function->end - function->begin);
        PUT(&text, 0);
        put_rules(&text, function);
        end_entry(&text, start);
    }
    elf_place(file, section, 0, (Piece){text.characters, (int64_t)text.length});
}
