#include "compiler/dump.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/os.h"
#include "common/atomic_file.h"
#include "hlo/print/printer.h"

enum { LONGEST_NAME = 80 };

static Status cannot_dump(const char *path, int error)
{
    return status_annotate(status_cannot_write(path, error), "option dump");
}

static Status make_folders(char *path)
{
    for (char *end = path + 1;; end++) {
        char separator = *end;
        if (separator != '/' && separator != '\0')
            continue;
        *end = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return cannot_dump(path, errno);
        *end = separator;
        if (separator == '\0')
            return STATUS_OK;
    }
}

Status dump_begin(Arena *arena, const char *folder, Dump *out_dump)
{
    static atomic_int compile_count;
    *out_dump = (Dump){arena};
    if (!*folder)
        return STATUS_OK;
    out_dump->prefix = text_format(arena, "%s/%d.%04d", folder, os_process_id(), compile_count++);
    return make_folders(arena_string(arena, folder, strlen(folder)));
}

Status dump_bytes(Dump *dump, const char *name, const void *bytes, size_t size)
{
    if (!dump->prefix)
        return STATUS_OK;
    const char *path = text_format(dump->arena, "%s.%02d.%s", dump->prefix, dump->step++, name);
    int error = atomic_file_write(path, bytes, size);
    return error ? cannot_dump(path, error) : STATUS_OK;
}

/* A module's name is the user's, and must not steer a path. */
static const char *plain_name(Arena *arena, const char *name)
{
    char *plain = arena_string(arena, name, strnlen(name, LONGEST_NAME));
    for (char *at = plain; *at; at++) {
        bool is_letter = (*at | ' ') >= 'a' && (*at | ' ') <= 'z';
        if (!is_letter && (*at < '0' || *at > '9'))
            *at = '_';
    }
    return plain;
}

Status dump_module(Dump *dump, const char *stage, const HloModule *module)
{
    if (!dump->prefix)
        return STATUS_OK;
    Text text = {arena_create_child(dump->arena)};
    hlo_print_module(&text, module, (HloPrintOptions){.locations = true});
    const char *name =
        text_format(text.arena, "%s.%s.hlo", plain_name(text.arena, module->name), stage);
    Status status = dump_bytes(dump, name, text.characters, text.length);
    arena_destroy(text.arena);
    return status;
}
