/* Casts between all the dtypes. Elements go a block at a time through the widest type of their
 * own family, which loses nothing, so each value is rounded once. The loops are plain, for the
 * compiler to vectorise. */
#include "base/dtype.h"
#include "base/floats.h"
#include "base/size.h"
#include "devices/cpu/kernels/variant.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

enum { BLOCK = 256, WIDEST = 16 };

FR_INLINE float unsigned_to_odd(uint64_t value) {
    const uint64_t low = 0x7ff; /* the bits that a double would lose */
    return fr_round_to_odd(
        (double)(value >> 53 && (value & low) ? (value & ~low) | (low + 1) : value));
}

FR_INLINE float signed_to_odd(int64_t value) {
    return value < 0 ? -unsigned_to_odd(0 - (uint64_t)value) : unsigned_to_odd((uint64_t)value);
}

#define EACH(from_type, to_type, expression)              \
    for (int64_t i = 0; i < count; i++) {                 \
        const from_type v = ((const from_type *)from)[i]; \
        ((to_type *)to)[i] = (to_type)(expression);       \
    }                                                     \
    break

#define WRAP(type, low, high) v
#define THROUGH_INT32(type, low, high) (int32_t) v
/* Selections alone, so that they vectorise. A narrow type's ends are floats themselves. */
#define SATURATE(type, low, high) \
    (sizeof(type) < 4 ? CLAMP(type, low, high) : SELECT(type, low, high))
#define CLAMP(type, low, high)                                                                   \
    __extension__({                                                                              \
        const __typeof__(v) least = (low), most = (__typeof__(v))(high), known = v == v ? v : 0, \
                            raised = known > least ? known : least;                              \
        (type)(int32_t)(raised < most ? raised : most);                                          \
    })
#define SELECT(type, low, high)                                                              \
    __extension__({                                                                          \
        const __typeof__(v) least = (low), most = (__typeof__(v))(high),                     \
                            raised = v > least ? v : least;                                  \
        const type whole = (type)(raised < most ? raised : 0), top = v >= most ? (high) : 0; \
        v == v ? whole | top : 0;                                                            \
    })

/* Defines a function from the wide type `W` to any real dtype. */
#define DEFINE_NARROWING(name, W, TO_INTEGER, TO_ODD)                              \
    static void name(void *restrict to, fr_dtype dtype, const void *restrict from, \
                     int64_t count) {                                              \
        switch (dtype) {                                                           \
        case FR_BOOL:                                                              \
            EACH(W, uint8_t, v != 0);                                              \
        case FR_INT8:                                                              \
            EACH(W, int8_t, TO_INTEGER(int8_t, INT8_MIN, INT8_MAX));               \
        case FR_INT16:                                                             \
            EACH(W, int16_t, TO_INTEGER(int16_t, INT16_MIN, INT16_MAX));           \
        case FR_INT32:                                                             \
            EACH(W, int32_t, TO_INTEGER(int32_t, INT32_MIN, INT32_MAX));           \
        case FR_INT64:                                                             \
            EACH(W, int64_t, TO_INTEGER(int64_t, INT64_MIN, INT64_MAX));           \
        case FR_UINT8:                                                             \
            EACH(W, uint8_t, TO_INTEGER(uint8_t, 0, UINT8_MAX));                   \
        case FR_UINT16:                                                            \
            EACH(W, uint16_t, TO_INTEGER(uint16_t, 0, UINT16_MAX));                \
        case FR_UINT32:                                                            \
            EACH(W, uint32_t, TO_INTEGER(uint32_t, 0, UINT32_MAX));                \
        case FR_UINT64:                                                            \
            EACH(W, uint64_t, TO_INTEGER(uint64_t, 0, UINT64_MAX));                \
        case FR_FLOAT16:                                                           \
            EACH(W, uint16_t, fr_to_float16(TO_ODD(v)));                           \
        case FR_BFLOAT16:                                                          \
            EACH(W, uint16_t, fr_to_bfloat16(TO_ODD(v)));                          \
        case FR_FLOAT32:                                                           \
            EACH(W, float, v);                                                     \
        default:                                                                   \
            EACH(W, double, v);                                                    \
        }                                                                          \
    }

DEFINE_NARROWING(from_int32, int32_t, WRAP, signed_to_odd)
DEFINE_NARROWING(from_int64, int64_t, WRAP, signed_to_odd)
DEFINE_NARROWING(from_uint64, uint64_t, WRAP, unsigned_to_odd)

/* Most blocks need no saturation, and finding that out costs far less than doing it. `Mask` is an
 * integer as wide as `W`. */
