/* Ferrule's C API.
 *
 * Errors. A function that can fail returns an fr_status, and fr_last_error says why. On failure it
 * leaves its results untouched. Nothing aborts, exits or prints.
 *
 * Ownership. Queues, tensors, layers, observers and histogram states are counted references. A
 * function that gives one through a result pointer gives a reference that you release; one that
 * returns it directly lends it. Releasing NULL does nothing. Functions that cannot fail need
 * objects that are not NULL.
 *
 * Threads. Any object may be used from many threads at once. Two threads that write the same
 * elements of a tensor must order that themselves. */
#ifndef FERRULE_H
#define FERRULE_H

#include <stdbool.h>

#include "plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FR_VERSION "0.1.0"

#if defined(FR_BUILDING_LIBRARY)
#define FR_API __attribute__((visibility("default")))
#else
#define FR_API
#endif

typedef struct fr_device fr_device;
typedef struct fr_queue fr_queue;
typedef struct fr_tensor fr_tensor;
typedef struct fr_linear fr_linear;
typedef struct fr_observer fr_observer;
typedef struct fr_file fr_file;
typedef struct fr_histogram_state fr_histogram_state;

/* The FR_VERSION of the library that is loaded. */
FR_API const char *fr_version(void);

/* Why this thread's latest failed call failed. Valid until its next call into Ferrule. */
FR_API const char *fr_last_error(void);

/* Options start from this, which sets their size. Members left zero take their defaults. */
#ifdef __cplusplus
#define FR_OPTIONS(type)               \
    ([] {                              \
        type options{};                \
        options.size = sizeof options; \
        return options;                \
    }())
#else
#define FR_OPTIONS(type) ((type){.size = sizeof(type)})
#endif

/* ---- Data types ---- */

/* "float32" and so on, or NULL for a value that is not a dtype. */
FR_API const char *fr_dtype_name(fr_dtype dtype);
/* Bytes in one element, or 0 for a value that is not a dtype. */
FR_API size_t fr_dtype_size(fr_dtype dtype);
FR_API fr_status fr_dtype_parse(const char *name, fr_dtype *dtype);

/* ---- The CPU ---- */

#define FR_MAX_THREADS 1024

/* Threads for CPU work. The default is FERRULE_NUM_THREADS, else OMP_NUM_THREADS, else the cores
 * that affinity and the cgroup quota allow. Fails if FERRULE_NUM_THREADS is not a count. */
FR_API fr_status fr_get_num_threads(int *count);
/* For the whole process, from 1 to FR_MAX_THREADS. OpenMP's own setting is left alone. */
FR_API fr_status fr_set_num_threads(int count);
/* Sets the count for the calling thread's own calls, as one that belongs to some other library's
 * pool would want. 0 returns to the process's count. Returns the earlier setting. */
FR_API int fr_use_threads(int count);
/* The instruction set in use, such as "avx2". Fails if FERRULE_ISA names none. */
FR_API fr_status fr_cpu_isa(const char **name);

/* Called on the calling thread, about every 50 ms of a long layer, matmul or histogram function on
 * the CPU. If it returns true, the call fails with FR_INTERRUPTED. Work that would leave something
 * of the caller's half written runs to its end. There is none at first. */
typedef bool (*fr_interrupt_check)(void);
FR_API void fr_set_interrupt_check(fr_interrupt_check check);

/* ---- Devices ----
 *
 * A device lives for ever, and equal devices are equal pointers. */

/* Adds a device type. Fails, with the registry as it was, if the back end is incomplete, was built
 * for another major version, or names a type that is taken. */
FR_API fr_status fr_register_backend(fr_plugin_entry entry);

/* The same, from a shared library. `path` must have a slash, since a bare name would be searched
 * for. Loading one twice does nothing. Those in FERRULE_PLUGINS, and in the folder ferrule-plugins
 * beside the library, load when a device other than the CPU is first looked for. */
FR_API fr_status fr_load_plugin(const char *path);

/* Finds "type" or "type:index". A malformed string or an unknown type is FR_ERROR_VALUE; a device
 * that is absent is FR_ERROR_DEVICE. */
