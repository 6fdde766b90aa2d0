/* Decodes the attributes of Shardy, the dialect that says how arrays lie across devices. Each
 * becomes the string that Shardy would print, such as <@mesh, [{"x"}, {?}]>, for shardy.c to read.
 */
#include "import/stablehlo/bytecode/bytecode.h"

#include <inttypes.h>

#include "import/stablehlo/convert/shardy.h"

/* Attributes are shared, so a short file could otherwise spell a sharding of any length. */
enum { MAX_SHARDY_TEXT = 1 << 16 };

static void spell(Text *text, MlirString string)
{
    text_append(text, string.at, string.length);
}

/* Appends a list of Shardy attributes, each of which has already become its text. */
static void spell_list(Cursor *cursor, Text *text, const char *opening, const char *closing)
{
    text_print(text, "%s", opening);
    for (int i = 0, count = cursor_count(cursor); i < count; i++) {
        text_print(text, "%s", i ? ", " : "");
        spell(text, cursor_name(cursor)->string);
        if (text->length > MAX_SHARDY_TEXT)
            cursor_fail(cursor, "a sharding is too long");
    }
    text_print(text, "%s", closing);
}

static void spell_mesh(Cursor *cursor, Text *text)
{
    spell_list(cursor, text, "<[", "]");
    IntList devices = cursor_signed_list(cursor);
    for (int i = 0; i < devices.count; i++)
        text_print(text, "%s%" PRId64, i ? ", " : ", device_ids=[", devices.at[i]);
    text_print(text, "%s>", devices.count ? "]" : "");
}

static void spell_sharding(Cursor *cursor, Text *text, bool has_unreduced_axes)
{
    MlirString mesh = cursor_name(cursor)->string;
    text_print(text, "%s", mesh.length && mesh.at[0] == '<' ? "<mesh" : "<@");
    spell(text, mesh);
    spell_list(cursor, text, ", [", "]");
    spell_list(cursor, text, ", replicated={", "}");
    if (has_unreduced_axes)
        spell_list(cursor, text, ", unreduced={", "}");
    text_print(text, ">");
}

MlirAttribute *bytecode_shardy_attribute(Cursor *cursor, uint64_t code)
{
    enum {
        MANUAL_AXES,
        MESH_AXIS,
        MESH,
        SUB_AXIS,
        AXIS,
        DIMENSION,
        SHARDING,
        SHARDINGS,
        SHARDING_WITH_UNREDUCED = 15,
        SHARDINGS_WITH_UNREDUCED
    };
    Text text = {.arena = cursor->file->mlir->scratch};
    const MlirAttribute *part;
    switch (code) {
    case MANUAL_AXES:
        text_print(&text, "{");
        for (int count = cursor_count(cursor); count > 0 && text.length < MAX_SHARDY_TEXT;
             count--) {
            shardy_spell_name(&text, cursor_name(cursor)->string);
            text_print(&text, "%s", count > 1 ? ", " : "");
        }
        text_print(&text, "}");
        break;
    case MESH_AXIS:
        shardy_spell_name(&text, cursor_string(cursor));
        text_print(&text, "=%" PRId64, cursor_signed(cursor));
        break;
    case MESH: spell_mesh(cursor, &text); break;
    case SUB_AXIS:
        text_print(&text, ":(%" PRId64 ")", cursor_signed(cursor));
        text_print(&text, "%" PRId64, cursor_signed(cursor));
        break;
    case AXIS:
        shardy_spell_name(&text, cursor_string(cursor));
        part = cursor_optional_attribute(cursor);
        if (part && part->kind == MLIR_STRING)
            spell(&text, part->string);
        break;
    case DIMENSION:
        spell_list(cursor, &text, "{", "");
        text_print(&text, "%s}", cursor_byte(cursor) ? "" : text.length > 1 ? ", ?" : "?");
        break;
    case SHARDING:
    case SHARDING_WITH_UNREDUCED: spell_sharding(cursor, &text, code != SHARDING); break;
    case SHARDINGS:
    case SHARDINGS_WITH_UNREDUCED: return cursor_collection(cursor, MLIR_ARRAY);
    default: return mlir_new_attribute(cursor->file->mlir, (MlirAttribute){MLIR_OPAQUE});
    }
    return mlir_new_string(cursor->file->mlir, mlir_string(text_string(&text)));
}
