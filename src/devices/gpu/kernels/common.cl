/* What every kernel may use: sharing out work, elements of any type, and a group's reductions.
 *
 * A device's prelude comes first. It defines the qualifiers and the functions in capitals, the
 * vocabulary of src/element, and GROUP: the threads of a group. That is 1 on a CPU, where a group
 * is a plain loop, and needs no atomics or barriers of its own. */

/* A kernel's registers must leave room for so many groups on a unit at once. */
#define KERNEL KERNEL_FOR(4)

/* A group takes a run of the positions, and its threads interleave within that. */
#define SHARE_OF(count) (((count) + GROUP * GROUPS() - 1) / (GROUP * GROUPS()) * GROUP)
#define FOR_OWN(i, count)                                                    \
    for (int64_t i = GROUP_INDEX() * SHARE_OF(count) + THREAD(),             \
                 end_ = least(count, (GROUP_INDEX() + 1) * SHARE_OF(count)); \
         i < end_; i += GROUP)

#define AT(type, memory, offset) (*(GLOBAL type *)((memory) + (offset)))

#define MAGNITUDE 0x7fffffffU
#define INFINITE_BITS 0x7f800000U
#define SIGN_64 ((uint64_t)1 << 63)
/* For the kernels that have WEIGHTS. */
#define ARE_FLOATS (WEIGHTS == FR_FLOAT32 || WEIGHTS == FR_BFLOAT16)

/* Where encoded rows lie. */
#if IS_FUSED
#define ENCODED LOCAL
#else
#define ENCODED GLOBAL
#endif

FR_ELEMENT int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

FR_ELEMENT int64_t place(const gpu_layout *layout, int64_t position) {
    if (layout->ndim == 1)
        return layout->offset + position * layout->strides[0];
    int64_t offset = layout->offset;
    UNROLL
    for (int axis = 0; axis < GPU_MOST_AXES; axis++) {
        if (axis < layout->ndim) {
            int64_t outer = axis + 1 < layout->ndim ? position / layout->lengths[axis] : 0;
            offset += (position - outer * layout->lengths[axis]) * layout->strides[axis];
            position = outer;
        }
    }
    return offset;
}

FR_ELEMENT bool is_masked(const gpu_layout *layout, GLOBAL const char *mask, int64_t position) {
    return layout->dtype && mask[place(layout, position)];
}

/* Where a field starts in a unit of packed weights. Byte i of a unit of nibbles holds feature i,
 * and above it feature i + 4. */
FR_ELEMENT int shift_of(int field, int bits) {
    return bits == 4 ? field % 4 * 8 + field / 4 * 4 : field * bits;
}

/* Where a column's unit lies in its panel. */
FR_ELEMENT int64_t in_panel(int32_t panel, int64_t units, int32_t lane, int64_t unit) {
    return GROUP == 1 ? unit * panel + lane : lane * units + unit;
}

/* Of a real type. */
#define SIZE_OF(dtype)                                                          \
    ((dtype) == FR_BOOL || (dtype) == FR_INT8 || (dtype) == FR_UINT8        ? 1 \
     : (dtype) == FR_INT32 || (dtype) == FR_UINT32 || (dtype) == FR_FLOAT32 ? 4 \
     : (dtype) == FR_INT64 || (dtype) == FR_UINT64 || (dtype) == FR_FLOAT64 ? 8 \
                                                                            : 2)

FR_ELEMENT uint64_t load_bits(GLOBAL const char *at, int size) {
    return size == 1   ? AT(uint8_t, at, 0)
           : size == 2 ? AT(uint16_t, at, 0)
           : size == 4 ? AT(uint32_t, at, 0)
                       : AT(uint64_t, at, 0);
}

FR_ELEMENT bool is_integer(int dtype) {
    return dtype < FR_FLOAT16;
}

