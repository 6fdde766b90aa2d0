/* The header of an object file: what a C program needs to know to call it. */
#include <inttypes.h>

#include "compiler/object.h"
#include "runtime/calls/lapack/lapack.h"

typedef struct {
    Text *text;
    const Executable *executable;
    const char *name, *prefix; /* of its functions, and of its macros */
} Header;

static const char *in_capitals(Arena *arena, const char *name)
{
    char *capitals = arena_string(arena, name, strlen(name));
    for (char *at = capitals; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    return capitals;
}

/* A question mark could begin a trigraph. */
static void print_string(Text *text, const char *string)
{
    text_print(text, "\"");
    for (const uint8_t *at = (const uint8_t *)string; *at; at++)
        text_print(text, *at < ' ' || *at > '~' || strchr("\"\\?", *at) ? "\\%03o" : "%c", *at);
    text_print(text, "\"");
}

/* Arrays */

/* A complex number is two of these, and a float that C lacks is its bits. */
static const char *c_type(Arena *arena, ElementType type)
{
    ElementType part = type_is_complex(type) ? type_real_part(type) : type;
    if (part == TYPE_F32 || part == TYPE_F64)
        return part == TYPE_F32 ? "float" : "double";
    bool is_signed = type_kind(type) == KIND_SIGNED && type_bits(type) >= 8;
    return text_format(arena, "%sint%d_t", is_signed ? "" : "u",
                       type == TYPE_TOKEN ? 8 : 8 * type_size(type));
}

static void print_array(const Header *header, const char *role, int index, const char *name,
                        Shape shape)
{
    Text *text = header->text;
    const char *macro = text_format(text->arena, "#define %s_%s_%d", header->prefix, role, index);
    text_print(text, "\n%s_NAME ", macro);
    print_string(text, name ? name : "");
    text_print(text, "\n%s_SHAPE \"%s\"\n", macro, shape_string(text->arena, shape));
    text_print(text, "%s_TYPE %s\n", macro, c_type(text->arena, shape.type));
    text_print(text, "%s_RANK %d\n", macro, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        text_print(text, "%s_DIM_%d %" PRId64 "\n", macro, d, shape.dims[d]);
    text_print(text, "%s_SIZE %" PRId64 "\n", macro, shape_byte_size(shape));
}

/* After the arrays come the true sizes of their bounded dimensions. */
static void print_arrays(const Header *header, const char *role, int count, const Shape *shapes,
                         const HloPort *ports, int total)
{
    Text *text = header->text;
    text_print(text, "\n#define %s_%s_COUNT %d\n", header->prefix, role, total);
    for (int i = 0; i < count; i++) {
        print_array(header, role, i, ports[i].name, shapes[i]);
        if (ports != header->executable->module->parameter_ports && ports[i].aliased_parameter >= 0)
            text_print(text, "#define %s_%s_%d_REPLACES %d\n", header->prefix, role, i,
                       ports[i].aliased_parameter);
    }
    for (int i = 0, next = count; i < count; i++)
        for (int d = 0; d < shapes[i].rank; d++)
            if (shapes[i].bounded >> d & 1)
                print_array(header, role, next++,
                            text_format(text->arena, "the size of array %d in dimension %d", i, d),
                            shape_scalar(TYPE_S32));
}

/* Functions */

static void print_kernels(const Header *header)
{
    Text declared = {header->text->arena};
    ObjectKernels kernels = object_list_kernels(declared.arena, header->executable->module);
    for (int i = 0; i < kernels.count; i++)
        if (!lapack_find_target(kernels.at[i].target, &(CustomCallTarget){0}))
            text_print(&declared,
                       "struct xp_error *%s(void *context, const struct xp_kernel_call *call);\n",
                       kernels.at[i].symbol);
    if (declared.length > 0)
        text_print(header->text,
                   "\n/* Your program defines these, as it would the `run` of an xp_kernel in "
                   "xla_plugin.h. */\n"
                   "struct xp_error;\nstruct xp_kernel_call;\n%s",
                   text_string(&declared));
}

static void print_functions(const Header *header)
{
    text_print(
        header->text,
        "\n"
        "/* Returns 0, or one of the errors in xla_exec_runtime.h. Arrays are dense and row-major. "
        "They\n"
        " * and the workspace are aligned to 64 bytes, and none overlaps another, except that a "
        "result\n"
        " * may be the argument that it REPLACES. Threads may call this at once, with a workspace "
        "each. */\n"
        "int %s_run(const void *const *arguments, void *const *results, void *workspace);\n"
        "\n"
        "/* The same, with the work shared among at most %s_THREAD_COUNT threads. */\n"
        "struct xla_exec_threads;\n"
        "int %s_run_parallel(const void *const *arguments, void *const *results, void *workspace,\n"
        "    const struct xla_exec_threads *threads);\n",
        header->name, header->prefix, header->name);
}

void object_print_header(Text *text, const Executable *executable)
{
    const char *name = executable->recipe->object.name, *prefix = in_capitals(text->arena, name);
    const Header header = {text, executable, name, prefix};
    const Signature *signature = &executable->signature;
    const HloModule *module = executable->module;
    const Plan *plan = &executable->plan;
    text_print(
        text,
        "/* Made by xla-exec " PACKAGE_VERSION ". Link its object file with\n"
        " * $(pkg-config --static --libs xla-exec-runtime). Every SIZE is in bytes. */\n"
        "#ifndef XLA_EXEC_MODEL_%s_H\n#define XLA_EXEC_MODEL_%s_H\n\n#include <stdint.h>\n\n",
        name, name);
    text_print(text, "#define %s_ISA \"%s\"\n", prefix, executable->object.isa);
    text_print(text, "#define %s_THREAD_COUNT %d\n", prefix, executable->object.thread_count);
    text_print(text, "#define %s_WORKSPACE_SIZE %" PRId64 "\n", prefix, plan_workspace_size(plan));
    print_arrays(&header, "ARGUMENT", signature->parameter_count, signature->parameters,
                 module->parameter_ports, plan->parameter_count);
    print_arrays(&header, "RESULT", signature->result_count, signature->results,
                 module->result_ports, plan->result_count);
    text_print(text, "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    print_functions(&header);
    print_kernels(&header);
    text_print(text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}