FR_API fr_status fr_device_parse(const char *text, fr_device **device);
FR_API fr_status fr_device_find(const char *type, int64_t index, fr_device **device);

/* Writes up to `capacity` usable devices, and how many there are in all. The CPU is first, and the
 * list only ever grows at its end. */
FR_API fr_status fr_devices(fr_device **devices, size_t capacity, size_t *count);

typedef struct fr_absence {
    const char *name, *reason;
    bool is_plugin; /* then `name` is its path, quoted; else a type */
} fr_absence;

/* After fr_devices: the types with no devices, and the plug-ins that failed to load by themselves.
 * Returns false past the last. */
FR_API bool fr_absence_at(size_t index, fr_absence *absence);

FR_API const char *fr_device_type(const fr_device *device);
FR_API int fr_device_index(const fr_device *device);
/* "cpu", or "type:index". */
FR_API const char *fr_device_string(const fr_device *device);
/* For people: the processor's or the card's model. */
FR_API const char *fr_device_name(const fr_device *device);
/* The default queue. */
FR_API fr_queue *fr_device_queue(fr_device *device);
/* Waits for all of the device's queues. */
FR_API fr_status fr_device_synchronize(fr_device *device);

/* ---- Fallback ----
 *
 * What a device has no kernel for, the CPU computes through copies. */

/* "warn", or "error", which makes such calls fail with FR_UNSUPPORTED. For the whole process.
 * Default: FERRULE_FALLBACK, else "warn". */
FR_API fr_status fr_set_fallback(const char *mode);
FR_API fr_status fr_get_fallback(const char **mode_name);

/* Called once for each operation and device, on the calling thread, before its first fallback. If
 * it returns false, that call fails, and it is asked again next time. There is none at first. */
typedef bool (*fr_fallback_warner)(const char *message);
FR_API void fr_set_fallback_warner(fr_fallback_warner warner);

typedef struct fr_fallback {
    const char *operation;
    const fr_device *device;
    int64_t calls;
} fr_fallback;

/* All that have happened, in order of their first call. Returns false past the last. */
FR_API bool fr_fallback_at(size_t index, fr_fallback *fallback);

/* ---- Queues ----
 *
 * A queue orders work on one device. Operands may come from different queues of a device: Ferrule
 * orders them. CPU work is complete when a call returns. Wherever a queue is an argument, NULL is
 * the CPU's default queue. */

FR_API fr_status fr_queue_create(fr_device *device, fr_queue **queue);
FR_API fr_queue *fr_queue_retain(fr_queue *queue);
FR_API void fr_queue_release(fr_queue *queue);
FR_API fr_device *fr_queue_device(const fr_queue *queue);
FR_API fr_status fr_queue_synchronize(fr_queue *queue);

/* ---- Tensors ---- */

/* Host memory that the caller owns. Members left zero give a writable, row-major tensor. */
typedef struct fr_host_array {
    void *data; /* the first element, at any alignment; may be NULL if there are no elements */
    fr_dtype dtype;
    int ndim;
    const int64_t *shape;
    const int64_t *strides; /* bytes, or NULL for row-major */
    uint32_t flags;         /* FR_READ_ONLY, FR_BYTE_SWAPPED */
    /* Optional. Called with `owner`, on any thread, when the last tensor over the memory is gone.
     * It is not called if wrapping fails. */
    void (*release)(void *owner);
    void *owner;
} fr_host_array;

/* A CPU tensor over the caller's memory, with no copy. */
FR_API fr_status fr_tensor_wrap(const fr_host_array *array, fr_tensor **tensor);
/* A row-major tensor whose elements are not initialised. */
FR_API fr_status fr_tensor_empty(fr_queue *queue, fr_dtype dtype, int ndim, const int64_t *shape,
                                 fr_tensor **tensor);
