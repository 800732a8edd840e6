/* Values of one wide TYPE, which stands for all the types that it holds: bool, int64, uint64, or a
 * float or complex type of 32 or 64 bits. element/arithmetic.h follows this. */

#define OF(name) name##_of_value
#define IS_SIGNED (TYPE != FR_UINT64)
#define WRAPPING uint64_t
#if TYPE == FR_BOOL
#define KIND 0
#define T int32_t
#elif TYPE == FR_INT64
#define KIND 1
#define T int64_t
#elif TYPE == FR_UINT64
#define KIND 1
#define T uint64_t
#else
#define KIND (TYPE <= FR_FLOAT64 ? 2 : 3)
#if TYPE == FR_FLOAT32 || TYPE == FR_COMPLEX64
#define T float
#else
#define T double
#endif
#endif
#define V OF(value)