/* A uint64 gives its bits. */
FR_ELEMENT int64_t load_integer(GLOBAL const char *at, int dtype) {
    switch (dtype) {
    case FR_BOOL:
        return *at != 0;
    case FR_INT8:
        return AT(int8_t, at, 0);
    case FR_UINT8:
        return AT(uint8_t, at, 0);
    case FR_INT16:
        return AT(int16_t, at, 0);
    case FR_UINT16:
        return AT(uint16_t, at, 0);
    case FR_INT32:
        return AT(int32_t, at, 0);
    case FR_UINT32:
        return AT(uint32_t, at, 0);
    default:
        return AT(int64_t, at, 0);
    }
}

FR_ELEMENT float load_float(GLOBAL const char *at, int dtype) {
    if (dtype == FR_FLOAT32)
        return AT(float, at, 0);
    if (dtype == FR_FLOAT16)
        return fr_from_float16(AT(uint16_t, at, 0));
    if (dtype == FR_BFLOAT16)
        return fr_from_bfloat16(AT(uint16_t, at, 0));
#if HAS_DOUBLES
    if (dtype == FR_FLOAT64)
        return (float)AT(double, at, 0);
#endif
    return dtype == FR_UINT64 ? (float)AT(uint64_t, at, 0) : (float)load_integer(at, dtype);
}

/* To a float type. */
FR_ELEMENT void store_float(GLOBAL char *at, int dtype, float value) {
    if (dtype == FR_FLOAT32)
        AT(float, at, 0) = value;
    else if (dtype == FR_FLOAT16)
        AT(uint16_t, at, 0) = fr_to_float16(value);
    else if (dtype == FR_BFLOAT16)
        AT(uint16_t, at, 0) = fr_to_bfloat16(value);
#if HAS_DOUBLES
    else
        AT(double, at, 0) = value;
#endif
}

#if HAS_DOUBLES
FR_ELEMENT double load_double(GLOBAL const char *at, int dtype) {
    return dtype == FR_FLOAT64  ? AT(double, at, 0)
           : dtype == FR_UINT64 ? (double)AT(uint64_t, at, 0)
           : is_integer(dtype)  ? (double)load_integer(at, dtype)
                                : (double)load_float(at, dtype);
}
#endif

FR_ELEMENT void store_bits(GLOBAL char *at, int size, uint64_t bits) {
    if (size == 1)
        AT(uint8_t, at, 0) = (uint8_t)bits;
    else if (size == 2)
        AT(uint16_t, at, 0) = (uint16_t)bits;
    else if (size == 4)
        AT(uint32_t, at, 0) = (uint32_t)bits;
    else
        AT(uint64_t, at, 0) = bits;
}

#if HAS_DOUBLES
FR_ELEMENT float double_to_odd(double value) {
    float near = (float)value;
    uint32_t bits = fr_float_bits(near) - (uint32_t)(fabs((double)near) > fabs(value));
    return fr_bits_float(bits | (uint32_t)((double)near != value));
}

FR_ELEMENT void store_double(GLOBAL char *at, int dtype, double value) {
    if (dtype == FR_FLOAT64)
        AT(double, at, 0) = value;
    else
        store_float(at, dtype, dtype == FR_FLOAT32 ? (float)value : double_to_odd(value));
}
#endif

FR_ELEMENT bool is_nonzero(GLOBAL const char *at, int dtype) {
    return dtype == FR_FLOAT64 ? AT(uint64_t, at, 0) << 1 != 0
           : is_integer(dtype) ? load_integer(at, dtype) != 0
                               : (fr_float_bits(load_float(at, dtype)) & MAGNITUDE) != 0;
}

FR_ELEMENT int part_of(int dtype) {
    return dtype == FR_COMPLEX64 ? FR_FLOAT32 : dtype == FR_COMPLEX128 ? FR_FLOAT64 : dtype;
}

