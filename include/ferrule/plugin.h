/* The boundary between Ferrule and a device. This header stands alone: a back end includes nothing
 * else, and does not link Ferrule. The built-in CPU device uses the same interface.
 *
 * Compatibility. Structs that begin with `size` only grow at their end, and enumerators keep their
 * values. Set `size` to the sizeof that you compiled with; a member that lies past the other side's
 * `size` counts as zero.
 *
 * Threads. Ferrule may call any callback from any thread, and several at once, with one exception:
 * on a back end that has queues, the calls that submit work to one device (copies, `free`, events,
 * and each primitive's functions) never overlap. */
#ifndef FERRULE_PLUGIN_H
#define FERRULE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FR_PLUGIN_MAJOR 1
#define FR_MAX_DIMS 64

#if defined(__GNUC__)
#define FR_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define FR_PRINTF(text, first)
#endif

/* ---- Vocabulary, shared with ferrule.h ---- */

typedef enum fr_status {
    FR_OK = 0,
    FR_UNSUPPORTED = 1,    /* the device declines this case, and has changed nothing */
    FR_ERROR_VALUE = 2,    /* a wrong shape, size, name or value */
    FR_ERROR_TYPE = 3,     /* a wrong dtype */
    FR_ERROR_MEMORY = 4,   /* an allocation failed */
    FR_ERROR_DEVICE = 5,   /* a device is absent, or failed */
    FR_ERROR_FILE = 6,     /* the system could not read or write a file */
    FR_ERROR_INDEX = 7,    /* an index is out of range, or a key is malformed */
    FR_ERROR_AXIS = 8,     /* an axis is out of range */
    FR_ERROR_OVERFLOW = 9, /* a number is out of its type's range */
    FR_INTERRUPTED = 10    /* the program's interrupt check stopped the work */
} fr_status;

typedef enum fr_dtype {
    FR_DTYPE_DEFAULT = 0, /* in options: let the operation choose */
    FR_BOOL = 1,
    FR_INT8 = 2,
    FR_INT16 = 3,
    FR_INT32 = 4,
    FR_INT64 = 5,
    FR_UINT8 = 6,
    FR_UINT16 = 7,
    FR_UINT32 = 8,
    FR_UINT64 = 9,
    FR_FLOAT16 = 10,
    FR_BFLOAT16 = 11,
    FR_FLOAT32 = 12,
    FR_FLOAT64 = 13,
    FR_COMPLEX64 = 14,
    FR_COMPLEX128 = 15,
    FR_INT4 = 16 /* only for a layer's weight: no tensor has it */
} fr_dtype;

/* The numbers are PaddlePaddle's. */
typedef enum fr_activation {
    FR_ACTIVATION_NONE = 0,
    FR_ACTIVATION_RELU = 1,
    FR_ACTIVATION_SIGMOID = 2,
    FR_ACTIVATION_TANH = 3,
    FR_ACTIVATION_GELU = 4,
    FR_ACTIVATION_LEAKY_RELU = 5,
    FR_ACTIVATION_ELU = 6,
    FR_ACTIVATION_EXP = 12,
    FR_ACTIVATION_HARD_SWISH = 14,
    FR_ACTIVATION_HARD_SIGMOID = 15,
    FR_ACTIVATION_SWISH = 16,
    FR_ACTIVATION_RELU6 = 17,
    FR_ACTIVATION_GELU_TANH = 18,
    FR_ACTIVATION_QUICK_GELU = 19,
    FR_ACTIVATION_MISH = 22,
    FR_ACTIVATION_SWISH_GLU = 23 /* swish(first half of the columns) * second half */
} fr_activation;

enum {
    FR_READ_ONLY = 1,   /* tensor flag: nothing may write to it */
    FR_BYTE_SWAPPED = 2 /* tensor flag: the opposite byte order to the host's; host memory only */
};

/* One value of any real type, exactly. `{.value = 2.5}` is a plain number. */
typedef struct fr_number {
    double value;   /* the nearest double */
    int32_t excess; /* of an integer beyond 2^53, over `value` */
    fr_dtype
        dtype; /* FR_DTYPE_DEFAULT if it has no type of its own, as Python's numbers have not */
} fr_number;

/* A tensor as a kernel sees it, borrowed for the call. Elements need not be aligned. */
typedef struct fr_view {
    size_t size;
    void *memory;   /* the handle that `allocate` gave; on the CPU, an address */
    int64_t offset; /* bytes from `memory` to the first element */
    const int64_t *shape;
    const int64_t *strides; /* bytes; negative and zero are allowed */
    int32_t ndim;
    fr_dtype dtype;
    uint32_t flags;
} fr_view;