#define DEFINE_FLOAT_NARROWING(name, W, Mask, TO_ODD)                             \
    DEFINE_NARROWING(name##_saturating, W, SATURATE, TO_ODD)                      \
    DEFINE_NARROWING(name##_in_range, W, THROUGH_INT32, TO_ODD)                   \
    static void name(void *to, fr_dtype dtype, const void *from, int64_t count) { \
        const int bits = safe_bits(dtype);                                        \
        const W above = (W)(1 << bits);                                           \
        const W below = fr_dtypes[dtype].kind == FR_KIND_SIGNED ? -above : -1;    \
        const int64_t checked = bits ? count : 0;                                 \
        Mask fits = -1;                                                           \
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < checked; i++) {           \
            const W v = ((const W *)from)[i];                                     \
            fits &= -(Mask)((v > below) & (v < above));                           \
        }                                                                         \
        (fits ? name##_in_range : name##_saturating)(to, dtype, from, count);     \
    }

/* Both `dtype` and int32 hold magnitudes of so many bits. It is 0 for all but integers. */
FR_INLINE int safe_bits(fr_dtype dtype) {
    const fr_kind kind = fr_dtypes[dtype].kind;
    if (kind != FR_KIND_SIGNED && kind != FR_KIND_UNSIGNED)
        return 0;
    return (int)fr_min(30, 8 * fr_dtypes[dtype].size - (kind == FR_KIND_SIGNED));
}

DEFINE_FLOAT_NARROWING(from_float, float, int32_t, +)
DEFINE_FLOAT_NARROWING(from_double, double, int64_t, fr_round_to_odd)

#ifdef __F16C__
/* Compilers do not vectorise with x86's instructions for float16. */
static bool converts_halves(void *to, fr_dtype to_dtype, const void *from, fr_dtype dtype,
                            int64_t count) {
    int64_t i = 0;
    if (dtype == FR_FLOAT32 && to_dtype == FR_FLOAT16) {
        const float *floats = from;
        uint16_t *halves = to;
        for (; i + 8 <= count; i += 8)
            _mm_storeu_si128((__m128i *)(halves + i), _mm256_cvtps_ph(_mm256_loadu_ps(floats + i),
                                                                      _MM_FROUND_TO_NEAREST_INT));
        for (; i < count; i++)
            halves[i] = _cvtss_sh(floats[i], _MM_FROUND_TO_NEAREST_INT);
    } else if (dtype == FR_FLOAT16 && to_dtype == FR_FLOAT32) {
        const uint16_t *halves = from;
        float *floats = to;
        for (; i + 8 <= count; i += 8)
            _mm256_storeu_ps(floats + i,
                             _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(halves + i))));
        for (; i < count; i++)
            floats[i] = _cvtsh_ss(halves[i]);
    }
    return i > 0;
}
#endif

static void widen(void *restrict to, const void *restrict from, fr_dtype dtype, int64_t count) {
    switch (dtype) {
    case FR_BOOL:
        EACH(uint8_t, int32_t, v != 0);
    case FR_INT8:
        EACH(int8_t, int32_t, v);
    case FR_INT16:
        EACH(int16_t, int32_t, v);
    case FR_UINT8:
        EACH(uint8_t, int32_t, v);
    case FR_UINT16:
        EACH(uint16_t, int32_t, v);
    case FR_UINT32:
        EACH(uint32_t, int64_t, v);
    case FR_FLOAT16:
        EACH(uint16_t, float, fr_from_float16(v));
    default:
        EACH(uint16_t, float, fr_from_bfloat16(v));
    }
}

/* Its bytes are used as every type in turn, so kernels are built without strict aliasing. */
typedef struct block {
    _Alignas(FR_CACHE_LINE) unsigned char bytes[BLOCK * WIDEST];
} block;

/* Both sides are real, contiguous and aligned. */
static void convert_real(void *to, fr_dtype to_dtype, const void *from, fr_dtype dtype,
                         int64_t count) {
#ifdef __F16C__
    if (converts_halves(to, to_dtype, from, dtype, count))
        return;
#endif
    block wide;
    if (dtype == FR_INT32) {
        from_int32(to, to_dtype, from, count);
    } else if (dtype == FR_INT64) {
        from_int64(to, to_dtype, from, count);
    } else if (dtype == FR_UINT64) {
        from_uint64(to, to_dtype, from, count);
    } else if (dtype == FR_FLOAT32) {
        from_float(to, to_dtype, from, count);
    } else if (dtype == FR_FLOAT64) {
        from_double(to, to_dtype, from, count);
    } else if (to_dtype == FR_FLOAT32 && fr_dtypes[dtype].kind == FR_KIND_FLOAT) {
        widen(to, from, dtype, count);
    } else {
        widen(wide.bytes, from, dtype, count);
        bool is_float = fr_dtypes[dtype].kind == FR_KIND_FLOAT;
        (is_float             ? from_float
         : dtype == FR_UINT32 ? from_int64
                              : from_int32)(to, to_dtype, wide.bytes, count);
    }
}

