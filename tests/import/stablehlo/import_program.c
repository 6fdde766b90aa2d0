/* Lets the Python tests, which can write bytecode, reach the importer with nothing in between.
 *
 *   import-program print|run|damage [SHAPE...] < PROGRAM
 *
 * `print` writes the module as HLO text. `run` writes the bytes of its results, given arguments
 * whose element i is i. `damage` imports many damaged copies, and must survive them. A SHAPE is
 * that of an argument, as in f32,2,3. */
#include <stdio.h>
#include <stdlib.h>

#include "hlo/print/printer.h"
#include "import/import.h"
#include "import/stablehlo/ramps.h"

typedef struct {
    Arena *arena;
    int count;
    char **words;
} Command;

static Status parse_shape(Arena *arena, char *word, Shape *out_shape)
{
    ElementType type;
    size_t length = strcspn(word, ",");
    if (!type_from_name(word, length, &type))
        return status_error(CODE_INVALID_ARGUMENT, "%s is not a shape", word);
    int64_t dims[MAX_RANK];
    int rank = 0;
    for (char *at = word + length; *at == ',' && rank < MAX_RANK;)
        dims[rank++] = strtol(at + 1, &at, 10);
    *out_shape = shape_array(arena, type, rank, dims);
    return STATUS_OK;
}

static Status run(Arena *arena, const HloComputation *entry)
{
    Literal *results;
    int count;
    TRY(run_on_ramps(arena, entry, &count, &results));
    for (int i = 0; i < count; i++)
        fwrite(results[i].data, 1, (size_t)shape_byte_size(results[i].shape), stdout);
    return STATUS_OK;
}

/* Changes each byte in turn, and cuts the program short at each. */
static Status damage(ProgramSource source)
{
    const uint8_t *original = source.bytes;
    size_t size = source.size;
    int refused = 0;
    for (size_t i = 0; i < 2 * size; i++) {
        Arena *arena;
        TRY(arena_create(&arena));
        source.size = i < size ? size : i - size;
        uint8_t *copy = arena_copy(arena, original, source.size, 1);
        if (i < size)
            copy[i] ^= 1 << i % 8;
        source.bytes = copy;
        Status status = import_program(arena, &source, &(HloModule *){NULL});
        refused += status_failed(status);
        status_free(status);
        arena_destroy(arena);
    }
    printf("%d\n", refused);
    return STATUS_OK;
}

static Status obey(void *context)
{
    const Command *command = context;
    Arena *arena = command->arena;
    Text input = {arena};
    char block[4096];
    while (!feof(stdin) && !ferror(stdin))
        text_append(&input, block, fread(block, 1, sizeof block, stdin));

    int count = command->count - 2;
    Shape *shapes = count ? ARENA_ARRAY(arena, Shape, count) : NULL;
    for (int i = 0; i < count; i++)
        TRY(parse_shape(arena, command->words[i + 2], &shapes[i]));
    ProgramSource source = {text_string(&input), input.length, NULL, shapes, count};
    if (strcmp(command->words[1], "damage") == 0)
        return damage(source);

    HloModule *module;
    TRY(import_program(arena, &source, &module));
    if (strcmp(command->words[1], "run") == 0)
        return run(arena, module->entry);
    Text text = {arena};
    hlo_print_module(&text, module, (HloPrintOptions){0});
    fputs(text_string(&text), stdout);
    return STATUS_OK;
}

int main(int count, char **words)
{
    Command command = {.count = count, .words = words};
    Status status = count < 2 ? status_error(CODE_INVALID_ARGUMENT, "say print, run or damage")
                              : arena_create(&command.arena);
    if (!status_failed(status))
        status = arena_guard(obey, &command);
    arena_destroy(command.arena);
    if (!status_failed(status))
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", status_message(status));
    status_free(status);
    return EXIT_FAILURE;
}
