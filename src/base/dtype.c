#include "base/dtype.h"

#include <ferrule/ferrule.h>
#include <string.h>

#include "base/error.h"

const fr_dtype_facts fr_dtypes[FR_DTYPE_END] = {
    [FR_BOOL] = {"bool", 1, FR_KIND_BOOL},
    [FR_INT8] = {"int8", 1, FR_KIND_SIGNED},
    [FR_INT16] = {"int16", 2, FR_KIND_SIGNED},
    [FR_INT32] = {"int32", 4, FR_KIND_SIGNED},
    [FR_INT64] = {"int64", 8, FR_KIND_SIGNED},
    [FR_UINT8] = {"uint8", 1, FR_KIND_UNSIGNED},
    [FR_UINT16] = {"uint16", 2, FR_KIND_UNSIGNED},
    [FR_UINT32] = {"uint32", 4, FR_KIND_UNSIGNED},
    [FR_UINT64] = {"uint64", 8, FR_KIND_UNSIGNED},
    [FR_FLOAT16] = {"float16", 2, FR_KIND_FLOAT},
    [FR_BFLOAT16] = {"bfloat16", 2, FR_KIND_FLOAT},
    [FR_FLOAT32] = {"float32", 4, FR_KIND_FLOAT},
    [FR_FLOAT64] = {"float64", 8, FR_KIND_FLOAT},
    [FR_COMPLEX64] = {"complex64", 8, FR_KIND_COMPLEX},
    [FR_COMPLEX128] = {"complex128", 16, FR_KIND_COMPLEX},
};

const char *fr_dtype_name(fr_dtype dtype) {
    return (unsigned)dtype < FR_DTYPE_END ? fr_dtypes[dtype].name : NULL;
}

size_t fr_dtype_size(fr_dtype dtype) {
    return (unsigned)dtype < FR_DTYPE_END ? (size_t)fr_dtypes[dtype].size : 0;
}

fr_status fr_check_dtype(const char *name, fr_dtype dtype) {
    if (!fr_dtype_name(dtype))
        return fr_fail(FR_ERROR_TYPE, "%s: %d is not a dtype", name, (int)dtype);
    return FR_OK;
}

fr_status fr_dtype_parse(const char *name, fr_dtype *dtype) {
    FR_REQUIRE("dtype", name);
    FR_REQUIRE("dtype", dtype);
    for (int i = FR_BOOL; i < FR_DTYPE_END; i++) {
        if (strcmp(name, fr_dtypes[i].name) == 0) {
            *dtype = (fr_dtype)i;
            return FR_OK;
        }
    }
    fr_phrase known = {""};
    for (int i = FR_BOOL; i < FR_DTYPE_END; i++)
        fr_phrase_list(&known, fr_dtypes[i].name);
    return fr_fail(FR_ERROR_TYPE, "unknown dtype %s; the dtypes are %s", fr_quote(name).text,
                   known.text);
}