/* ---- Primitives ----
 *
 * Ferrule has checked shapes and types before a primitive runs. A result never overlaps itself or
 * an input, unless its argument struct says so. Each primitive is optional, and may decline any
 * case with FR_UNSUPPORTED: the CPU then computes the result, through copies. */

typedef enum fr_primitive_id {
    FR_PRIMITIVE_COPY = 1,       /* run: fr_copy_args */
    FR_PRIMITIVE_QUANTIZE = 2,   /* run: fr_quantize_args */
    FR_PRIMITIVE_LINEAR = 3,     /* create and export: fr_linear_form; run: fr_linear_args */
    FR_PRIMITIVE_EXTENT = 4,     /* run: fr_extent_args */
    FR_PRIMITIVE_HISTOGRAM = 5,  /* run: fr_histogram_args */
    FR_PRIMITIVE_DEQUANTIZE = 6, /* run: fr_dequantize_args */
    FR_PRIMITIVE_MATMUL = 7,     /* run: fr_matmul_args */
    FR_PRIMITIVE_MAP = 8,        /* run: fr_map_args */
    FR_PRIMITIVE_REDUCE = 9,     /* run: fr_reduce_args */
    FR_PRIMITIVE_SCAN = 10,      /* run: fr_scan_args */
    FR_PRIMITIVE_GATHER = 11,    /* run: fr_index_args */
    FR_PRIMITIVE_SCATTER = 12,   /* run: fr_index_args */
    FR_PRIMITIVE_POSITIONS = 13, /* run: fr_positions_args */
    FR_PRIMITIVE_SORT = 14,      /* run: fr_sort_args */
    FR_PRIMITIVE_SEARCH = 15,    /* run: fr_search_args */
    FR_PRIMITIVE_NORMALIZE = 16  /* run: fr_normalize_args */
} fr_primitive_id;

/* Copies between views of one shape, casting. Floats round to nearest even. A float bound for an
 * integer is truncated and saturates, and NaN gives 0. Integers wrap. */
typedef struct fr_copy_args {
    size_t size;
    const fr_view *source;
    const fr_view *result;
} fr_copy_args;

/* An integer code q stands for q * max / R, where R is 127 for int8, and 32767 for int16.
 *
 * codes[n, k] = clamp(round_half_even(R * source[n, k] / maxima[n]), -R, R), with `source` read as
 * float32. A value that is not finite is FR_ERROR_VALUE. */
typedef struct fr_quantize_args {
    size_t size;
    const char *name;      /* what error messages call `source` */
    const fr_view *source; /* [N, K], real */
    const fr_view *codes;  /* [N, K], int8 or int16, contiguous */
    const fr_view *maxima; /* [N], float32, contiguous */
    int32_t measure;       /* nonzero: first set maxima[n] to row n's absolute maximum */
    /* Only for the CPU: with these, the codes and scales are int4's, as in fr_linear_form. */
    const fr_view *group_scales;
    int64_t group_size;
    const float
        *factors; /* only for the CPU: [K], by which each row is first multiplied; or NULL */
} fr_quantize_args;

/* result[n, k] = codes[n, k] * maxima[n] / R, rounded once. */
typedef struct fr_dequantize_args {
    size_t size;
    const fr_view *codes;  /* [N, K], int8 or int16 */
    const fr_view *maxima; /* [N], float32, contiguous */
    const fr_view *result; /* [N, K], float32, contiguous */
} fr_dequantize_args;

/* result[..., m, n] = the sum of a[..., m, k] * b[..., n, k]. K is at least 1. The leading axes
 * broadcast, and all three are float32, float64, int32 or int64. Integers wrap.
 *
 * Or else a and b are int8 matrices with contiguous rows, K is at most 65536, and the result is
 * int32. On a device with no FR_PRIMITIVE_LINEAR, that is the product of an int8 layer, and the CPU
 * does the rest. */
typedef struct fr_matmul_args {
    size_t size;
    const fr_view *a;      /* [..., M, K] */
    const fr_view *b;      /* [..., N, K] */
    const fr_view *result; /* [..., M, N], contiguous */
} fr_matmul_args;

/* A number in the widest type of its kind: int64 (or uint64's bits), float64 or complex128. */
typedef union fr_constant {
    int64_t whole;
    double parts[2];
} fr_constant;

enum { FR_MOST_OPERANDS = 3 };

/* One of the operations in operations.h. Inputs broadcast to the result's shape, and are cast to
 * `dtype`, which is of their kind or a greater one. The result is cast within its own kind. It may
 * be the very same view as an input. */
