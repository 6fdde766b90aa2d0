/* The reader of HloModuleProto. Private to this folder. */
#pragma once

#include "base/protobuf.h"
#include "base/table.h"
#include "import/hlo_proto/hlo.pb-c.h"
#include "import/xla/xla.h"

typedef struct {
    Arena *arena;   /* the module's */
    Arena *scratch; /* holds the unpacked messages */
    HloModule *module;
    const HloWire__Module *wire;
    const HloWire__Sources *sources; /* or NULL */
    const char **files;              /* its file names, in the module's arena */
    Table computations, shapes;
} ProtoReader;

Status wire_damaged(const char *what);

/* A message that is absent counts as one with nothing set. */
#define OR_EMPTY(message) ((message) ? (message) : &(const __typeof__(*(message))){0})

/* A repeated int64 of a message, copied. A whole message is under 2 GiB, so its count is an int. */
#define WIRE_LIST(arena, message, field) \
    int_list_copy((arena), (IntList){(int)(message)->n_##field, (message)->field})

/* values.c */
Status read_shape(ProtoReader *reader, ProtobufCBinaryData bytes, XlaShape *out_shape);
Status read_shape_list(ProtoReader *reader, size_t count, const ProtobufCBinaryData *shapes,
                       XlaShape *out_tuple);
Status read_constant(ProtoReader *reader, HloBuilder *builder, const HloWire__Literal *literal,
                     HloInstruction **out_constant);
XlaAliases read_aliases(ProtoReader *reader, size_t count, HloWire__Alias *const *aliases);

/* sharding.c */
Status read_sharding(ProtoReader *reader, const HloWire__Sharding *sharding,
                     const HloSharding **out_sharding);
Status read_mesh_groups(ProtoReader *reader, const HloWire__MeshGroups *groups, IntList *out_rows);

/* unread.c: fails if `message`, or one in it, has a field that matters and that we do not read. */
Status wire_check_unread(const ProtobufCMessage *message);

/* attributes.c */
Status read_attributes(ProtoReader *reader, const HloWire__Instruction *wire, XlaInstruction *xla);
