/* Every entry point survives null arguments, and shorter and longer structs. */
#include <stdio.h>

#include "hosts/abi/fixture.h"

ABI_SUITE(arguments);

static int victim, position, entry_count;

static void *unless_victim(const void *pointer)
{
    return position++ == victim ? NULL : (void *)pointer;
}

static int count_pointers(const char *call)
{
    int count = 0;
    for (const char *at = call; (at = strstr(at, "P(")); at++)
        count++;
    return count;
}

/* Makes the call once for each P(), with that argument null. */
#define P(pointer) unless_victim(pointer)
#define REFUSES_NULL(call)                                                                  \
    for (entry_count++, victim = 0; position = 0, victim < count_pointers(#call); victim++) \
    check_fails(call, XP_INVALID_ARGUMENT, "null", #call)
#define IGNORES_NULL(function) (entry_count++, function(NULL))

/* A function that is added to a table must be added here too. */
#define EXPECT_ALL_OF(table) cr_assert_eq(entry_count, (int)(sizeof *(table) / sizeof(void *) - 1))

static xp_error *succeed(void *context, const xp_error *failure)
{
    (void)context, (void)failure;
    return NULL;
}

static union {
    xp_platform *platform;
    xp_device *device;
    xp_buffer *buffer;
    xp_stream *stream;
    xp_event *event;
    xp_timer *timer;
    xp_executable *executable;
    xp_profile *profile;
    void *data;
    int32_t count;
    int64_t size;
    bool truth;
} out;

/* Room for any struct that an entry point fills. */
static struct {
    size_t size;
    unsigned char members[2048];
} room = {sizeof room};

Test(arguments, the_factory_refuses_null)
{
    REFUSES_NULL(factory->create_platform(P("xla_exec"), 1, P(&((xp_option){P("threads"), P("1")})),
                                          P(&out)));
    IGNORES_NULL(factory->destroy_platform);
    REFUSES_NULL(factory->count_devices(P(platform), P(&out)));
    REFUSES_NULL(factory->get_device(P(platform), 0, P(&out)));
    REFUSES_NULL(factory->describe_device(P(device), P(&room)));
    REFUSES_NULL(factory->memory_stats(P(device), P(&room)));
    REFUSES_NULL(factory->add_listener(P(platform), P(succeed), NULL));
    REFUSES_NULL(factory->remove_listener(P(platform), P(succeed), NULL));
    EXPECT_ALL_OF(factory);
}

Test(arguments, the_executor_refuses_null)
{
    xp_buffer *buffer = allocate(BYTES(4));
    xp_stream *stream = new_stream();
    xp_event *event = close_gate(stream);
    xp_timer *timer;
    OK(executor->start_timer(stream, &timer));
    REFUSES_NULL(
        executor->allocate(P(device), P(&((xp_shape){XP_U8, 1, P(&(int64_t){4})})), P(&out)));
    REFUSES_NULL(executor->sub_buffer(P(buffer), 0, P(BYTES(1)), P(&out)));
    REFUSES_NULL(executor->address(P(buffer), P(&out)));
    REFUSES_NULL(executor->allocate_host_memory(P(device), 4, P(&out)));
    REFUSES_NULL(executor->free_host_memory(P(device), &out));
    REFUSES_NULL(executor->register_host_memory(P(device), P(&out), 4));
    REFUSES_NULL(executor->unregister_host_memory(P(device), P(&out)));
    REFUSES_NULL(executor->map_host_memory(P(device), P(&out), P(BYTES(1)), P(&out)));
    REFUSES_NULL(executor->can_access_peer(P(device), P(other_device), P(&out)));
    REFUSES_NULL(executor->enable_peer_access(P(device), P(other_device)));
    REFUSES_NULL(executor->copy_to_device(stream, P(buffer), 0, P(&out), 4));
    REFUSES_NULL(executor->copy_from_device(stream, P(&out), P(buffer), 0, 4));
    REFUSES_NULL(executor->copy_between(stream, P(buffer), 0, P(buffer), 0, 4));
    REFUSES_NULL(executor->fill_zero(stream, P(buffer), 0, 4));
    REFUSES_NULL(executor->fill_8(stream, P(buffer), 0, 4, 1));
    REFUSES_NULL(executor->fill_32(stream, P(buffer), 0, 4, 1));
    REFUSES_NULL(executor->create_stream(P(device), P(&out)));
    IGNORES_NULL(executor->destroy_stream);
    REFUSES_NULL(executor->add_callback(P(stream), P(succeed), NULL));
    REFUSES_NULL(executor->wait_for_event(P(stream), P(event)));
    REFUSES_NULL(executor->wait_for_stream(P(stream), P(stream)));
    REFUSES_NULL(executor->recover_stream(P(stream)));
    REFUSES_NULL(executor->synchronize_stream(P(stream)));
    REFUSES_NULL(executor->synchronize_device(P(device)));
    REFUSES_NULL(executor->record_event(P(stream), P(&out)));
    REFUSES_NULL(executor->create_event(P(device), P(&out)));
    REFUSES_NULL(executor->complete_event(P(event), NULL));
    REFUSES_NULL(executor->poll_event(P(event), P(&out)));
    REFUSES_NULL(executor->await_event(P(event)));
    IGNORES_NULL(executor->release_event);
    REFUSES_NULL(executor->start_timer(P(stream), P(&out)));
    REFUSES_NULL(executor->stop_timer(P(stream), P(timer)));
    REFUSES_NULL(executor->read_timer(P(timer), P(&out)));
    IGNORES_NULL(executor->release_timer);
    EXPECT_ALL_OF(executor);
    executor->release_timer(timer);
}

Test(arguments, the_transfer_manager_refuses_null)
{
    const int64_t four = 4;
    xp_buffer *buffer = allocate(BYTES(4)), *tuple;
    OK(transfer->make_tuple(device, 1, &buffer, &tuple));
    keep(tuple);
    REFUSES_NULL(
        transfer->to_device(P(device), P(&((xp_literal){XP_U8, 1, P(&four), P(&out)})), P(&out)));
    REFUSES_NULL(transfer->from_device(P(buffer), P(&((xp_literal){XP_U8, 1, P(&four), P(&out)}))));
    REFUSES_NULL(transfer->describe_buffer(P(buffer), P(&room)));
    IGNORES_NULL(transfer->release_buffer);
    REFUSES_NULL(transfer->byte_size(
        P(device), P(&((xp_shape){XP_TUPLE, 1, .elements = P(BYTES(1))})), P(&out)));
    REFUSES_NULL(transfer->make_tuple(P(device), 1, P(&(void *){P(buffer)}), P(&out)));
    REFUSES_NULL(transfer->tuple_elements(P(tuple), 1, P(&out)));
    REFUSES_NULL(transfer->gather_buffers(P(tuple), 1, P(&out), P(&out)));
    REFUSES_NULL(transfer->to_infeed(
        P(device), P(&((xp_literal){XP_TUPLE, 1, .elements = P(VECTOR(P(&room)))}))));
    REFUSES_NULL(transfer->bytes_to_infeed(P(device), P(&out), 4));
    REFUSES_NULL(transfer->from_outfeed(P(device), P(VECTOR(P(&room))), 0));
    REFUSES_NULL(transfer->bytes_from_outfeed(P(device), P(&out), 4, 0));
    REFUSES_NULL(transfer->reset_device(P(device)));
    EXPECT_ALL_OF(transfer);
}

Test(arguments, op_registration_refuses_null)
{
    REFUSES_NULL(ops->count_ops(P(device), P(&out)));
    REFUSES_NULL(ops->describe_op(P(device), 0, P(&room)));
    REFUSES_NULL(ops->register_kernel(P(platform),
                                      P(&((xp_kernel){sizeof(xp_kernel), P("k"), P(succeed)}))));
    EXPECT_ALL_OF(ops);
}

Test(arguments, the_launch_kernel_refuses_null)
{
    xp_executable *executable = compile(donating_program);
    xp_buffer *x = upload(VECTOR(FLOATS(1, 2, 3, 4)));
    xp_compile_args source = source_of(add_program);
    xp_profile *profile;
    OK(launch->create_profile(executable, &profile));
    REFUSES_NULL(launch->compile(
        P(platform),
        P(&((xp_compile_args){sizeof source, P(add_program), source.program_size, NULL, 1,
                              P(&((xp_option){P("verify"), P("1")})), 1, P(BYTES(1))})),
        P(&out)));
    REFUSES_NULL(launch->describe_executable(P(executable), P(&room)));
    REFUSES_NULL(launch->execute(
        P(executable),
        P(&((xp_execute_args){sizeof(xp_execute_args), P(device), 1, P(&(void *){P(x)})})),
        P(&out)));
    IGNORES_NULL(launch->release_executable);
    REFUSES_NULL(launch->compile_many(P(platform), 1, P(&(void *){P(&source)}), P(&out)));
    REFUSES_NULL(launch->cancel(P(device), NULL, NULL));
    REFUSES_NULL(launch->write_view(P(executable), XP_VIEW_HLO, P(succeed), NULL));
    REFUSES_NULL(launch->save(P(executable), P("unused")));
    REFUSES_NULL(launch->create_profile(P(executable), P(&out)));
    REFUSES_NULL(launch->count_profile_entries(P(profile), P(&out)));
    REFUSES_NULL(launch->read_profile_entry(P(profile), 0, P(&room)));
    REFUSES_NULL(launch->create_estimate(P(executable), 0, P(&out)));
    REFUSES_NULL(launch->measure_thread_cost(P(platform), P(&out)));
    _Alignas(64) float numbers[4] = {0};
    REFUSES_NULL(launch->execute_into(
        P(executable),
        P(&((xp_execute_into_args){sizeof(xp_execute_into_args), P(device), 1, 1,
                                   P(&(void *){P(numbers)}), P(&(void *){P(numbers)})}))));
    IGNORES_NULL(launch->release_profile);
    EXPECT_ALL_OF(launch);
    launch->release_profile(profile);
}

static xp_error *fill_struct(int which, xp_executable *executable, xp_buffer *buffer,
                             xp_profile *profile)
{
    void *to = &room;
    switch (which) {
    case 0: return factory->describe_device(device, to);
    case 1: return factory->memory_stats(device, to);
    case 2: return transfer->describe_buffer(buffer, to);
    case 3: return ops->describe_op(device, 0, to);
    case 4: return launch->describe_executable(executable, to);
    default: return launch->read_profile_entry(profile, 0, to);
    }
}

Test(arguments, a_struct_is_filled_as_far_as_both_sides_know_it)
{
    enum { UNTOUCHED = 0xa5 };
    const size_t sizes[] = {sizeof(xp_device_info),     sizeof(xp_memory_stats),
                            sizeof(xp_buffer_info),     sizeof(xp_op_info),
                            sizeof(xp_executable_info), sizeof(xp_profile_entry)};
    xp_executable *executable = compile(donating_program);
    xp_execute_args call = {0};
    OK(launch->create_profile(executable, &call.profile));
    xp_buffer *result =
        run(executable, &call, 1, (xp_buffer *[]){upload(VECTOR(FLOATS(1, 2, 3, 4)))});
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        for (size_t size = 8; size < sizes[i] + 64; size += 8) {
            memset(&room, UNTOUCHED, sizeof room);
            room.size = size;
            OK(fill_struct(i, executable, result, call.profile));
            const unsigned char *end = (unsigned char *)&room + (size < sizes[i] ? size : sizes[i]);
            cr_assert(room.size == size && end[0] == UNTOUCHED && !memcmp(end, end + 1, 256));
            cr_assert(size == 8 || room.members[7] != UNTOUCHED);
        }
        room.size = 0;
        FAILS(fill_struct(i, executable, result, call.profile), XP_INVALID_ARGUMENT, "size is 0");
    }
    launch->release_profile(call.profile);
}

/* On the heap and of just that size, so that a sanitizer sees a read past its end. */
static void *resized(const void *original, size_t size)
{
    size_t *copy = memset(malloc(size), 0xff, size), known = *(const size_t *)original;
    memcpy(copy, original, size < known ? size : known);
    *copy = size;
    return copy;
}

Test(arguments, a_struct_is_read_as_far_as_both_sides_know_it)
{
    xp_buffer *x = upload(VECTOR(FLOATS(1, 2, 3, 4))), *result;
    xp_compile_args source = source_of(add_program);
    xp_execute_args call = call_of(2, (xp_buffer *[]){x, x});
    xp_executable *executable = compile(add_program), *other;
    for (size_t size = 8; size < 200; size += 8) {
        char name[8];
        snprintf(name, sizeof name, "%zu", size);
        void *structs[] = {resized(&source, size), resized(&call, size),
                           resized(&(xp_kernel){sizeof(xp_kernel), name, (void *)succeed}, size)};
        other = NULL, result = NULL;
        xp_error *errors[] = {launch->compile(platform, structs[0], &other),
                              launch->execute(executable, structs[1], &result),
                              ops->register_kernel(platform, structs[2])};
        const size_t least[] = {offsetof(xp_compile_args, file_name),
                                offsetof(xp_execute_args, stream), offsetof(xp_kernel, context)};
        for (int i = 0; i < COUNT_OF(errors); i++) {
            cr_assert_eq(!errors[i], size >= least[i], "struct %d at %zu bytes", i, size);
            xp_error_free(errors[i]);
            free(structs[i]);
        }
        if (result)
            expect_vector(keep(result), FLOATS(2, 4, 6, 8));
        launch->release_executable(other);
    }
}