typedef struct fr_map_args {
    size_t size;
    int32_t operation, operand_count;
    fr_dtype dtype;                          /* never a 16-bit float */
    const fr_view *inputs[FR_MOST_OPERANDS]; /* NULL where the operand is a constant */
    fr_constant constants[FR_MOST_OPERANDS];
    const fr_view *result;
} fr_map_args;

/* An fr_reduction, of at least one element. The source is cast to `dtype`, which is bool or holds
 * its values. Floats are summed pairwise, or better. */
typedef struct fr_reduce_args {
    size_t size;
    int32_t reduction;
    fr_dtype dtype; /* never a 16-bit float */
    uint64_t axes;  /* a bit for each that is reduced; a position counts through them in row-major
                       order */
    const fr_view *source;
    const fr_view
        *result; /* the other axes, contiguous: int64 for positions, or else of `dtype`'s kind */
} fr_reduce_args;

/* Running totals of FR_SUM or FR_PROD along the last axis. The result's type is bool, or holds the
 * source's values. */
typedef struct fr_scan_args {
    size_t size;
    int32_t reduction;
    const fr_view *source, *result;
} fr_scan_args;

/* Gathering is values[i] = table[indices[i], i], and scattering is the reverse. The indices, and
 * the table's axes after its first, broadcast to the values' shape. An index is within the first
 * axis, and a negative one counts from its end. */
typedef struct fr_index_args {
    size_t size;
    const fr_view *table;
    const fr_view *indices; /* int64 */
    const fr_view *values;  /* of the table's type */
    int32_t
        accumulates; /* nonzero: scattering adds. Otherwise any one of an element's values stays */
} fr_index_args;

/* The row-major positions of a mask's true elements, in order. */
typedef struct fr_positions_args {
    size_t size;
    const fr_view *mask;   /* bool */
    const fr_view *result; /* int64, contiguous, and as long as there are positions */
} fr_positions_args;

/* A stable sort of real values along the last axis. NaN is the greatest, and both zeros are equal.
 */
typedef struct fr_sort_args {
    size_t size;
    const fr_view *source;
    const fr_view *values;  /* or NULL */
    const fr_view *indices; /* int64; or NULL */
    int32_t descending;
} fr_sort_args;

/* How many of the sorted values are less than each value, or with `from_right`, not greater. */
typedef struct fr_search_args {
    size_t size;
    const fr_view *sorted; /* a vector of a real type, but never a 16-bit float */
    const fr_view *values; /* of the same type */
    const fr_view *result; /* int64, contiguous */
    int32_t from_right;
} fr_search_args;

/* An fr_normalization along the last axis, in float32. Both views have one float type. */
typedef struct fr_normalize_args {
    size_t size;
    int32_t kind;
    float epsilon;                /* these three are for FR_LAYER_NORM */
    const fr_view *weight, *bias; /* float32 vectors, or NULL */
    const fr_view *source, *result;
} fr_normalize_args;

/* A layer's canonical form, in host memory. weight[n, k] is codes[n, k] * maxima[n], times:
 *
 *   int8, int16          1 / R
 *   int4                 group_scales[n, k / group_size]; the codes are int8s from -8 to 7
 *   bfloat16, float32    1; the maxima are 1 too
 *
 * `create` packs it and keeps none of the pointers. `export_form` fills the arrays with exactly
 * what `create` was given. A call names its own activation, which is swish_glu if and only if the
 * form's is. */
typedef struct fr_linear_form {
    size_t size;
    int64_t columns; /* N */
    int64_t depth;   /* K */
    fr_dtype weight_dtype;
    fr_activation activation;
    float activation_alpha;
    int32_t has_input_max; /* nonzero: every call is as if its `x_max` were `input_max` */
    float input_max;
    int64_t group_size;     /* a multiple of 16, or at least K */
    void *codes;            /* [N, K], row-major */
    float *maxima;          /* [N] */
    float *bias;            /* [N]; zeros where the layer has none */
    uint16_t *group_scales; /* bfloat16 [N, K / group_size rounded up] */
    /* Only for integer weights. Nonzero: x is never codes, and is multiplied by `input_scales`
     * before anything else, `input_max` included. */
    int32_t has_input_scales;
    float *input_scales; /* [K] */
} fr_linear_form;

/* A weight for one call: weight[n, k] * maxima[n] / R * factors[n] * gain. The vectors are
 * contiguous float32, or NULL where they change nothing. */