FR_INLINE void move_each(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                         int64_t count, size_t size) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

/* The compiler vectorises strides that it knows: filling, reversing, and taking every other. */
FR_INLINE void move_sized(char *restrict to, int64_t to_stride, const char *restrict from,
                          int64_t from_stride, int64_t count, int64_t size) {
    if (to_stride == size && from_stride == 0)
        move_each(to, size, from, 0, count, (size_t)size);
    else if (to_stride == size && from_stride == -size)
        move_each(to, size, from, -size, count, (size_t)size);
    else if (to_stride == size && from_stride == 2 * size)
        move_each(to, size, from, 2 * size, count, (size_t)size);
    else
        move_each(to, to_stride, from, from_stride, count, (size_t)size);
}

static void move(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                 int32_t size) {
    if (to_stride == size && from_stride == size)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 1)
        move_sized(to, to_stride, from, from_stride, count, 1);
    else if (size == 2)
        move_sized(to, to_stride, from, from_stride, count, 2);
    else if (size == 4)
        move_sized(to, to_stride, from, from_stride, count, 4);
    else if (size == 8)
        move_sized(to, to_stride, from, from_stride, count, 8);
    else
        move_sized(to, to_stride, from, from_stride, count, WIDEST);
}

static void swap_bytes(void *to, fr_dtype dtype, int64_t count) {
    const void *from = to;
    count *= dtype == fr_part_dtype(dtype) ? 1 : 2;
    switch (fr_dtypes[fr_part_dtype(dtype)].size) {
    case 2:
        EACH(uint16_t, uint16_t, __builtin_bswap16(v));
    case 4:
        EACH(uint32_t, uint32_t, __builtin_bswap32(v));
    case 8:
        EACH(uint64_t, uint64_t, __builtin_bswap64(v));
    default:
        break;
    }
}

/* Both sides are contiguous and aligned. A complex source goes only to complex or bool. */
static void convert(void *to, fr_dtype to_dtype, const void *from, fr_dtype dtype, int64_t count) {
    fr_dtype to_part = fr_part_dtype(to_dtype);
    int32_t size = fr_dtypes[to_part].size;
    block parts;
    if (to_dtype == dtype) {
        memcpy(to, from, (size_t)(count * fr_dtypes[dtype].size));
    } else if ((to_part == to_dtype) == (fr_part_dtype(dtype) == dtype)) {
        convert_real(to, to_part, from, fr_part_dtype(dtype),
                     to_part == to_dtype ? count : 2 * count);
    } else if (to_dtype == FR_BOOL) {
        convert_real(parts.bytes, FR_BOOL, from, fr_part_dtype(dtype), 2 * count);
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = parts.bytes[2 * i] | parts.bytes[2 * i + 1];
    } else {
        convert_real(parts.bytes, to_part, from, dtype, count);
        memset(to, 0, (size_t)(2 * count * size));
        move(to, 2 * (int64_t)size, (const char *)parts.bytes, size, count, size);
    }
}

void FR_KERNEL(cast)(fr_span to, fr_span from, int64_t count) {
    int32_t from_size = fr_dtypes[from.dtype].size;
    int32_t to_size = fr_dtypes[to.dtype].size;
    if (to.dtype == from.dtype && to.swapped == from.swapped) {
        move(to.data, to.stride, from.data, from.stride, count, to_size);
        return;
    }
    if (from.stride == 0 && count > 1) {
        _Alignas(WIDEST) char one[WIDEST];
        FR_KERNEL(cast)
        ((fr_span){one, to_size, to.dtype, to.swapped},
         (fr_span){from.data, from_size, from.dtype, from.swapped}, 1);
        move(to.data, to.stride, one, 0, count, to_size);
        return;
    }
    block gathered;
    block converted;
    for (int64_t start = 0; start < count; start += BLOCK) {
        int64_t length = fr_min(BLOCK, count - start);
        char *source = from.data + start * from.stride;
        char *destination = to.data + start * to.stride;
        if (!fr_span_is_array(from)) {
            move((char *)gathered.bytes, from_size, source, from.stride, length, from_size);
            source = (char *)gathered.bytes;
            if (from.swapped)
                swap_bytes(source, from.dtype, length);
        }
        if (fr_span_is_array(to)) {
            convert(destination, to.dtype, source, from.dtype, length);
            continue;
        }
        convert(converted.bytes, to.dtype, source, from.dtype, length);
        if (to.swapped)
            swap_bytes(converted.bytes, to.dtype, length);
        move(destination, to.stride, (const char *)converted.bytes, to_size, length, to_size);
    }
}