/* The same memory, computing on another queue of the same device. */
FR_API fr_status fr_tensor_on_queue(const fr_tensor *source, fr_queue *queue, fr_tensor **tensor);
/* The same memory, at one index of an axis, which the result lacks. */
FR_API fr_status fr_tensor_select(const fr_tensor *source, int axis, int64_t index,
                                  fr_tensor **tensor);
/* A new row-major tensor with `source`'s values, on any device. FR_DTYPE_DEFAULT keeps the type. */
FR_API fr_status fr_tensor_convert(const fr_tensor *source, fr_dtype dtype, fr_queue *queue,
                                   fr_tensor **tensor);
/* Copies between tensors of one shape, on any devices, casting as fr_copy_args describes. They may
 * overlap. Dropping an imaginary part is FR_ERROR_TYPE. */
FR_API fr_status fr_tensor_copy(const fr_tensor *source, fr_tensor *destination);
/* The one element of a real tensor, with its type. */
FR_API fr_status fr_tensor_item(const fr_tensor *tensor, fr_number *number);

FR_API fr_tensor *fr_tensor_retain(fr_tensor *tensor);
FR_API void fr_tensor_release(fr_tensor *tensor);

FR_API fr_dtype fr_tensor_dtype(const fr_tensor *tensor);
FR_API int fr_tensor_ndim(const fr_tensor *tensor);
FR_API const int64_t *fr_tensor_shape(const fr_tensor *tensor);
FR_API const int64_t *fr_tensor_strides(const fr_tensor *tensor);
/* The number of elements. */
FR_API int64_t fr_tensor_size(const fr_tensor *tensor);
FR_API uint32_t fr_tensor_flags(const fr_tensor *tensor);
/* Whether another tensor, or an owner outside Ferrule, has any of its memory. */
FR_API bool fr_tensor_shares_memory(const fr_tensor *tensor);
FR_API fr_queue *fr_tensor_queue(const fr_tensor *tensor);
/* The address of a CPU tensor's first element. NULL on any other device. */
FR_API void *fr_tensor_data(const fr_tensor *tensor);

/* ---- Sharing a device's memory, as DLPack does ---- */

/* A DLDeviceType, or 0 if the device shares no memory. */
FR_API int fr_device_dlpack_type(const fr_device *device);
/* Whether the queue is a stream in DLPack's terms, and if so, which. */
FR_API bool fr_queue_dlpack_stream(const fr_queue *queue, int64_t *stream);
/* The device's own handle to a tensor's memory, which lives as long as the tensor, and the first
 * element's offset in it. `stream` is the consumer's, or NULL. Not for the CPU. */
FR_API fr_status fr_tensor_export(const fr_tensor *tensor, const int64_t *stream, void **native,
                                  int64_t *offset);
/* As fr_tensor_wrap, where the array's `data` is such a handle. */
FR_API fr_status fr_tensor_import(fr_queue *queue, const fr_host_array *array, int64_t offset,
                                  fr_tensor **tensor);

/* ---- Linear layers ---- */

/* "gelu" and so on, "none" for FR_ACTIVATION_NONE, or NULL for a value that is no activation. */
FR_API const char *fr_activation_name(fr_activation activation);
FR_API fr_status fr_activation_parse(const char *name, fr_activation *activation);

/* The names of the types that a layer can hold its weight in; NULL for any other. */
FR_API const char *fr_weight_dtype_name(fr_dtype dtype);
FR_API fr_status fr_weight_dtype_parse(const char *name, fr_dtype *dtype);

/* A "max" is an absolute maximum. An int8 code q stands for q * max / 127, and an int16 one for
 * q * max / 32767. int8 and int16 tensors always hold such codes, and so need a max. */

