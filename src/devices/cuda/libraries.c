#include "devices/cuda/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert(CUDA_VERSION / 1000 == 13, "the libraries' names below are those of CUDA 13");

fr_cu_functions fr_cu;

typedef struct symbol {
    const char *name;
    void *place;
} symbol;

#define QUOTE(text) #text
#define SYMBOL(name) {QUOTE(name), &fr_cu.name},
#define FROM_WHEELS "install the CUDA 13 toolkit, or pip install 'ferrule[cuda]'"

static const symbol driver[] = {FR_CU_DRIVER(SYMBOL){0}}, nvrtc[] = {FR_CU_NVRTC(SYMBOL){0}},
                    blas[] = {FR_CU_BLAS(SYMBOL){0}};

static struct library {
    const char *file, *title, *cure;
    const symbol *symbols;
    bool is_loaded;
} libraries[] = {
    [FR_CU_LIBCUDA] = {"libcuda.so.1", "NVIDIA driver", "install one for CUDA 13 (580 or later)",
                       .symbols = driver},
    [FR_CU_LIBNVRTC] = {"libnvrtc.so.13", "NVRTC", FROM_WHEELS, .symbols = nvrtc},
    [FR_CU_LIBCUBLASLT] = {"libcublasLt.so.13", "cuBLASLt", FROM_WHEELS, .symbols = blas},
};

/* The plug-in's run path leads to NVIDIA's wheels, and to the toolkit that it was built with. */
static void *open_file(const char *file) {
    const char *folder = secure_getenv("FERRULE_CUDA_LIBRARIES");
    char path[PATH_MAX];
    bool is_chosen = folder && *folder &&
                     snprintf(path, sizeof path, "%s/%s", folder, file) < PATH_MAX &&
                     access(path, F_OK) == 0;
    return dlopen(is_chosen ? path : file, RTLD_NOW | RTLD_LOCAL);
}

static fr_status load(struct library *library) {
    void *handle = open_file(library->file);
    for (const symbol *wanted = library->symbols; handle && wanted->name; wanted++)
        if (!(*(void **)wanted->place = dlsym(handle, wanted->name)))
            handle = NULL;
    library->is_loaded = handle != NULL;
    return handle ? FR_OK
                  : fr_gpu_host->set_error(FR_ERROR_DEVICE, "no usable %s was found; %s (%s)",
                                           library->title, library->cure, dlerror());
}

fr_status fr_cu_load(fr_cu_library library) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    fr_status status = libraries[library].is_loaded ? FR_OK : load(&libraries[library]);
    pthread_mutex_unlock(&lock);
    return status;
}

fr_status fr_cu_check(CUresult code, const char *call) {
    if (code == CUDA_SUCCESS)
        return FR_OK;
    const char *text = NULL;
    fr_cu.cuGetErrorString(code, &text);
    return fr_gpu_host->set_error(
        code == CUDA_ERROR_OUT_OF_MEMORY ? FR_ERROR_MEMORY : FR_ERROR_DEVICE,
        "%s failed with CUDA error %d: %s", call, (int)code, text ? text : "unknown");
}
