/* Holds every form to LLVM. Its disassembler must read each word as the instruction that its
 * assembler makes of our listing, so the comparison does not depend on aliases or on spelling. */
#include "cpu/arm64/forms.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/integer.h"
#include "support/check.h"

enum { SAMPLES = 40, MOST_DRAWS = 100000, LINE_SIZE = 200 };

static int32_t any_number(Random *random)
{
    return (int32_t)((int64_t)random_bits(random) >> random_between(random, 36, 63));
}

static void draw_operands(Random *random, const char *syntax, int32_t *operands)
{
    for (; *syntax; syntax++) {
        if (*syntax == 'A') {
            bool has_index = random_between(random, 0, 3) == 0;
            *operands++ = (int32_t)random_between(random, 0, A64_STACK);
            *operands++ = has_index ? (int32_t)random_between(random, 0, 30) : A64_NO_INDEX;
            *operands++ = has_index ? (int32_t)random_between(random, 0, 4) : any_number(random);
        } else if (*syntax == 'I') {
            *operands++ = any_number(random);
        } else if (*syntax >= 'B' && *syntax <= 'X' && syntax[1] != 'z') {
            *operands++ = (int32_t)random_between(random, 0, *syntax == 'C' ? 13 : 31);
        }
    }
}

static uint32_t any_word(Random *random, int opcode)
{
    uint32_t word = 0;
    for (int draw = 0; !word && draw < MOST_DRAWS; draw++) {
        int32_t operands[A64_MOST_OPERANDS] = {0};
        draw_operands(random, arm64_form_syntax(opcode), operands);
        word = arm64_form_word(opcode, operands);
    }
    cr_assert(word, "nothing fits %s", arm64_form_syntax(opcode));
    return word;
}

/* What llvm-mc prints for `input`, after its opening directive. */
static const char *ask_llvm(const char *option, const char *input)
{
    enum { NOT_FOUND = 127 };
    char path[] = "/tmp/xla-exec-forms-XXXXXX", line[LINE_SIZE];
    FILE *file = fdopen(mkstemp(path), "w");
    cr_assert(file && fputs(input, file) >= 0 && fclose(file) == 0);
    const char *command = text_format(
        test_arena(), "llvm-mc -triple=aarch64 -mattr=+dotprod,+i8mm,+bf16 -show-encoding %s %s",
        option, path);
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c) */
    cr_assert(output);
    Text text = {test_arena()};
    while (fgets(line, sizeof line, output))
        if (strstr(line, "encoding:"))
            text_print(&text, "%s", line);
    int status = pclose(output);
    unlink(path);
    if (WEXITSTATUS(status) == NOT_FOUND && !getenv("CI"))
        cr_skip_test("this needs llvm-mc");
    cr_assert_eq(status, 0, "%s failed", command);
    return text_string(&text);
}

Test(arm64_forms, are_what_llvm_takes_them_for)
{
    Random random = {1};
    Text bytes = {test_arena()}, listing = {test_arena()};
    int count = 0;
    for (int opcode = 0; opcode < A64_FORM_END; opcode++) {
        for (int i = 0; i < SAMPLES && arm64_form_syntax(opcode); i++, count++) {
            uint32_t word = any_word(&random, opcode);
            text_print(&bytes, "%u %u %u %u\n", word & 255, word >> 8 & 255, word >> 16 & 255,
                       word >> 24);
            cr_assert(arm64_form_print(&listing, word, 0), "%s", arm64_form_syntax(opcode));
            text_print(&listing, "\n");
        }
    }
    const char *read = ask_llvm("-disassemble", text_string(&bytes));
    const char *meant = ask_llvm("-assemble", text_string(&listing));
    for (; *read && *meant; count--) {
        int length = (int)strcspn(read, "\n") + 1;
        cr_assert(strncmp(read, meant, length) == 0, "%.*s is listed as\n%.*s", length, read,
                  (int)strcspn(meant, "\n"), meant);
        read += length, meant += length;
    }
    cr_assert_eq(count, 0, "llvm-mc left out %d instructions", count);
}

Test(arm64_forms, put_each_operand_where_the_syntax_has_it)
{
    static const struct {
        int opcode;
        int32_t operands[A64_MOST_OPERANDS];
        const char *text; /* NULL if they do not fit */
    } rows[] = {
        {A64_WIDE(FMADD), {1, 2, 3, 4}, "fmadd d1, d2, d3, d4"},
        {A64(V_INS_LANE), {1, 2, 30, 3}, "mov v1.s[2], v30.s[3]"},
        {A64(V_SSHR), {1, 2, 32}, "sshr v1.4s, v2.4s, #32"},
        {A64(V_SSHR), {1, 2, 0}},
        {A64_WIDE(V_UMOV), {1, 2, 2}},
        {A64_WIDE(V_MUL), {1, 2, 3}},
        {A64(ADD_NUMBER), {1, 2, 4096}},
        {A64(LDR_Q), {1, A64_STACK, A64_NO_INDEX, 65520}, "ldr q1, [sp, #65520]"},
        {A64(LDR_Q), {1, 2, A64_NO_INDEX, -256}, "ldur q1, [x2, #-256]"},
        {A64(LDR_Q), {1, 2, A64_NO_INDEX, 260}},
        {A64(STR), {1, 2, 3, 2}, "str w1, [x2, x3, lsl #2]"},
        {A64(STR), {1, 2, 3, 3}},
        {A64(B_IF), {11, -8}, "b.lt #-8 // 18"},
        {A64(B_IF), {11, 1 << 20}},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        Text text = {test_arena()};
        uint32_t word = arm64_form_word(rows[i].opcode, rows[i].operands);
        cr_assert_eq(arm64_form_print(&text, word, 0x20), rows[i].text != NULL, "row %d", i);
        if (rows[i].text)
            cr_assert_str_eq(text_string(&text), rows[i].text);
    }
}
