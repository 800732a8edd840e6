/* The shared kernels' vocabulary, in CUDA C++. NVRTC has no standard headers. */
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

#define KERNEL_FOR(resident) extern "C" __global__ __launch_bounds__(GROUP, resident)
#define FR_ELEMENT __device__ __forceinline__
#define OUT_OF_LINE __device__ __noinline__
#define HAS_FMA 1
#define INFINITY __uint_as_float(0x7f800000U)
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define AND_ROOM
#define ROOM() ((char *)room_)
#define UNROLL _Pragma("unroll")

extern __shared__ uint4 room_[];

#define THREAD() ((int)threadIdx.x)
#define GROUP_INDEX() ((int64_t)blockIdx.x)
#define GROUPS() ((int64_t)gridDim.x)
#define BARRIER() __syncthreads()
#define SWAP_IN_WARP(value, distance) __shfl_xor_sync(~0U, value, distance)
#define ATOMIC_ADD atomicAdd
#define ATOMIC_ADD_WIDE atomicAdd /* of a uint64_t or a double */
#define ATOMIC_MAX atomicMax
#define ATOMIC_EXCHANGE_IF atomicCAS
#define ATOMIC_EXCHANGE_WORD_IF atomicCAS
#define LEADING_ZEROS(value) __clzll((int64_t)(value))

#define fr_float_bits(value) __float_as_uint((float)(value))
#define fr_bits_float(bits) __uint_as_float((uint32_t)(bits))
#define DOUBLE_BITS(value) ((uint64_t)__double_as_longlong(value))
#define BITS_DOUBLE(bits) __longlong_as_double((int64_t)(bits))

typedef float fr_real;
typedef uint32_t fr_bits;
typedef int32_t fr_ints;
typedef int64_t fr_longs;

#define LOAD_LANES(at) (*(at))
#define STORE_LANES(value, at) (*(at) = (value))
#define LOAD_BITS(at) (*(at))
#define AS_INTS(bits) ((int32_t)(bits))
#define TO_REAL(value) ((float)(value))
#define TO_LONGS(value) ((int64_t)(value))
#define fr_to_bits __float_as_uint
#define fr_from_bits __uint_as_float
#define fr_splat(value) ((float)(value))
#define fr_fma fmaf
#define DOT_BYTES(sums, weights, codes) __dp4a((int)(weights), (int)(codes), (int)(sums))
