// Custom calls as a library would write them, with the headers that jaxlib ships.
#include <thread>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;

static ffi::Error affine(Floats x, ffi::Result<Floats> y, float scale,
                         ffi::Span<const int32_t> offsets, std::string_view failure)
{
    if (!failure.empty())
        return ffi::Error::InvalidArgument(std::string(failure));
    for (size_t i = 0; i < x.element_count(); i++)
        y->typed_data()[i] = scale * x.typed_data()[i] + offsets[i % offsets.size()];
    return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(Affine, affine,
                              ffi::Ffi::Bind()
                                  .Arg<Floats>()
                                  .Ret<Floats>()
                                  .Attr<float>("scale")
                                  .Attr<ffi::Span<const int32_t>>("offsets")
                                  .Attr<std::string_view>("failure"));

static ffi::Future double_later(ffi::ThreadPool pool, Floats x, ffi::Result<Floats> y)
{
    ffi::CountDownPromise promise(x.element_count());
    ffi::Future future(promise);
    for (size_t i = 0; i < x.element_count(); i++)
        pool.Schedule([=, to = y->typed_data()]() mutable {
            to[i] = 2 * x.typed_data()[i];
            std::thread([promise]() mutable { promise.CountDown(); }).detach();
        });
    return future;
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(DoubleLater, double_later,
                              ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Arg<Floats>().Ret<Floats>());

static int live_counters;

struct Counter {
    static ffi::TypeId id;
    int calls = 0;
    Counter()
    {
        live_counters++;
    }
    ~Counter()
    {
        live_counters--;
    }
};

ffi::TypeId Counter::id = {};
static constexpr ffi::TypeInfo counter_info = ffi::MakeTypeInfo<Counter>();

static ffi::ErrorOr<std::unique_ptr<Counter>> start_counter()
{
    return std::make_unique<Counter>();
}

static ffi::Error count(Counter *counter, ffi::Result<Floats> y)
{
    *y->typed_data() = ++counter->calls;
    return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(StartCounter, start_counter, ffi::Ffi::BindInstantiate());
XLA_FFI_DEFINE_HANDLER_SYMBOL(Count, count,
                              ffi::Ffi::Bind().Ctx<ffi::State<Counter>>().Ret<Floats>());

extern "C" const void *counter_type(bool wants_info)
{
    return wants_info ? static_cast<const void *>(&counter_info) : &Counter::id;
}

extern "C" int count_live_counters()
{
    return live_counters;
}

extern "C" void UntypedNegate(float *result, const float *const *operands)
{
    *result = -*operands[0];
}

// Copies `size` bytes from each operand to its result, and flips the bits of `mask` in each.
static ffi::Error flip_bytes(ffi::RemainingArgs operands, ffi::RemainingRets results, int32_t size,
                             int32_t mask)
{
    for (size_t k = 0; k < operands.size(); k++) {
        auto *from = static_cast<uint8_t *>(operands.get<ffi::AnyBuffer>(k)->untyped_data());
        auto *to = static_cast<uint8_t *>(results.get<ffi::AnyBuffer>(k).value()->untyped_data());
        for (int32_t i = 0; i < size; i++)
            to[i] = from[i] ^ mask;
    }
    return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    FlipBytes, flip_bytes,
    ffi::Ffi::Bind().RemainingArgs().RemainingRets().Attr<int32_t>("size").Attr<int32_t>("mask"));

extern "C" void UntypedSwapBytes(uint8_t *result, const uint8_t *const *operands)
{
    result[0] = operands[0][1];
    result[1] = operands[0][0];
}