/* Floats give the same code unless they land near a tie, or the maximum is extreme. */
FR_ELEMENT int32_t quantize_value(float x, float maximum, int32_t range) {
    float scaled = x / maximum * (float)range, near = rint(scaled);
    if (maximum > 0x1p-90F && maximum < 0x1p90F && fabs(scaled) < (float)range &&
        fabs(scaled - near) < 0.5F - (float)range * 0x1p-20F)
        return (int32_t)near;
    return fr_round_exactly(x, maximum, range);
}

/* All of a group's threads call these, and all get the result. `room` has GROUP entries. */
#ifdef SWAP_IN_WARP
/* For a loop of these. Where they are made of barriers, unrolling one takes compilers minutes. */
#define UNROLL_REDUCTIONS UNROLL
#define DEFINE_REDUCTION(name, type, combined)                        \
    FR_ELEMENT type name(LOCAL type *room, type a) {                  \
        UNROLL for (int distance = 16; distance > 0; distance /= 2) { \
            type b = SWAP_IN_WARP(a, distance);                       \
            a = combined;                                             \
        }                                                             \
        if (THREAD() % 32 == 0)                                       \
            room[THREAD() / 32] = a;                                  \
        BARRIER();                                                    \
        a = room[0];                                                  \
        UNROLL for (int warp = 1; warp < GROUP / 32; warp++) {        \
            type b = room[warp];                                      \
            a = combined;                                             \
        }                                                             \
        BARRIER();                                                    \
        return a;                                                     \
    }
#else
#define UNROLL_REDUCTIONS
#define DEFINE_REDUCTION(name, type, combined)               \
    FR_ELEMENT type name(LOCAL type *room, type a) {         \
        if (GROUP == 1)                                      \
            return a;                                        \
        room[THREAD()] = a;                                  \
        for (int half_ = GROUP / 2; half_ > 0; half_ /= 2) { \
            BARRIER();                                       \
            if (THREAD() < half_) {                          \
                type b = room[THREAD() + half_];             \
                room[THREAD()] = a = combined;               \
            }                                                \
        }                                                    \
        BARRIER();                                           \
        a = room[0];                                         \
        BARRIER();                                           \
        return a;                                            \
    }
#endif

DEFINE_REDUCTION(group_max, uint64_t, a > b ? a : b)
DEFINE_REDUCTION(group_sum, float, a + b)

/* A key is an unsigned integer in the order of a value of the compared type. Comparing keys is
 * exact where subnormals flush, and needs no doubles. */
typedef struct sample {
    uint64_t key;
    uint64_t bits; /* of a float, in the compared type */
    bool is_nan;
} sample;

FR_ELEMENT sample sample_of(uint64_t bits, int dtype) {
    sample found = {0, bits, false};
    if (is_integer(dtype)) {
        const int unused = dtype <= FR_INT64 ? 64 - 8 * SIZE_OF(dtype) : 0;
        int64_t value = dtype == FR_BOOL ? bits != 0 : (int64_t)(bits << unused) >> unused;
        found.key = (uint64_t)value ^ (dtype == FR_UINT64 ? 0 : SIGN_64);
    } else if (dtype == FR_FLOAT64) {
        found.key = fr_key_of_float(bits, SIGN_64);
        found.is_nan = (bits & ~SIGN_64) > (uint64_t)0x7ff << 52;
    } else {
        uint32_t wide = dtype == FR_FLOAT16    ? fr_float_bits(fr_from_float16((uint16_t)bits))
                        : dtype == FR_BFLOAT16 ? (uint32_t)bits << 16
                                               : (uint32_t)bits;
        found.bits = wide;
        found.key = (uint32_t)fr_key_of_float(wide, 0x80000000U);
        found.is_nan = (wide & MAGNITUDE) > INFINITE_BITS;
    }
    return found;
}

FR_ELEMENT sample load_sample(GLOBAL const char *at, int dtype) {
    return sample_of(load_bits(at, SIZE_OF(dtype)), dtype);
}
