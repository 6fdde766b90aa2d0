/* Shows a host what is inside an executable. */
#include "base/memory.h"
#include "compiler/object.h"
#include "compiler/saved.h"
#include "hlo/print/graphviz.h"
#include "hlo/print/printer.h"
#include "hosts/abi/launch.h"

static Status check_whole(const Executable *executable)
{
    if (executable->recipe->op_limit != 0)
        return status_error(CODE_FAILED_PRECONDITION, "a program with an op_limit cannot be saved");
    if (executable->recipe->weight_count > 0)
        return status_error(CODE_FAILED_PRECONDITION, "a program with weights cannot be saved");
    return STATUS_OK;
}

Status abi_save(const Executable *executable, const char *path)
{
    TRY(check_whole(executable));
    return saved_write(executable->recipe, path);
}

static Status write_saved(const Executable *executable, xp_writer writer, void *context)
{
    void *bytes;
    size_t size;
    TRY(check_whole(executable));
    TRY(saved_encode(executable->recipe, &bytes, &size));
    Status status = abi_take_status(writer(context, bytes, size));
    memory_free(bytes);
    return status;
}

/* Listings slow a compile down, so the program is compiled again for whoever asks for one. */
static Status write_listing(const Executable *executable, xp_view view, xp_writer writer,
                            void *context)
{
    Recipe recipe = *executable->recipe;
    recipe.wants_listings = true;
    Executable *listed;
    TRY(compiler_compile(executable->platform, &recipe, &listed));
    const char *text = view == XP_VIEW_CODE ? listed->code_listing : listed->memory_listing;
    Status status = text ? abi_take_status(writer(context, text, strlen(text)))
                         : status_error(CODE_FAILED_PRECONDITION,
                                        "the evaluator has no code and no memory plan");
    executable_release(listed);
    return status;
}

typedef struct {
    const Executable *executable;
    xp_view view;
    Text text;
} ViewPrinting;

static Status print_view(void *context)
{
    ViewPrinting *printing = context;
    const HloModule *module = printing->executable->module;
    if (printing->view == XP_VIEW_HEADER)
        object_print_header(&printing->text, printing->executable);
    else if (printing->view == XP_VIEW_GRAPHVIZ)
        hlo_print_graphviz(&printing->text, module);
    else
        hlo_print_module(&printing->text, module, (HloPrintOptions){.locations = true});
    return STATUS_OK;
}

static Status write_text(const Executable *executable, xp_view view, xp_writer writer,
                         void *context)
{
    ViewPrinting printing = {executable, view};
    TRY(arena_build(&printing.text.arena, print_view, &printing));
    Status status =
        abi_take_status(writer(context, printing.text.characters, printing.text.length));
    arena_destroy(printing.text.arena);
    return status;
}

static Status write_object(const Executable *executable, xp_view view, xp_writer writer,
                           void *context)
{
    Pieces pieces = executable->object.pieces;
    if (pieces.count == 0)
        return status_error(CODE_FAILED_PRECONDITION, "it was compiled with no object_name");
    if (view == XP_VIEW_HEADER)
        return write_text(executable, view, writer, context);
    for (int i = 0; i < pieces.count; i++)
        TRY(abi_take_status(writer(context, pieces.at[i].bytes, pieces.at[i].size)));
    return STATUS_OK;
}

Status abi_write_view(Executable *executable, xp_view view, xp_writer writer, void *context)
{
    switch (view) {
    case XP_VIEW_SAVED: return write_saved(executable, writer, context);
    case XP_VIEW_HLO:
    case XP_VIEW_GRAPHVIZ: return write_text(executable, view, writer, context);
    case XP_VIEW_OBJECT:
    case XP_VIEW_HEADER: return write_object(executable, view, writer, context);
    case XP_VIEW_MEMORY:
    case XP_VIEW_CODE: return write_listing(executable, view, writer, context);
    default: return status_error(CODE_UNIMPLEMENTED, "there is no view %d", view);
    }
}
