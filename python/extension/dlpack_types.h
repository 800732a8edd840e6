/* DLPack's names for things. */
#ifndef FERRULE_DLPACK_TYPES_H
#define FERRULE_DLPACK_TYPES_H

#include <dlpack/dlpack.h>
#include <ferrule/ferrule.h>

#define LEGACY_CAPSULE "dltensor"
#define VERSIONED_CAPSULE "dltensor_versioned"

static inline DLDataType dlpack_dtype(fr_dtype dtype) {
    static const uint8_t codes[] = {
        [FR_BOOL] = kDLBool,     [FR_INT8] = kDLInt,          [FR_INT16] = kDLInt,
        [FR_INT32] = kDLInt,     [FR_INT64] = kDLInt,         [FR_UINT8] = kDLUInt,
        [FR_UINT16] = kDLUInt,   [FR_UINT32] = kDLUInt,       [FR_UINT64] = kDLUInt,
        [FR_FLOAT16] = kDLFloat, [FR_BFLOAT16] = kDLBfloat,   [FR_FLOAT32] = kDLFloat,
        [FR_FLOAT64] = kDLFloat, [FR_COMPLEX64] = kDLComplex, [FR_COMPLEX128] = kDLComplex,
    };
    return (DLDataType){codes[dtype], (uint8_t)(8 * fr_dtype_size(dtype)), 1};
}

/* A view of what PyTorch describes as a kDLExtDev tensor. */
fr_tensor *import_torch_storage(const DLTensor *source, const char *name);

#endif