typedef struct fr_linear_weights {
    size_t size;
    /* [N, K] of int8, int16, bfloat16 or float32. Its rows are contiguous, aligned and in order. A
     * float that is not finite is FR_ERROR_VALUE. */
    const fr_view *weight;
    const fr_view *maxima; /* [1] or [N], for integers */
    const fr_view *factors;
    const fr_view *bias;
    float gain;
} fr_linear_weights;

/* result = activation(x * weight^T + bias + addend * addend_scale), with floats read as float32.
 * After FR_ERROR_VALUE, the result may hold anything. */
typedef struct fr_linear_args {
    size_t size;
    const void *layer;                /* from `create`; several calls may use it at once */
    const fr_linear_weights *weights; /* if `layer` is NULL */
    const fr_view *x;                 /* [..., K] */
    /* Contiguous float32, [1] or one for each row; or NULL. Only for integer weights. An int8 or
     * int16 x always has a maximum, and is never wider than the weight's codes. Any other x is then
     * quantised to it, as int16 for int16 weights and else as int8. */
    const fr_view *x_max;
    const fr_view *addend; /* shaped as `result`, and may be the very same view; or NULL */
    /* [..., N], or N / 2 for swish_glu; not empty. A float type; or int8, at `result_max`, for
     * which NaN is FR_ERROR_VALUE. */
    const fr_view *result;
    const fr_view
        *largest; /* one float32, to receive a float result's largest magnitude; or NULL */
    float addend_scale;
    float result_max;
    fr_activation activation;
    float activation_alpha;
    int32_t is_gate; /* nonzero: `addend` is not added, but multiplies the activation's result */
    const float
        *products; /* only for the CPU: x * weight^T, as [rows, N], if that is done already */
} fr_linear_args;

/* Samples are compared in their "compared type": float64 for float64, float32 for the other floats,
 * uint64 for uint64, and int64 for the other integers and bool. */

/* The least and the greatest value: NaN twice if there is a NaN, and 1 and 0 if there are none. */
typedef struct fr_extent_args {
    size_t size;
    const fr_view *values;  /* real */
    const fr_view *missing; /* bool, of the same shape: true for values to ignore; or NULL */
    const fr_view *result;  /* [2], contiguous, of the compared type */
    int32_t skips_nan;      /* nonzero: ignore NaN too */
} fr_extent_args;

/* A sample's slot is the number of thresholds that are at most the sample, compared exactly, even
 * if subnormal. So 0 is below the bins, 1 to `bins` are the bins, and `bins + 1` is above them. */
typedef struct fr_histogram_axis {
    size_t size;
    const fr_view *samples; /* real */
    const fr_view *missing; /* bool: true for samples to ignore; or NULL */
    int64_t bins;           /* from 1 to 2^31 - 3 */
    /* Host memory, of the compared type, never decreasing. There are fewer than `bins + 1` if the
     * type cannot reach the last ones. NULL, for integer samples, stands for 0, 1, ..., `bins`. */
    const void *thresholds;
    int64_t threshold_count;
} fr_histogram_axis;

/* Adds each sample's weight to its cell. The samples, weights and masks all have one shape. The
 * cells are row-major, at most 2^31: first the kept axes of that shape, then each axis's bins. */
typedef struct fr_histogram_args {
    size_t size;
    const fr_histogram_axis *const *axes;
    int32_t axis_count;
    int32_t skips_nan_weights;      /* nonzero: a NaN weight is a missing one */
    uint64_t kept_axes;             /* a bit for each axis of the shape that is not summed over */
    const fr_view *weights;         /* cast to the type of `sums`; or NULL for ones */
    const fr_view *missing_weights; /* bool; or NULL */
    const fr_view *sums;            /* contiguous: int64 or uint64, which wrap, or float64 */
    const fr_view *squares;         /* float64, like `sums`, for the squared weights; or NULL */
    /* One int64, to which samples that are NaN on some axis are added. With it, each axis has two
     * more cells, for its slots below and above. If it is NULL, all those samples are ignored. */
    const fr_view *nan_count;
} fr_histogram_args;

/* Where work goes. */
typedef struct fr_target {
    int32_t device;
    void *queue; /* from `queue_create`; NULL on a back end without queues */
} fr_target;

typedef struct fr_primitive {
    size_t size;
    fr_status (*run)(fr_target target, const void *args);

    /* For primitives with a prepared object, which the device owns. `create` and `export_form` are
     * done with `form` when they return. `bytes` receives the memory that the object holds.
     * `destroy` takes effect after the work already in the target's queue. */
    fr_status (*create)(fr_target target, const void *form, void **object, size_t *bytes);
    fr_status (*export_form)(fr_target target, const void *object, const void *form);
    void (*destroy)(fr_target target, void *object);
} fr_primitive;

