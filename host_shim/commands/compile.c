/* xla-host compile */
#include <string.h>
#include <sys/stat.h>

#include "tool/program.h"

typedef struct {
    const Program *program;
    xp_view view;
    const char *header_path; /* of an object file */
} Output;

static xp_error *write_view(FILE *file, void *context)
{
    const Output *output = context;
    const Program *program = output->program;
    return program->device->plugin->launch->write_view(program->executable, output->view,
                                                       file_writer, file);
}

/* The header is written before the object is put in place, so a failure leaves both as they were.
 */
static xp_error *write_object(FILE *file, void *context)
{
    const Output *object = context;
    TRY(write_view(file, context));
    if (fflush(file) != 0 || ferror(file))
        return NULL; /* whoever closes it reports that */
    return file_write(object->header_path, write_view, &(Output){object->program, XP_VIEW_HEADER});
}

/* The user did not name this file, so it must not be one of theirs. */
static xp_error *check_header(Scope *scope, const char *path)
{
    static const char start[] = "/* Made by xla-exec ";
    struct stat facts;
    if (stat(path, &facts) != 0 || facts.st_size == 0)
        return NULL;
    Bytes old;
    TRY(file_read(scope, path, &old));
    if (old.size >= strlen(start) && memcmp(old.at, start, strlen(start)) == 0)
        return NULL;
    return xh_error(XP_ALREADY_EXISTS, "%s was not made by xla-exec, and would be replaced", path);
}

/* For FOLDER/model.o, the header is FOLDER/model.h, and the name is model unless one is given. */
static xp_error *compile_object(Invocation *invocation, const char *path)
{
    size_t length = strlen(path);
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    if (strlen(file) < 3 || strcmp(path + length - 2, ".o") != 0)
        return xh_error(CODE_USAGE, "with --object, -o names a file that ends in .o");
    const char *name = flag_value(invocation, "name");
    if (!name)
        name = scope_format(invocation->scope, "%.*s", (int)strlen(file) - 2, file);
    const char *header = scope_format(invocation->scope, "%.*s.h", (int)length - 2, path);
    TRY(check_header(invocation->scope, header));
    Program program;
    TRY(program_open_object(invocation, name, &program));
    REQUIRE_ENTRY(program.device->plugin, launch, write_view);
    return file_write(path, write_object, &(Output){&program, XP_VIEW_OBJECT, header});
}

static xp_error *compile(Invocation *invocation)
{
    const char *path = flag_value(invocation, "out");
    if (!path)
        return xh_error(CODE_USAGE, "compile needs -o FILE");
    if (flag_value(invocation, "object"))
        return compile_object(invocation, path);
    if (flag_value(invocation, "name") || flag_value(invocation, "weights"))
        return xh_error(CODE_USAGE, "--name and --weights go with --object");
    Program program;
    TRY(program_open(invocation, &program));
    REQUIRE_ENTRY(program.device->plugin, launch, write_view);
    return file_write(path, write_view, &(Output){&program, XP_VIEW_SAVED});
}

const Command command_compile = {
    "compile",
    PROGRAM_OPERANDS " -o FILE",
    "Compile a program, and save the executable or an object file",
    "The other commands take FILE like any program. A program with symbolic dimensions\n"
    "needs an INPUT for each argument, of which a shape such as f32[8,3] is enough.",
    (const Flag[]){
        {"out", "FILE", "where to save it", 'o'},
        {"object", NULL, "write an object file for a C program, and its header beside it"},
        {"name", "NAME", "with --object: its function is NAME_run (the file's name)"},
        {"weights", "INPUT", "with --object: make these arguments constants; repeatable"},
        DEVICE_FLAGS,
        ARCH_FLAG,
        {0}},
    compile,
};
