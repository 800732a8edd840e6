// What NVRTC has built in, for the host's compiler. Like NVRTC, it includes no headers.
#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __shared__ thread_local
#define __launch_bounds__(threads, resident) __attribute__((used))

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

// These two mirror simulator.h.
static struct Grid {
    struct {
        unsigned x;
    } thread, block, blocks;
    void (*barrier)();
    unsigned long long (*swap)(unsigned long long, int);
} grid_;

struct Kernel {
    int arguments;
    unsigned long first_bytes;
    void (*call)(void **);
    char *(*room)();
    Grid *place;
    int most_room;
};

extern thread_local uint4 room_[];

template <auto function, class First, class... Rest> Kernel describe(void (*)(First, Rest...)) {
    struct Call {
        // Braces evaluate the arguments in order.
        Call(First first, Rest... rest) { function(first, rest...); }
        static void with(void **next) { Call{*(First *)*next++, *(Rest *)*next++...}; }
    };
    return {1 + sizeof...(Rest),          sizeof(First), Call::with,
            [] { return (char *)room_; }, &grid_,        48 << 10};
}

#define threadIdx grid_.thread
#define blockIdx grid_.block
#define gridDim grid_.blocks
#define __syncthreads() grid_.barrier()

#define __float_as_uint(value) __builtin_bit_cast(unsigned, (float)(value))
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __double_as_longlong(value) __builtin_bit_cast(long long, (double)(value))
#define __longlong_as_double(bits) __builtin_bit_cast(double, (long long)(bits))
#define __clzll(value) ((value) ? __builtin_clzll(value) : 64)

template <class T> T __shfl_xor_sync(unsigned, T value, int distance) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = grid_.swap(bits, distance);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T> T min(T a, T b) {
    return a < b ? a : b;
}
template <class T> T max(T a, T b) {
    return a > b ? a : b;
}

template <class T> T atomicAdd(T *at, T value) {
    T before = *at;
    *at += value;
    return before;
}

template <class T> void atomicMax(T *at, T value) {
    *at = max(*at, value);
}

template <class T> T atomicCAS(T *at, T expected, T value) {
    T before = *at;
    *at = before == expected ? value : before;
    return before;
}

inline int __dp4a(int a, int b, int sum) {
    for (int shift = 0; shift < 32; shift += 8)
        sum += (signed char)(a >> shift) * (signed char)(b >> shift);
    return sum;
}

#define OVERLOAD(name)                                       \
    template <class... T> float name(float x, T... rest) {   \
        return __builtin_##name##f(x, rest...);              \
    }                                                        \
    template <class... T> double name(double x, T... rest) { \
        return __builtin_##name(x, rest...);                 \
    }
// clang-format off
OVERLOAD(acos) OVERLOAD(acosh) OVERLOAD(asin) OVERLOAD(asinh) OVERLOAD(atan) OVERLOAD(atan2)
OVERLOAD(atanh) OVERLOAD(ceil) OVERLOAD(copysign) OVERLOAD(cos) OVERLOAD(cosh) OVERLOAD(erf)
OVERLOAD(erfc) OVERLOAD(exp) OVERLOAD(expm1) OVERLOAD(fabs) OVERLOAD(floor) OVERLOAD(fma)
OVERLOAD(fmax) OVERLOAD(fmin) OVERLOAD(fmod) OVERLOAD(frexp) OVERLOAD(hypot) OVERLOAD(ldexp)
OVERLOAD(log) OVERLOAD(log10) OVERLOAD(log1p) OVERLOAD(log2) OVERLOAD(nextafter) OVERLOAD(pow)
OVERLOAD(rint) OVERLOAD(sin) OVERLOAD(sinh) OVERLOAD(sqrt) OVERLOAD(tan) OVERLOAD(tanh)
OVERLOAD(trunc)
// clang-format on
#define fmaf __builtin_fmaf