typedef struct fr_linear_options {
    size_t size;
    const fr_tensor *bias; /* [out] */
    /* One value, or [out]. With it, codes are packed unchanged, and floats bound for integers are
     * clamped. Default: each row's maximum. */
    const fr_tensor *weight_max;
    /* FR_INT4, FR_INT8, FR_INT16, FR_BFLOAT16 or FR_FLOAT32. Default: that of codes, else FR_INT8.
     */
    fr_dtype weight_dtype;
    fr_activation activation;
    const float *activation_alpha; /* for leaky_relu (0.01), elu (1) and hard_sigmoid (0.2) */
    fr_queue *queue;               /* where the layer lives; NULL for the weight's queue */
    /* The max of every input, at which floats are clamped. Default: each row gets a scale of its
     * own. */
    const float *input_max;
    const int64_t *group_size; /* for FR_INT4: a multiple of 16, or the whole row. Default: 32 */
    /* [in], positive. The input is multiplied by them and the weight's columns are divided, before
     * either is quantised or meets its max. That changes only where the rounding falls. */
    const fr_tensor *input_scales;
} fr_linear_options;

/* The `input_scales` that round a float `weight` best: float32 [in], on the CPU. `input_rms` is
 * each feature's typical magnitude, or NULL if they are taken to be alike. All ones, which cost a
 * layer nothing, mean that there is little to gain. */
FR_API fr_status fr_balance(const fr_tensor *weight, const fr_tensor *input_rms,
                            fr_tensor **scales);

/* Quantises and packs `weight` ([out, in]) for its device. The layer keeps no reference to any
 * tensor. `options` may be NULL. A weight that is not finite is FR_ERROR_VALUE. */
FR_API fr_status fr_linear_create(const fr_tensor *weight, const fr_linear_options *options,
                                  fr_linear **layer);
/* The same layer on another queue or device, with no further rounding. */
FR_API fr_status fr_linear_to_queue(const fr_linear *layer, fr_queue *queue, fr_linear **moved);
/* A layer that shares this one's weight, with another activation. Neither may be swish_glu. */
FR_API fr_status fr_linear_with_activation(const fr_linear *layer, fr_activation activation,
                                           const float *activation_alpha, fr_linear **changed);
/* The weight that the layer computes with: float32 [out, in], on the layer's queue. */
FR_API fr_status fr_linear_dequantize(const fr_linear *layer, fr_tensor **weight);

FR_API fr_linear *fr_linear_retain(fr_linear *layer);
FR_API void fr_linear_release(fr_linear *layer);

FR_API int64_t fr_linear_in_features(const fr_linear *layer);
/* The length of a result's last axis: the weight's rows, or half of them for swish_glu. */
FR_API int64_t fr_linear_out_features(const fr_linear *layer);
FR_API fr_dtype fr_linear_weight_dtype(const fr_linear *layer);
FR_API fr_activation fr_linear_activation(const fr_linear *layer);
/* These two give NULL and 0 for a layer that has none. */
FR_API const float *fr_linear_input_max(const fr_linear *layer);
FR_API int64_t fr_linear_group_size(const fr_linear *layer);
/* All the memory that the layer holds on its device. */
FR_API size_t fr_linear_nbytes(const fr_linear *layer);
FR_API fr_queue *fr_linear_queue(const fr_linear *layer);

/* What becomes of a product. */
typedef struct fr_result_options {
    size_t size;
    /* A float type, or FR_INT8. Default: that of `out`, else of x if that is a float, else float32.
     */
    fr_dtype out_dtype;
    const float *out_max; /* of an int8 result, and of an int8 addend */
    /* Receives the result, and is then what `result` is given. It may overlap the inputs. */
    fr_tensor *out;
} fr_result_options;

/* activation(x * weight^T + bias + residual), from [..., in] to [..., out], on x's queue.
 * `residual` has the result's shape. It and `options` may be NULL, and so may `result` if there is
 * an `out`. */
FR_API fr_status fr_linear_apply(const fr_linear *layer, const fr_tensor *x,
                                 const fr_tensor *residual, const fr_result_options *options,
                                 fr_tensor **result);

/* activation(x * weight^T + bias) * gate, where `gate` is floats of the result's shape. */
FR_API fr_status fr_linear_apply_gated(const fr_linear *layer, const fr_tensor *x,
                                       const fr_tensor *gate, const fr_result_options *options,
                                       fr_tensor **result);

