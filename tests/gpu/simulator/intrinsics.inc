/* CUDA C's built-in words, for a host's C compiler. machine.h comes before this. */
Machine *machine;

#define bool _Bool
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static

#define threadIdx machine->thread
#define blockIdx machine->block
#define blockDim machine->block_size
#define gridDim machine->grid_size

#define RETYPE(From, To, a) ((union { From from; To to; }){a}.to)
#define __float_as_uint(a) RETYPE(float, unsigned, a)
#define __uint_as_float(a) RETYPE(unsigned, float, a)
#define __double_as_longlong(a) RETYPE(double, long long, a)
#define __longlong_as_double(a) RETYPE(long long, double, a)
#define __umulhi(a, b) (unsigned)((unsigned long long)(a) * (b) >> 32)
#define __umul64hi(a, b) (unsigned long long)((unsigned __int128)(a) * (b) >> 64)

#define __fadd_rn(a, b) machine->single('+', a, b, 0)
#define __fsub_rn(a, b) machine->single('-', a, b, 0)
#define __fmul_rn(a, b) machine->single('*', a, b, 0)
#define __fdiv_rn(a, b) machine->single('/', a, b, 0)
#define __fsqrt_rn(a) machine->single('r', a, 0, 0)
#define fmaf(a, b, c) machine->single('f', a, b, c)
#define __dadd_rn(a, b) machine->twice('+', a, b, 0)
#define __dsub_rn(a, b) machine->twice('-', a, b, 0)
#define __dmul_rn(a, b) machine->twice('*', a, b, 0)
#define __ddiv_rn(a, b) machine->twice('/', a, b, 0)
#define __dsqrt_rn(a) machine->twice('r', a, 0, 0)
#define fma(a, b, c) machine->twice('f', a, b, c)
#define __float2int_rz(a) (int)machine->truncate(a, 32)
#define __float2ll_rz(a) machine->truncate(a, 64)
#define __double2int_rz __float2int_rz
#define __double2ll_rz __float2ll_rz

#define UNARY(name) double name(double); float name##f(float);
#define BINARY(name) double name(double, double); float name##f(float, float);
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) BINARY(copysign)
UNARY(cos) UNARY(sin) UNARY(tan) BINARY(atan2) BINARY(fmod) BINARY(pow)

#define __syncthreads() machine->barrier()
#define __threadfence() ((void)0)
#define __shfl_xor_sync(mask, a, distance) ({ \
    union { unsigned long long bits; __typeof__(a) value; } both_ = {0}; \
    both_.value = (a); \
    both_.bits = machine->exchange(mask, both_.bits, distance); \
    both_.value; })

#define atomicAdd(address, term) ({ \
    __typeof__(*(address)) *at_ = machine->write(address, sizeof *at_), old_ = *at_; \
    *at_ = old_ + (term); \
    old_; })
#define atomicCAS(address, expected, value) ({ \
    __typeof__(*(address)) *at_ = machine->write(address, sizeof *at_), old_ = *at_; \
    if (old_ == (expected)) *at_ = (value); \
    old_; })
