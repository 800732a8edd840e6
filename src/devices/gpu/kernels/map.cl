/* The table of operations, for one TYPE. Memory is the limit, so choosing one at run time costs a
 * GPU nothing, and spares a compilation for each. Those that need many registers are apart, in the
 * variant that IS_COSTLY. */

#if KIND == 0
#define ON_BOOL(e) ANSWER(e)
#else
#define ON_BOOL(e)
#endif
#if KIND == 1
#define ON_INT(e) ANSWER(e)
#else
#define ON_INT(e)
#endif
#if KIND == 2 && !IS_COSTLY
#define ON_FLOAT(e) ANSWER(e)
#else
#define ON_FLOAT(e)
#endif
#if KIND == 2 && IS_COSTLY
#define ON_COSTLY(e) ANSWER(e)
#else
#define ON_COSTLY(e)
#endif
#if KIND == 3
#define ON_COMPLEX(e) ANSWER(e)
#else
#define ON_COMPLEX(e)
#endif
#define ON_LIBM1(f) ON_COSTLY(f(a))
#define ON_LIBM2(f) ON_COSTLY(f(a, b))

typedef struct answers {
    V SAME;
    T PART;
    int TRUTH;
} answers;

/* A case assigns its meaning for this type, if it has one. */
#define ANSWER(e) = (e)
#define CASE(id, name, operands, result, meanings) \
    case FR_OP_##id:                               \
        (void)(own.result meanings);               \
        break;

FR_ELEMENT V operand_at(const gpu_map *p, int i, GLOBAL const char *memory, int64_t position) {
    if (p->inputs[i].dtype)
        return load_value(memory + place(&p->inputs[i], position), p->inputs[i].dtype);
#if KIND < 2
    return (T)p->constants[i][0];
#else
#if TYPE == FR_FLOAT32 || TYPE == FR_COMPLEX64
#define PART_OF(bits) fr_bits_float((uint32_t)(bits))
#else
#define PART_OF BITS_DOUBLE
#endif
#if KIND == 2
    return PART_OF(p->constants[i][0]);
#else
    return OF(pair)(PART_OF(p->constants[i][0]), PART_OF(p->constants[i][1]));
#endif
#endif
}

#define GROUPS_AT_ONCE (KIND == 3 ? 1 : IS_COSTLY ? 2 : 4)

KERNEL_FOR(GROUPS_AT_ONCE)
void map(gpu_map p, GLOBAL const char *first, GLOBAL const char *second, GLOBAL const char *third,
         GLOBAL char *result) {
    FOR_OWN(position, p.count) {
        const V a = operand_at(&p, 0, first, position), b = operand_at(&p, 1, second, position),
                c = operand_at(&p, 2, third, position);
        answers own = {c, 0, 0};
        switch (p.operation) { FR_OPERATIONS(CASE) }
        GLOBAL char *at = result + place(&p.result, position);
        if (p.gives == GPU_TRUTH)
            *at = own.TRUTH != 0;
        else if (p.gives == GPU_PART)
            store_part(at, p.result.dtype, own.PART);
        else
            store_value(at, p.result.dtype, own.SAME);
    }
}
