/* xla-host compile */
#include <string.h>

#include "tool/program.h"

typedef struct {
    const Program *program;
    xp_view view;
} Output;

static xp_error *write_view(FILE *file, void *context)
{
    const Output *output = context;
    const Program *program = output->program;
    return program->device->plugin->launch->write_view(program->executable, output->view,
                                                       file_writer, file);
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
    Program program;
    TRY(program_open_object(invocation, name, &program));
    REQUIRE_ENTRY(program.device->plugin, launch, write_view);
    TRY(file_write(path, write_view, &(Output){&program, XP_VIEW_OBJECT}));
    return file_write(scope_format(invocation->scope, "%.*s.h", (int)length - 2, path), write_view,
                      &(Output){&program, XP_VIEW_HEADER});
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
