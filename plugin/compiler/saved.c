/* A number is 64 bits, little-endian. A string is its length and then its bytes.
 *
 *   magic, format version, size of the file
 *   program, host data, code image
 *   count, and each setting's name and value
 *   count plus one (zero for none), and each argument's type name, rank and dimensions
 *   XXH3 checksum of all the above */
#include "compiler/saved.h"

#include <endian.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/memory.h"
#include "common/atomic_file.h"

enum { FORMAT_VERSION = 1, NUMBER_SIZE = 8, HEADER_SIZE = 3 * NUMBER_SIZE };

static const unsigned char magic[NUMBER_SIZE] = {0x89, 'X', 'E', 'X', '\r', '\n', 0x1a, '\n'};

static bool is_saved_setting(const char *name)
{
    return strcmp(name, "engine") == 0 || strcmp(name, "isa") == 0;
}

/* With no bytes, it only measures. */
typedef struct {
    char *bytes;
    size_t size;
} Writer;

static void put_bytes(Writer *writer, const void *bytes, size_t size)
{
    if (writer->bytes && size > 0)
        memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

static void put_number(Writer *writer, uint64_t number)
{
    put_bytes(writer, &(uint64_t){htole64(number)}, NUMBER_SIZE);
}

static void put_string(Writer *writer, const void *bytes, size_t size)
{
    put_number(writer, size);
    put_bytes(writer, bytes, size);
}

static void put_word(Writer *writer, const char *word)
{
    put_string(writer, word, strlen(word));
}

static void put_settings(Writer *writer, const Recipe *recipe)
{
    uint64_t count = 0;
    for (int i = 0; i < recipe->setting_count; i++)
        count += is_saved_setting(recipe->settings[i].name);
    put_number(writer, count);
    for (int i = 0; i < recipe->setting_count; i++) {
        if (is_saved_setting(recipe->settings[i].name)) {
            put_word(writer, recipe->settings[i].name);
            put_word(writer, recipe->settings[i].value);
        }
    }
}

static void put_file(Writer *writer, const Recipe *recipe, size_t file_size)
{
    const ProgramSource *source = &recipe->source;
    put_bytes(writer, magic, sizeof magic);
    put_number(writer, FORMAT_VERSION);
    put_number(writer, file_size);
    put_string(writer, source->bytes, source->size);
    put_string(writer, recipe->host_data, recipe->host_data_size);
    put_string(writer, recipe->image.bytes, recipe->image.size);
    put_settings(writer, recipe);

    put_number(writer, source->argument_shapes ? (uint64_t)source->argument_count + 1 : 0);
    for (int i = 0; source->argument_shapes && i < source->argument_count; i++) {
        Shape shape = source->argument_shapes[i];
        put_word(writer, type_name(shape.type));
        put_number(writer, (uint64_t)shape.rank);
        for (int d = 0; d < shape.rank; d++)
            put_number(writer, (uint64_t)shape.dims[d]);
    }
    put_number(writer, writer->bytes ? XXH3_64bits(writer->bytes, writer->size) : 0);
}

Status saved_encode(const Recipe *recipe, void **out_bytes, size_t *out_size)
{
    for (int i = 0; recipe->source.argument_shapes && i < recipe->source.argument_count; i++)
        TRY(status_annotate(buffer_check_shape(recipe->source.argument_shapes[i]), "argument %d",
                            i));
    Writer measure = {0};
    put_file(&measure, recipe, 0);
    Writer writer = {memory_allocate(measure.size)};
    if (!writer.bytes)
        return status_out_of_memory();
    put_file(&writer, recipe, measure.size);
    *out_bytes = writer.bytes;
    *out_size = writer.size;
    return STATUS_OK;
}

Status saved_write(const Recipe *recipe, const char *path)
{
    void *bytes = NULL;
    size_t size = 0;
    TRY(saved_encode(recipe, &bytes, &size));
    int error = atomic_file_write(path, bytes, size);
    memory_free(bytes);
    return error ? status_cannot_write(path, error) : STATUS_OK;
}

/* Past the end it reads zeros, and notes the fault. */
typedef struct {
    Arena *arena;
    const char *at;
    size_t left;
    bool is_faulty;
} SavedReader;

static const char *take_bytes(SavedReader *reader, uint64_t size)
{
    if (size > reader->left) {
        reader->is_faulty = true;
        return NULL;
    }
    reader->at += size;
    reader->left -= size;
    return reader->at - size;
}

static uint64_t number_at(const char *bytes)
{
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return le64toh(number);
}

static uint64_t take_number(SavedReader *reader)
{
    const char *bytes = take_bytes(reader, NUMBER_SIZE);
    return bytes ? number_at(bytes) : 0;
}

/* A count of things that each take a number's room at least. */
static int take_count(SavedReader *reader)
{
    uint64_t count = take_number(reader);
    if (count < INT_MAX / 2 && count <= reader->left / NUMBER_SIZE + 1)
        return (int)count;
    reader->is_faulty = true;
    return 0;
}

static const void *take_string(SavedReader *reader, size_t *out_size)
{
    uint64_t size = take_number(reader);
    const char *bytes = take_bytes(reader, size);
    *out_size = bytes ? size : 0;
    return bytes ? bytes : "";
}

static const char *take_word(SavedReader *reader)
{
    size_t size;
    const char *bytes = take_string(reader, &size);
    return arena_string(reader->arena, bytes, size);
}

static Shape take_shape(SavedReader *reader)
{
    Shape shape = {0};
    const char *type = take_word(reader);
    reader->is_faulty |= !type_from_name(type, strlen(type), &shape.type);
    shape.rank = take_count(reader);
    int64_t *dims = ARENA_ARRAY(reader->arena, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        dims[d] = (int64_t)take_number(reader);
    shape.dims = dims;

    Status status = buffer_check_shape(shape);
    reader->is_faulty |= status_failed(status);
    status_free(status);
    return shape;
}

static void take_recipe(SavedReader *reader, Recipe *recipe)
{
    recipe->source.bytes = take_string(reader, &recipe->source.size);
    recipe->host_data = take_string(reader, &recipe->host_data_size);
    recipe->image.bytes = take_string(reader, &recipe->image.size);

    recipe->setting_count = take_count(reader);
    Setting *settings = ARENA_ARRAY(reader->arena, Setting, recipe->setting_count);
    for (int i = 0; i < recipe->setting_count; i++) {
        settings[i].name = take_word(reader);
        settings[i].value = take_word(reader);
        reader->is_faulty |= !is_saved_setting(settings[i].name);
    }
    recipe->settings = settings;

    int count = take_count(reader) - 1;
    if (count < 0)
        return;
    Shape *shapes = ARENA_ARRAY(reader->arena, Shape, count);
    for (int i = 0; i < count; i++)
        shapes[i] = take_shape(reader);
    recipe->source.argument_shapes = shapes;
    recipe->source.argument_count = count;
}

bool saved_is_executable(const void *bytes, size_t size)
{
    /* A file that was cut inside its magic is still ours to refuse. */
    return size > 1 && memcmp(bytes, magic, size < sizeof magic ? size : sizeof magic) == 0;
}

static Status check_envelope(const char *bytes, size_t size)
{
    if (!saved_is_executable(bytes, size))
        return status_error(CODE_INVALID_ARGUMENT, "this is not a saved executable");
    if (size < HEADER_SIZE + NUMBER_SIZE)
        return status_error(CODE_DATA_LOSS, "the saved executable is truncated");
    uint64_t version = number_at(bytes + NUMBER_SIZE), whole = number_at(bytes + 2 * NUMBER_SIZE);
    if (version > FORMAT_VERSION)
        return status_error(CODE_FAILED_PRECONDITION,
                            "the executable was saved in format %" PRIu64
                            ", and this xla-exec reads formats up to %d",
                            version, FORMAT_VERSION);
    if (size < whole)
        return status_error(CODE_DATA_LOSS,
                            "the saved executable is truncated: %zu of %" PRIu64 " bytes", size,
                            whole);
    if (XXH3_64bits(bytes, size - NUMBER_SIZE) != number_at(bytes + size - NUMBER_SIZE))
        return status_error(CODE_DATA_LOSS, "the saved executable is corrupt: wrong checksum");
    return STATUS_OK;
}

Status saved_decode(Arena *arena, const ProgramSource *file, Recipe *out_recipe)
{
    *out_recipe = (Recipe){.source.file_name = file->file_name};
    Status status = check_envelope(file->bytes, file->size);
    if (!status_failed(status)) {
        SavedReader reader = {arena, (const char *)file->bytes + HEADER_SIZE,
                              file->size - HEADER_SIZE - NUMBER_SIZE};
        take_recipe(&reader, out_recipe);
        if (reader.is_faulty || reader.left > 0)
            status = status_error(CODE_DATA_LOSS, "the saved executable is corrupt");
    }
    return file->file_name ? status_annotate(status, "%s", file->file_name) : status;
}
