/* What the parts of the bytecode reader share: bytecode.c reads the sections and the ops, and the
 * others decode an attribute or a type when it is first asked for. */
#pragma once

#include "import/stablehlo/mlir.h"

typedef enum { DIALECT_BUILTIN, DIALECT_VHLO, DIALECT_SDY, DIALECT_OTHER } Dialect;

/* An attribute or a type. */
typedef struct {
    MlirString bytes;
    Dialect dialect;
    bool is_text; /* its dialect has no binary form for it */
    union {
        MlirAttribute *attribute;
        const MlirType *type;
    };
} BytecodeEntry;

typedef struct {
    Mlir *mlir;
    const uint8_t *start;
    uint64_t version;
    VECTOR(MlirString) strings, properties, resources;
    VECTOR(BytecodeEntry) attributes, types;
} Bytecode;

typedef struct {
    Bytecode *file;
    const uint8_t *at, *end;
} Cursor;

_Noreturn void cursor_fail(const Cursor *cursor, const char *what);

static inline Cursor cursor_over(Bytecode *file, MlirString bytes)
{
    const uint8_t *at = (const uint8_t *)bytes.at;
    return (Cursor){file, at, at + bytes.length};
}

MlirString cursor_bytes(Cursor *cursor, uint64_t count);
uint8_t cursor_byte(Cursor *cursor);
uint64_t cursor_varint(Cursor *cursor);
int64_t cursor_signed(Cursor *cursor);
/* The length of a list, each item of which takes at least a byte. */
int cursor_count(Cursor *cursor);
IntList cursor_signed_list(Cursor *cursor);
/* Checks an index into a table of `count` items. */
int cursor_check_index(const Cursor *cursor, uint64_t index, int count);
MlirString cursor_string(Cursor *cursor);

MlirAttribute *bytecode_attribute(const Cursor *cursor, uint64_t index);
const MlirType *bytecode_type(const Cursor *cursor, uint64_t index);
/* What follows the code of one of Shardy's attributes. */
MlirAttribute *bytecode_shardy_attribute(Cursor *cursor, uint64_t code);

/* An attribute that must be a string. */
MlirAttribute *cursor_name(Cursor *cursor);
/* The entries of an MLIR_ARRAY or an MLIR_DICTIONARY. */
MlirAttribute *cursor_collection(Cursor *cursor, MlirAttributeKind kind);

static inline MlirAttribute *cursor_attribute(Cursor *cursor)
{
    return bytecode_attribute(cursor, cursor_varint(cursor));
}

static inline MlirAttribute *cursor_optional_attribute(Cursor *cursor)
{
    uint64_t flagged = cursor_varint(cursor);
    return flagged & 1 ? bytecode_attribute(cursor, flagged >> 1) : NULL;
}

static inline const MlirType *cursor_type(Cursor *cursor)
{
    return bytecode_type(cursor, cursor_varint(cursor));
}
