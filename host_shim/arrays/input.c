#include "arrays/input.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool is_one_value(const char *word)
{
    char *end;
    (void)strtod(word, &end);
    return (end != word && !*end) || !strcasecmp(word, "true") || !strcasecmp(word, "false") ||
           !strcmp(word, "random");
}

static bool is_literal(const char *word)
{
    const char *suffix = strrchr(word, '.');
    if (is_one_value(word))
        return true;
    if (access(word, F_OK) == 0 || (suffix && strncasecmp(suffix, ".np", 3) == 0))
        return false;
    return strpbrk(word, "[{(") || (!word[strspn(word, "+-0123456789.,e ")] && word[1]);
}

static xp_error *read_word(Scope *scope, const char *word, Inputs *out_inputs)
{
    if (!*word)
        return xh_error(XP_INVALID_ARGUMENT, "an input is empty: give a file or a value");
    if (is_literal(word)) {
        Input *input = SCOPE_ARRAY(scope, Input, 1);
        *out_inputs = (Inputs){1, input};
        input->origin = scope_format(scope, "'%.40s%s'", word, strlen(word) > 40 ? "..." : "");
        TRY(xh_annotate(shape_parse(scope, &word, &input->shape), "%s", input->origin));
        input->text = word + (input->shape.type ? strspn(word, " =") : 0);
        return NULL;
    }
    Bytes bytes;
    int count = 1;
    NumpyArray single, *arrays = &single;
    TRY(file_read(scope, word, &bytes));
    TRY(xh_annotate(npz_is_archive(bytes) ? npz_read(scope, bytes, &count, &arrays)
                                          : npy_read(scope, bytes, &single),
                    "%s", word));
    *out_inputs = (Inputs){count, SCOPE_ARRAY(scope, Input, count)};
    for (int i = 0; i < count; i++) {
        const char *name = arrays[i].name;
        out_inputs->at[i] = (Input){name ? scope_format(scope, "%s: %s", word, name) : word,
                                    array_shape(&arrays[i].array), NULL, arrays[i]};
    }
    return NULL;
}

xp_error *inputs_read(Scope *scope, int count, const char *const *words, Inputs *out_inputs)
{
    Inputs *parts = SCOPE_ARRAY(scope, Inputs, count);
    int total = 0;
    for (int i = 0; i < count; i++) {
        TRY(read_word(scope, words[i], &parts[i]));
        total += parts[i].count;
    }
    *out_inputs = (Inputs){0, SCOPE_ARRAY(scope, Input, total)};
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < parts[i].count; k++) {
            parts[i].at[k].word = i;
            out_inputs->at[out_inputs->count++] = parts[i].at[k];
        }
    }
    return NULL;
}

/* NumPy's types have 64 bits by default, and JAX takes them for its own of 32. */
static bool narrows(xp_type type, xp_type wanted)
{
    return type_size(type_part(type)) == 8 && type_size(type_part(wanted)) == 4 &&
           type_facts(type)->kind == type_facts(wanted)->kind;
}

xp_shape input_shape(const Input *input, xp_type wanted)
{
    xp_shape shape = input->shape;
    if (!input->text && (!shape.type || narrows(shape.type, wanted)))
        shape.type = wanted;
    return shape;
}

static xp_error *resolve_file(Scope *scope, const NumpyArray *file, xp_type wanted,
                              xp_literal *out_array)
{
    if (narrows(file->array.type, wanted))
        return array_narrow(scope, &file->array, wanted, out_array);
    *out_array = file->array;
    if (out_array->type)
        return NULL;
    if (type_size(wanted) != file->opaque_size)
        return xh_error(XP_INVALID_ARGUMENT, "its elements are %d plain bytes, where %s is wanted",
                        file->opaque_size, type_facts(wanted)->name);
    out_array->type = wanted;
    return NULL;
}

static xp_error *resolve_text(Scope *scope, const Input *input, xp_shape wanted, uint64_t seed,
                              int position, xp_literal *out_array)
{
    xp_shape shape = input->shape.type ? input->shape : wanted;
    if (type_facts(shape.type)->kind == KIND_NONE)
        return xh_error(XP_INVALID_ARGUMENT,
                        "its shape is not known: write it as in f32[2]=[1, 2]");
    if (strcmp(input->text, "random") == 0)
        return array_random(scope, shape, seed, position, out_array);
    if (!*input->text)
        return xh_error(XP_INVALID_ARGUMENT, "it has no values: add =0, =random or a list");
    return array_parse(scope, input->text, shape, input->shape.type, out_array);
}

xp_error *input_resolve(Scope *scope, const Input *input, xp_shape wanted, uint64_t seed,
                        int position, xp_literal *out_array)
{
    return xh_annotate(input->text ? resolve_text(scope, input, wanted, seed, position, out_array)
                                   : resolve_file(scope, &input->file, wanted.type, out_array),
                       "%s", input->origin);
}
