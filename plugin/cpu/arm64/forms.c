#include "cpu/arm64/forms.h"

#include <string.h>

typedef struct {
    const char *syntax;
    uint32_t bits, wide;
} FormRow;

static const FormRow rows[] = {
    {0},
#define FORM(id, syntax, bits, wide) {syntax, bits, wide},
#include "cpu/arm64/forms.def"
#undef FORM
};

const char *arm64_form_syntax(int opcode)
{
    return opcode % 2 && !rows[opcode / 2].wide ? NULL : rows[opcode / 2].syntax;
}

static uint32_t bits_of(int opcode)
{
    return rows[opcode / 2].bits ^ (opcode % 2 ? rows[opcode / 2].wide : 0);
}

static bool is_capital(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

/* Fields */

/* Its operand is ((bits ^ flip) << shift) + bias. */
typedef struct {
    uint8_t lowest, width, shift, flip, bias;
    bool is_signed;
} BitField;

static BitField number_field(char letter, bool wide)
{
    switch (letter) {
    case 'b': return (BitField){0, 4};                    /* a jump's condition */
    case 'c': return (BitField){12, 4};                   /* a choice's */
    case 'o': return (BitField){12, 4, .flip = 1};        /* the same, kept as its opposite */
    case 'e': return (BitField){11, 4};                   /* bytes to skip */
    case 'h': return (BitField){21, 2, .shift = 4};       /* the place of sixteen bits */
    case 'w': return (BitField){5, 16};                   /* and the bits */
    case 'i': return (BitField){19 + wide, 2 - wide};     /* a lane */
    case 'j': return (BitField){13 + wide, 2 - wide};     /* a second lane */
    case 'k': return (BitField){10, 5 + wide, .bias = 1}; /* a number of bits */
    case 'n': return (BitField){16, 5 + wide, .flip = wide ? 63 : 31, .bias = 1}; /* shifts */
    case 'r': return (BitField){16, 5 + wide};
    case 's': return (BitField){10, 5 + wide};
    case 'p': return (BitField){5, 19, .shift = 2, .is_signed = true}; /* distances */
    case 't': return (BitField){0, 26, .shift = 2, .is_signed = true};
    default: return (BitField){10, 12}; /* u: a term of a sum */
    }
}

static BitField field_of(const char *placeholder, bool wide)
{
    char letter = placeholder[1];
    if (placeholder[0] == 'I' || placeholder[0] == 'C')
        return number_field(letter, wide);
    return (BitField){letter == 'd' ? 0 : letter == 'm' ? 16 : letter == 'a' ? 10 : 5, 5};
}

static uint32_t field_mask(BitField field)
{
    return ((1U << field.width) - 1) << field.lowest;
}

static int32_t field_read(BitField field, uint32_t word)
{
    int32_t bits = (int32_t)((word & field_mask(field)) >> field.lowest) ^ field.flip;
    if (field.is_signed && bits >> (field.width - 1))
        bits -= 1 << field.width;
    return bits * (1 << field.shift) + field.bias;
}

/* Returns whether the operand fits. If it does not, the word is as it was. */
static bool field_write(BitField field, int32_t operand, uint32_t *word)
{
    uint32_t bits = ((uint32_t)operand - field.bias) >> field.shift ^ field.flip;
    bits = bits << field.lowest & field_mask(field);
    bool fits = field_read(field, bits) == operand;
    *word |= fits ? bits : 0;
    return fits;
}

/* Addresses */

enum { HAS_SCALED_OFFSET = 1 << 24, HAS_INDEX = 1 << 21, WHOLE_INDEX = 0x6800, SHIFTS = 1 << 12 };
enum { ADDRESS_BITS = HAS_SCALED_OFFSET | 0x3fffe0 };

static const BitField base_field = {5, 5}, index_field = {16, 5};
static const BitField unscaled_field = {12, 9, .is_signed = true};

/* It counts in elements. */
static BitField scaled_field(uint32_t word)
{
    enum { WHOLE_VECTOR = 0x04800000 };
    return (BitField){10, 12, .shift = (word & WHOLE_VECTOR) == WHOLE_VECTOR ? 4 : word >> 30};
}

static bool write_address(const int32_t *operands, uint32_t *word)
{
    BitField scaled = scaled_field(*word);
    if (!field_write(base_field, operands[0], word))
        return false;
    if (operands[1] != A64_NO_INDEX) {
        *word |= HAS_INDEX | WHOLE_INDEX | (operands[2] ? SHIFTS : 0);
        return field_write(index_field, operands[1], word) &&
               (!operands[2] || operands[2] == scaled.shift);
    }
    if (!field_write(scaled, operands[2], word))
        return field_write(unscaled_field, operands[2], word);
    *word |= HAS_SCALED_OFFSET;
    return true;
}

uint32_t arm64_form_word(int opcode, const int32_t operands[A64_MOST_OPERANDS])
{
    const char *syntax = arm64_form_syntax(opcode);
    uint32_t word = bits_of(opcode);
    bool fits = syntax;
    for (; fits && *syntax; syntax++) {
        if (*syntax == 'A')
            fits = write_address(operands, &word);
        else if (is_capital(*syntax) && *syntax != 'Y' && syntax[1] != 'z')
            fits = field_write(field_of(syntax, opcode % 2), *operands++, &word);
    }
    return fits ? word : 0;
}

/* Listings */

static bool has_form(uint32_t word, int opcode)
{
    const char *syntax = arm64_form_syntax(opcode);
    if (!syntax || (word ^ bits_of(opcode)) >> 26)
        return false;
    for (; *syntax; syntax++) {
        if (*syntax == 'A')
            word &= ~(uint32_t)ADDRESS_BITS;
        else if (is_capital(*syntax) && *syntax != 'Y' && syntax[1] != 'z')
            word &= ~field_mask(field_of(syntax, opcode % 2));
    }
    return word == bits_of(opcode);
}

static void print_general(Text *text, bool wide, int number, bool may_be_stack)
{
    if (number != A64_STACK)
        text_print(text, "%c%d", wide ? 'x' : 'w', number);
    else
        text_print(text, "%s", may_be_stack ? (wide ? "sp" : "wsp") : (wide ? "xzr" : "wzr"));
}

static void print_address(Text *text, uint32_t word)
{
    BitField scaled = scaled_field(word);
    text_print(text, "[");
    print_general(text, true, field_read(base_field, word), true);
    if (word & HAS_SCALED_OFFSET || !(word & HAS_INDEX))
        text_print(text, ", #%d]",
                   field_read(word & HAS_SCALED_OFFSET ? scaled : unscaled_field, word));
    else if (word & SHIFTS)
        text_print(text, ", x%d, lsl #%d]", field_read(index_field, word), scaled.shift);
    else
        text_print(text, ", x%d]", field_read(index_field, word));
}

static void print_operand(Text *text, char capital, bool wide, int operand)
{
    static const char conditions[] = "eqnehslomiplvsvchilsgeltgtlealnv";
    switch (capital) {
    case 'W':
    case 'X': print_general(text, capital == 'X', operand, false); break;
    case 'R':
    case 'P': print_general(text, wide, operand, capital == 'P'); break;
    case 'F': text_print(text, "%c%d", wide ? 'd' : 's', operand); break;
    case 'V': text_print(text, "v%d.%s", operand, wide ? "2d" : "4s"); break;
    case 'E': text_print(text, "v%d.%c", operand, wide ? 'd' : 's'); break;
    case 'U': text_print(text, "v%d", operand); break;
    case 'I': text_print(text, "%d", operand); break;
    case 'C': text_print(text, "%.2s", &conditions[(size_t)operand * 2]); break;
    default: text_print(text, "%c%d", capital - 'A' + 'a', operand); break;
    }
}

bool arm64_form_print(Text *text, uint32_t word, int offset)
{
    int opcode = A64_NONE;
    while (opcode < A64_FORM_END && !has_form(word, opcode))
        opcode++;
    if (opcode == A64_FORM_END)
        return false;

    for (const char *syntax = arm64_form_syntax(opcode); *syntax; syntax++) {
        if (*syntax == 'A') {
            print_address(text, word);
        } else if (*syntax == 'Y') {
            text_print(text, "%s", word & (HAS_SCALED_OFFSET | HAS_INDEX) ? "" : "u");
        } else if (!is_capital(*syntax)) {
            text_append(text, syntax, 1);
        } else {
            BitField field = field_of(syntax, opcode % 2);
            print_operand(text, *syntax++, opcode % 2, field_read(field, word));
            int target = offset + field_read(field, word);
            if (field.is_signed)
                text_print(text, " // %s%x", target < 0 ? "-" : "", target < 0 ? -target : target);
        }
    }
    return true;
}