/* The options of PaddlePaddle's fc_xpu. */
typedef struct fr_fc_options {
    size_t size;
    const fr_tensor *bias;      /* [N] */
    const fr_tensor *x_max;     /* one value, or one for each row */
    const fr_tensor *w_max;     /* one value, or [N] */
    const fr_tensor *scale_max; /* [N]; default: ones */
    const int *in_num_col_dims; /* how many axes of x count its rows; default: all but the last */
    bool transpose_x;           /* x is a matrix [K, M] */
    const float *alpha;         /* default: 1 */
    float beta;                 /* unless 0, there must be an `out` */
    fr_activation activation;
    const float *activation_alpha;
} fr_fc_options;

/* activation(alpha * scale_max * (x * w^T) + beta * out + bias), with a weight [N, K] that is used
 * as it is. Either options may be NULL. Unless it is NULL, `out_max` is given a float32 with no
 * axes: an int8 result's max, or a float result's largest magnitude. */
FR_API fr_status fr_fc(const fr_tensor *x, const fr_tensor *w, const fr_fc_options *options,
                       const fr_result_options *result_options, fr_tensor **result,
                       fr_tensor **out_max);

/* Rounds to int8 or int16 codes, half to even, clamping. With `axis` there is a max for each index
 * of that axis, and else one in all. It is measured unless `max` gives it; `used_max` receives it
 * as float32 either way. A value that is not finite is FR_ERROR_VALUE. */
FR_API fr_status fr_quantize(const fr_tensor *x, fr_dtype dtype, const int *axis,
                             const fr_tensor *max, fr_tensor **values, fr_tensor **used_max);
/* The float32 values that codes stand for. */
FR_API fr_status fr_dequantize(const fr_tensor *values, const fr_tensor *max, const int *axis,
                               fr_tensor **result);

/* ---- Calibration ----
 *
 * An observer keeps a histogram of all the values that it is shown, in fixed memory. Its range
 * doubles whenever it must. */

FR_API fr_status fr_observer_create(fr_queue *queue, fr_observer **observer);
FR_API fr_observer *fr_observer_retain(fr_observer *observer);
FR_API void fr_observer_release(fr_observer *observer);

/* A value that is not finite as a float32 is FR_ERROR_VALUE, and none of its batch is counted. */
FR_API fr_status fr_observer_update(fr_observer *observer, const fr_tensor *x);

typedef struct fr_clip_options {
    size_t size;
    /* "absmax", "percentile", "mse" (the least squared error; the default) or "entropy" (the least
     * Kullback-Leibler divergence). */
    const char *method;
    const double *percentile; /* of the magnitudes, from 0 to 100. Default: 99.99 */
    fr_dtype dtype;           /* of the codes: FR_INT8, the default, or FR_INT16 */
} fr_clip_options;

/* A max at which to quantise values like those seen. `options` may be NULL. */
FR_API fr_status fr_observer_max(fr_observer *observer, const fr_clip_options *options, float *max);
/* The magnitudes seen, up to the bin of the largest: int64 counts, and their even float64 edges. */
FR_API fr_status fr_observer_histogram(fr_observer *observer, fr_tensor **counts,
                                       fr_tensor **edges);

/* ---- Storing layers ----
 *
 * A stored layer is a few tensors, which are the same on every processor and device.
 * docs/files.md describes them. */

enum { FR_LINEAR_PARTS = 8 };

/* "codes" and so on, or NULL past the last. Part 0 marks a layer, and holds the version. */
FR_API const char *fr_linear_part_name(int part);
/* Gives a new CPU tensor for each part that the layer has, and NULL for the others. */
FR_API fr_status fr_linear_export(const fr_linear *layer, fr_tensor *parts[FR_LINEAR_PARTS]);
/* Parts that are damaged, or from a later version, are FR_ERROR_VALUE. */
FR_API fr_status fr_linear_import(fr_tensor *const parts[FR_LINEAR_PARTS], fr_queue *queue,
                                  fr_linear **layer);

/* ---- safetensors files ----
 *
 * In a library that was built without Jansson, opening and saving give FR_UNSUPPORTED. */

