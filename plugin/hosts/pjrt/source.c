/* The program that an executable gives back. Hosts parse it with XLA, which does not know our fused
 * HLO, so they get their own: MLIR as it came, and a proto with the config that XLA wants. */
#include "base/protobuf.h"
#include "hosts/pjrt/grid.h"

typedef struct {
    const Executable *executable;
    PjrtProgram *answer;
    Arena *arena;
} SourceRequest;

static Status give(PjrtProgram *answer, const char *format, const void *bytes, size_t size)
{
    if (answer->code && answer->code_size < size)
        return status_error(CODE_INVALID_ARGUMENT, "the program needs %zu bytes", size);
    if (answer->code)
        memcpy(answer->code, bytes, size);
    answer->code_size = size;
    answer->format = format;
    answer->format_size = strlen(format);
    return STATUS_OK;
}

static Status give_configured(void *context)
{
    const SourceRequest *request = context;
    const Recipe *recipe = request->executable->recipe;
    const HloModule *compiled = request->executable->module;
    ProtobufCBinaryData module = {recipe->source.size, (uint8_t *)recipe->source.bytes};
    const Pjrt__Outline *outline =
        protobuf_unpack(request->arena, &pjrt__outline__descriptor, module);
    if (!outline || outline->signature.len == 0)
        return status_error(CODE_UNIMPLEMENTED,
                            "only an HloModuleProto with its program shape can be given back");
    Pjrt__Config config = {
        PROTOBUF_C_MESSAGE_INIT(&pjrt__config__descriptor), .signature = outline->signature,
        .replica_count = compiled->replica_count, .partition_count = compiled->partition_count,
        .is_divided = recipe->grid.is_divided};
    Pjrt__Configured configured = {PROTOBUF_C_MESSAGE_INIT(&pjrt__configured__descriptor),
                                   .module = module, .config = &config};
    ProtobufCBinaryData bytes = protobuf_pack(request->arena, &configured.base);
    return give(request->answer, "hlo_with_config", bytes.data, bytes.len);
}

Status pjrt_program_source(PjrtGetObject *args)
{
    const PjrtExecutable *program = args->object;
    const ProgramSource *source = &program->executable->recipe->source;
    SourceRequest request = {program->executable, (PjrtProgram *)args->result};
    if (!request.answer)
        return status_error(CODE_INVALID_ARGUMENT, "the program is null");
    if (!import_is_proto(source))
        return give(request.answer, "mlir", source->bytes, source->size);
    TRY(arena_build(&request.arena, give_configured, &request));
    arena_destroy(request.arena);
    return STATUS_OK;
}
