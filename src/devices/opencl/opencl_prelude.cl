/* The shared kernels' vocabulary, in OpenCL C 1.2. */
#pragma OPENCL FP_CONTRACT OFF
#if HAS_DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#if HAS_WIDE_ATOMICS
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

/* Macros, since some compilers have these types already. */
#define int8_t char
#define uint8_t uchar
#define int16_t short
#define uint16_t ushort
#define int32_t int
#define uint32_t uint
#define int64_t long
#define uint64_t ulong

#define KERNEL_FOR(resident) __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define FR_ELEMENT static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline))
#define GLOBAL __global
#define LOCAL __local  /* of a pointer */
#define SHARED __local /* of a kernel's variable */
#define AND_ROOM , __local uint4 *room_
#define ROOM() ((__local char *)room_)
#define UNROLL _Pragma("unroll")

#define THREAD() (GROUP == 1 ? 0 : (int)get_local_id(0))
#define GROUP_INDEX() ((long)get_group_id(0))
#define GROUPS() ((long)get_num_groups(0))
#if GROUP == 1
#define BARRIER()
#else
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#endif
#define ATOMIC_ADD atomic_add
#define ATOMIC_MAX atomic_max
#define ATOMIC_EXCHANGE_IF atom_cmpxchg /* of 64 bits */
#define ATOMIC_EXCHANGE_WORD_IF atomic_cmpxchg
#define LEADING_ZEROS(value) ((int)clz(value))

#define fr_float_bits(value) as_uint((float)(value))
#define fr_bits_float(bits) as_float((uint)(bits))
#define DOUBLE_BITS as_ulong
#define BITS_DOUBLE as_double

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#if LANES == 1
#define WIDE(name) name
#define LOAD_LANES(at) (*(at))
#define STORE_LANES(value, at) (*(at) = (value))
#else
#define WIDE(name) JOIN(name, LANES)
#define LOAD_LANES(at) WIDE(vload)(0, at)
#define STORE_LANES(value, at) WIDE(vstore)(value, 0, at)
#endif

typedef WIDE(float) fr_real;
typedef WIDE(uint) fr_bits;
typedef WIDE(int) fr_ints;
typedef WIDE(long) fr_longs;

/* The address is aligned to the vector. */
#define LOAD_BITS(at) (*(__global const fr_bits *)(at))
#define AS_INTS WIDE(as_int)
#define TO_REAL WIDE(convert_float)
#define TO_LONGS WIDE(convert_long)
#define fr_to_bits WIDE(as_uint)
#define fr_from_bits WIDE(as_float)
#define fr_splat(value) ((fr_real)(value))
#if HAS_FMA
#define fr_fma fma
#else
#define fr_fma(a, b, c) ((a) * (b) + (c))
#endif

/* Adds the products of four signed bytes. */
FR_ELEMENT fr_ints DOT_BYTES(fr_ints sums, fr_bits weights, uint codes) {
    UNROLL
    for (int shift = 0; shift < 32; shift += 8)
        sums += (AS_INTS(weights << shift) >> 24) * ((int)(codes << shift) >> 24);
    return sums;
}