/* Replaces the file in one step, so a failure leaves what was there. Names are UTF-8. */
FR_API fr_status fr_save_layers(const char *path, size_t count, const char *const *names,
                                fr_linear *const *layers);

/* Reads and checks the header, which may be up to 16 MiB. A malformed file is FR_ERROR_VALUE. */
FR_API fr_status fr_file_open(const char *path, fr_file **file);
FR_API void fr_file_close(fr_file *file);
FR_API fr_status fr_file_load_layer(const fr_file *file, const char *name, fr_queue *queue,
                                    fr_linear **layer);

typedef struct fr_file_entry {
    const char *name;
    const char *type; /* as the file has it, such as "BF16" */
    /* What reading gives. Floats of 8 bits or 4 are widened to float32. Those of 6 bits, whose
     * order the format does not fix, cannot be read, and have FR_DTYPE_DEFAULT. */
    fr_dtype dtype;
    int ndim;
    const int64_t *shape;
    int64_t count, bytes; /* of elements, and of the file */
} fr_file_entry;

/* The tensors in order of name, then NULL. Valid until the file is closed. */
FR_API const fr_file_entry *fr_file_entry_at(const fr_file *file, size_t index);
/* A copy of a tensor, on the CPU. */
FR_API fr_status fr_file_read(const fr_file *file, const char *name, fr_tensor **tensor);
/* The same for `count` of its elements from `first`, in row-major order, as a vector. */
FR_API fr_status fr_file_read_range(const fr_file *file, const char *name, int64_t first,
                                    int64_t count, fr_tensor **tensor);

/* ---- Histograms ----
 *
 * These follow NumPy's functions of the same names, and PyTorch's histc. A sample is in bin i when
 * edges[i] <= x < edges[i + 1], compared exactly; the last bin holds its right edge too. Results
 * are new tensors on the samples' queue. docs/histograms.md has the rest. */

/* Values of any shape, some of which may be missing. */
typedef struct fr_column {
    const fr_tensor *values;
    const fr_tensor *missing; /* bool, of the same shape: true for entries to leave out; or NULL */
    bool nan_is_missing;      /* so NaN is no error in finding a range, and no weight */
} fr_column;

/* One axis's bins: `edges` if given, else as many as `rule` chooses, else `count`. */
typedef struct fr_bins {
    int64_t count;
    const fr_number *range; /* its two ends, or NULL to find it from the samples */
    const char *rule;       /* "auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt" */
    const fr_tensor *edges;
} fr_bins;

typedef struct fr_histogram_options {
    size_t size;
    fr_column weights; /* of the samples' shape; none if `values` is NULL */
    /* The axes of the samples to count along, negative from the end; NULL for all. The result has
     * the others, and then the bins. */
    const int *axes;
    int axis_count;
    bool density;
    bool keeps_integers; /* fr_histogramdd: give int64 or uint64 sums as they are, not as float64 */
    fr_tensor *out;      /* receives the result, and is then what `counts` is given */
} fr_histogram_options;

/* Counts are int64. Weights sum in int64, uint64, float64 or complex128, and an integer sum that
 * overflows is FR_ERROR_VALUE. `options` may be NULL. With `counts` NULL, only the edges are found,
 * as by NumPy's histogram_bin_edges. */
FR_API fr_status fr_histogram(const fr_column *samples, const fr_bins *bins,
                              const fr_histogram_options *options, fr_tensor **counts,
                              fr_tensor **edges);
/* The same in up to FR_MAX_DIMS dimensions, with a column, bins and edges for each. Integer results
 * are converted to float64. With two columns, this is NumPy's histogram2d. */
FR_API fr_status fr_histogramdd(int dimensions, const fr_column *samples, const fr_bins *bins,
                                const fr_histogram_options *options, fr_tensor **counts,
                                fr_tensor **edges);
/* If `range` is NULL, or its ends are equal, it is found from the samples. */
FR_API fr_status fr_histc(const fr_column *samples, int64_t bins, const fr_number *range,
                          const fr_histogram_options *options, fr_tensor **counts);