/* ---- Host services ---- */

typedef void (*fr_task)(void *context, int64_t index, int32_t worker);

typedef struct fr_host {
    size_t size;
    uint32_t major; /* the host's FR_PLUGIN_MAJOR */

    /* Records a message for the calling thread, and returns `status`. */
    fr_status (*set_error)(fr_status status, const char *format, ...) FR_PRINTF(2, 3);

    /* Lends the calling thread `bytes` of uninitialised, 64-byte aligned host memory. Give it back
     * on the same thread before the callback returns. A repeated loan allocates nothing. */
    fr_status (*borrow_scratch)(size_t bytes, void **memory);
    void (*return_scratch)(void *memory);

    /* The most workers worth asking `parallel_for` for. */
    int32_t (*thread_count)(void);

    /* Calls `task` once for each index below `count`, and returns when all are done. Calls that
     * overlap have different `worker` numbers, all below `workers`. Each worker starts on its own
     * run of consecutive indices, and helps the others when that is finished. */
    void (*parallel_for)(int64_t count, int32_t workers, fr_task task, void *context);
} fr_host;

/* ---- A back end: one device type ---- */

typedef struct fr_device_info {
    size_t size;
    char name[128];           /* for people */
    char instruction_set[32]; /* which kernels are in use, where there is a choice */
} fr_device_info;

/* A callback that fails returns the result of `set_error`. Work may be asynchronous only on a back
 * end with queues, whose late errors surface in the next `queue_wait` or `copy_out`. */
typedef struct fr_backend {
    size_t size;
    uint32_t major;   /* FR_PLUGIN_MAJOR */
    const char *type; /* as in a device string; at most 31 characters */

    /* Required. Called once, on first use. With no devices, fail and say why. */
    fr_status (*count_devices)(int32_t *count);
    fr_status (*allocate)(fr_target target, size_t bytes, void **memory); /* bytes > 0 */
    /* Takes effect after the work already in the target's queue. */
    void (*free)(fr_target target, void *memory);
    /* Both are ordered in the target's queue, and are done with `host` when they return. */
    fr_status (*copy_in)(fr_target target, void *memory, int64_t offset, const void *host,
                         size_t bytes);
    fr_status (*copy_out)(fr_target target, void *memory, int64_t offset, void *host, size_t bytes);

    /* Optional. */
    void (*describe)(int32_t device, fr_device_info *info);
    /* Returns a table that lives for ever, or NULL for an id that the device lacks or does not
     * know. */
    const fr_primitive *(*find_primitive)(int32_t device, uint32_t id);

    /* Optional, all three or none. Work in one queue runs in order. A device's first queue is its
     * default. */
    fr_status (*queue_create)(int32_t device, void **queue);
    fr_status (*queue_wait)(fr_target target);
    void (*queue_destroy)(fr_target target); /* its work must still complete */

    /* Optional, all three or none. Without events, Ferrule orders two queues by waiting. */
    fr_status (*event_record)(fr_target target, void **event);
    fr_status (*event_await)(fr_target target, void *event); /* holds back the queue's later work */
    void (*event_destroy)(int32_t device, void *event);

    /* Optional, all three or none: sharing memory with other libraries, through DLPack. `native` is
     * a DLTensor's `data`. */
    int32_t dlpack_type; /* a DLDeviceType; its ids are the devices' indices */
    /* `stream` is the consumer's, in DLPack's terms, or NULL. It must wait for the target's queue.
     */
    fr_status (*export_memory)(fr_target target, void *memory, const int64_t *stream,
                               void **native);
    /* Gives a handle, which `free` ends without freeing the producer's memory. */
    fr_status (*import_memory)(fr_target target, void *native, void **memory);
    /* Optional: the queue in DLPack's terms, for a producer to order its work before. */
    int64_t (*export_queue)(fr_target target);
    /* Nonzero: `free` of an imported handle holds back the producer's later work until the target's
     * queue has caught up. Otherwise Ferrule waits for the queue before it gives the memory back.
     */
    int32_t orders_imports;
} fr_backend;

/* A back end's one entry point. `host` and the result both live for ever. */
typedef const fr_backend *(*fr_plugin_entry)(const fr_host *host);

/* In a plug-in, the entry point has this name. */
#if defined(__GNUC__)
__attribute__((visibility("default")))
#endif
const fr_backend *
ferrule_plugin(const fr_host *);

#ifdef __cplusplus
}
#endif

#endif
