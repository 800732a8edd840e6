/* Ferrule's C API.
 *
 * Errors. A function that can fail returns an fr_status, and fr_last_error says why. On failure it
 * leaves its results untouched. Nothing aborts, exits or prints.
 *
 * Ownership. Queues, tensors and layers are counted references. A function that gives one through
 * a result pointer gives a reference that you release; one that returns it directly lends it.
 * Releasing NULL does nothing. Functions that cannot fail need objects that are not NULL.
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

/* The FR_VERSION of the library that is loaded. */
FR_API const char *fr_version(void);

/* Why this thread's latest failed call failed. Valid until its next call into Ferrule. */
FR_API const char *fr_last_error(void);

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
/* The instruction set in use, such as "avx2". Fails if FERRULE_ISA names none. */
FR_API fr_status fr_cpu_isa(const char **name);

/* ---- Devices ----
 *
 * A device lives for ever, and equal devices are equal pointers. */

/* Adds a device type. Fails, with the registry as it was, if the back end is incomplete, was built
 * for another major version, or names a type that is taken. */
FR_API fr_status fr_register_backend(fr_plugin_entry entry);

/* Finds "type" or "type:index". A malformed string or an unknown type is FR_ERROR_VALUE; a device
 * that is absent is FR_ERROR_DEVICE. */
FR_API fr_status fr_device_parse(const char *text, fr_device **device);
FR_API fr_status fr_device_find(const char *type, int64_t index, fr_device **device);

/* Writes up to `capacity` usable devices, and how many there are in all. The CPU is first, and the
 * list only ever grows at its end. */
FR_API fr_status fr_devices(fr_device **devices, size_t capacity, size_t *count);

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
/* A new row-major tensor with `source`'s values, on any device. FR_DTYPE_DEFAULT keeps the type. */
FR_API fr_status fr_tensor_convert(const fr_tensor *source, fr_dtype dtype, fr_queue *queue,
                                   fr_tensor **tensor);
/* Copies between tensors of one shape, on any devices, casting as fr_copy_args describes. They may
 * overlap. Dropping an imaginary part is FR_ERROR_TYPE. */
FR_API fr_status fr_tensor_copy(const fr_tensor *source, fr_tensor *destination);

FR_API fr_tensor *fr_tensor_retain(fr_tensor *tensor);
FR_API void fr_tensor_release(fr_tensor *tensor);

FR_API fr_dtype fr_tensor_dtype(const fr_tensor *tensor);
FR_API int fr_tensor_ndim(const fr_tensor *tensor);
FR_API const int64_t *fr_tensor_shape(const fr_tensor *tensor);
FR_API const int64_t *fr_tensor_strides(const fr_tensor *tensor);
/* The number of elements. */
FR_API int64_t fr_tensor_size(const fr_tensor *tensor);
FR_API uint32_t fr_tensor_flags(const fr_tensor *tensor);
FR_API fr_queue *fr_tensor_queue(const fr_tensor *tensor);
/* The address of a CPU tensor's first element. NULL on any other device. */
FR_API void *fr_tensor_data(const fr_tensor *tensor);

/* ---- Linear layers ---- */

/* "gelu" and so on, "none" for FR_ACTIVATION_NONE, or NULL for a value that is no activation. */
FR_API const char *fr_activation_name(fr_activation activation);
FR_API fr_status fr_activation_parse(const char *name, fr_activation *activation);

/* Start from FR_LINEAR_OPTIONS_INIT. Members left zero take their defaults. */
typedef struct fr_linear_options {
    size_t size;
    const fr_tensor *bias; /* [out] */
    /* One value, or [out]: what a code of 127 stands for. With it, an int8 weight holds codes and
     * is packed unchanged, and a float weight is clamped to it. Default: each row's maximum. */
    const fr_tensor *weight_max;
    fr_dtype weight_dtype; /* FR_INT8 */
    fr_activation activation;
    const float *activation_alpha; /* for leaky_relu (0.01), elu (1) and hard_sigmoid (0.2) */
    fr_queue *queue;               /* where the layer lives; NULL for the weight's queue */
} fr_linear_options;

/* clang-format off */
#define FR_LINEAR_OPTIONS_INIT \
    {sizeof(fr_linear_options), NULL, NULL, FR_DTYPE_DEFAULT, FR_ACTIVATION_NONE, NULL, NULL}
/* clang-format on */

/* Quantises and packs `weight` ([out, in]) for its device. The layer keeps no reference to any
 * tensor. `options` may be NULL. A weight that is not finite is FR_ERROR_VALUE. */
FR_API fr_status fr_linear_create(const fr_tensor *weight, const fr_linear_options *options,
                                  fr_linear **layer);
/* The same layer on another queue or device, with no further rounding. */
FR_API fr_status fr_linear_to_queue(const fr_linear *layer, fr_queue *queue, fr_linear **moved);
/* The weight that the layer computes with: float32 [out, in], on the layer's queue. */
FR_API fr_status fr_linear_dequantize(const fr_linear *layer, fr_tensor **weight);

FR_API fr_linear *fr_linear_retain(fr_linear *layer);
FR_API void fr_linear_release(fr_linear *layer);

FR_API int64_t fr_linear_in_features(const fr_linear *layer);
/* The length of a result's last axis: the weight's rows, or half of them for swish_glu. */
FR_API int64_t fr_linear_out_features(const fr_linear *layer);
FR_API fr_dtype fr_linear_weight_dtype(const fr_linear *layer);
FR_API fr_activation fr_linear_activation(const fr_linear *layer);
/* All the memory that the layer holds on its device. */
FR_API size_t fr_linear_nbytes(const fr_linear *layer);
FR_API fr_queue *fr_linear_queue(const fr_linear *layer);

/* result = activation(x * weight^T + bias + residual), from [..., in] to [..., out], as a new
 * tensor on x's queue. `residual` has the result's shape, or is NULL. FR_DTYPE_DEFAULT gives x's
 * type if that is a float, else float32. */
FR_API fr_status fr_linear_apply(const fr_linear *layer, const fr_tensor *x,
                                 const fr_tensor *residual, fr_dtype dtype, fr_tensor **result);
/* The same, into a float tensor of the result's shape, which may overlap the inputs. */
FR_API fr_status fr_linear_apply_into(const fr_linear *layer, const fr_tensor *x,
                                      const fr_tensor *residual, fr_tensor *out);

#ifdef __cplusplus
}
#endif

#endif
