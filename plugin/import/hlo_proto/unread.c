/* Sees that a message holds nothing of consequence that the reader would pass over. */
#include "base/integer.h"
#include "import/hlo_proto/reader.h"

static const struct {
    const ProtobufCMessageDescriptor *message;
    uint32_t number;     /* or 0, for any */
    const char *refused; /* its name, or NULL if it is harmless */
} unread_fields[] = {
#define DESCRIPTIVE(message) {&hlo_wire__##message##__descriptor},
#define HARMLESS(message, number, name) {&hlo_wire__##message##__descriptor, number},
#define REFUSED(message, number, name) {&hlo_wire__##message##__descriptor, number, #name},
#include "import/hlo_proto/unread.def"
};

/* XLA writes many empty messages and zeros, which mean what their absence does. */
static bool says_nothing(const ProtobufCMessageUnknownField *field)
{
    size_t at = 0;
    if (field->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return field->len == 1;
    while (at < field->len && field->data[at] == 0)
        at++;
    return at == field->len;
}

static Status check_field(const ProtobufCMessageDescriptor *message,
                          const ProtobufCMessageUnknownField *field)
{
    if (says_nothing(field))
        return STATUS_OK;
    for (int i = 0; i < COUNT_OF(unread_fields); i++) {
        uint32_t number = unread_fields[i].number;
        if (unread_fields[i].message != message || (number && number != field->tag))
            continue;
        const char *name = unread_fields[i].refused;
        return name ? status_error(CODE_UNIMPLEMENTED, "%s is not supported", name) : STATUS_OK;
    }
    return status_error(CODE_UNIMPLEMENTED,
                        "field %u of the HloModuleProto's %s is not known to this version of "
                        "xla-exec, and may change what the program means",
                        field->tag, message->short_name);
}

Status wire_check_unread(const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    for (unsigned i = 0; i < message->n_unknown_fields; i++)
        TRY(check_field(descriptor, &message->unknown_fields[i]));
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        const void *place = (const char *)message + field->offset;
        const ProtobufCMessage *const *parts = place;
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            parts = *(const ProtobufCMessage *const *const *)place;
            count = *(const size_t *)((const char *)message + field->quantifier_offset);
        }
        for (size_t part = 0; part < count && parts[part]; part++)
            TRY(wire_check_unread(parts[part]));
    }
    return STATUS_OK;
}