/* How often each integer from 0 up occurs in a vector. Weighted sums are float64. */
FR_API fr_status fr_bincount(const fr_column *samples, int64_t least_length,
                             const fr_histogram_options *options, fr_tensor **counts);

/* For data that comes in pieces. A column's extremes are a vector of its type with no or two
 * entries, and the pieces' extremes, joined, give the same edges as all their samples. Counts over
 * the same edges add up. `fr_histogram_finish` then applies the options' `density`,
 * `keeps_integers` and `out` to the total, which has the bins as its last axes. */
FR_API fr_status fr_column_extremes(const fr_column *column, fr_tensor **extremes);
FR_API fr_status fr_histogram_finish(const fr_tensor *sums, int dimensions,
                                     const fr_tensor *const *edges,
                                     const fr_histogram_options *options, fr_tensor **counts);

/* ---- Histograms with state ----
 *
 * Edges are float64. Each axis also has two flow bins, for what falls below and above. A call that
 * fails leaves the state as it was. */

/* Each of `bins` has edges, or a count and a range. */
FR_API fr_status fr_histogram_create(int dimensions, const fr_bins *bins, fr_queue *queue,
                                     fr_histogram_state **state);
FR_API fr_histogram_state *fr_histogram_retain(fr_histogram_state *state);
FR_API void fr_histogram_release(fr_histogram_state *state);

FR_API int fr_histogram_dimensions(const fr_histogram_state *state);
FR_API fr_queue *fr_histogram_queue(const fr_histogram_state *state);

/* Takes a column for each dimension. `weights` is NULL, or has the columns' shape, or no axes. */
FR_API fr_status fr_histogram_fill(fr_histogram_state *state, const fr_column *samples,
                                   const fr_column *weights);
/* Adds `other`, which must have equal edges, to `state`. */
FR_API fr_status fr_histogram_merge(fr_histogram_state *state, fr_histogram_state *other);
/* A new state with these axes, in this order, summed over the others and their flow bins. With
 * `axes` NULL, a copy. */
FR_API fr_status fr_histogram_project(fr_histogram_state *state, int count, const int *axes,
                                      fr_histogram_state **projected);

typedef enum fr_growth { FR_GROW_DOWN = 1, FR_GROW_UP = 2, FR_GROW_BOTH_WAYS = 3 } fr_growth;

/* Doubles an axis's range by merging pairs of bins and adding empty ones. The count of bins must be
 * even, or a multiple of 4 to grow both ways, and nothing may lie in a flow bin on a side that
 * grows. Every sample stays in the bin that the new edges give it. */
FR_API fr_status fr_histogram_double_range(fr_histogram_state *state, int axis, fr_growth growth);

typedef enum fr_histogram_part {
    FR_HISTOGRAM_VALUES = 0,    /* sums of weights: int64 until a weight is a float, then float64 */
    FR_HISTOGRAM_VARIANCES = 1, /* sums of their squares: int64 until there is a weight */
    FR_HISTOGRAM_COUNTS = 2     /* effective counts, values^2 / variances, of the variances' type */
} fr_histogram_part;

/* These four give copies on the CPU. */
FR_API fr_status fr_histogram_read(fr_histogram_state *state, fr_histogram_part part, bool flow,
                                   fr_tensor **result);
FR_API fr_status fr_histogram_edges(fr_histogram_state *state, int axis, fr_tensor **edges);
/* How many samples have been NaN on some axis. */
FR_API fr_status fr_histogram_nan_count(fr_histogram_state *state, int64_t *count);
/* For one axis: the values below which the fractions `q` of the weight lie, interpolated within
 * bins. With `flow`, the flow bins count, and a quantile that lies in one is infinite. */
FR_API fr_status fr_histogram_quantiles(fr_histogram_state *state, const fr_tensor *q, bool flow,
                                        fr_tensor **result);

/* Replaces the contents by what the functions above gave, with flow bins. */
FR_API fr_status fr_histogram_load(fr_histogram_state *state, const fr_tensor *values,
                                   const fr_tensor *variances, int64_t nan_count);

#ifdef __cplusplus
}
#endif

#endif
