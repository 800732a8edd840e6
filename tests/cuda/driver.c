/* Devices, memory and modules. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "simulator.h"

enum {
    PAGE = 4096,
    ALIGNMENT = 256,
    MOST_ARGUMENTS = 16,
    MOST_FIRST_BYTES = 4096 - 8 * MOST_ARGUMENTS
};

static atomic_size_t used_bytes;

long setting(const char *name, long fallback) {
    char variable[64];
    snprintf(variable, sizeof variable, "SIMULATED_%s", name);
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : fallback;
}

static char *host_of(CUdeviceptr address) {
    return (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

CUresult cuInit(unsigned Flags) {
    RULE(Flags == 0);
    return setting("DEVICES", 1) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = (int)setting("DRIVER", 13000);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    *pStr = error == CUDA_ERROR_NO_DEVICE ? "there is no device" : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
    *count = (int)setting("DEVICES", 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    snprintf(name, (size_t)len, "Simulated GPU %d", dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    (void)dev;
    *bytes = (size_t)setting("MEGABYTES", 4096) << 20;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    (void)dev;
    long architecture = setting("ARCHITECTURE", 90);
    *pi = (int)(attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? architecture / 10
                : attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? architecture % 10
                : attrib == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED   ? setting("POOLS", 1)
                : attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT     ? 2
                : attrib == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
                    ? (architecture < 80 ? 64 : 227) << 10
                    : -1);
    return *pi < 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

/* A mapping is a page that holds its size, the memory, and a page that faults. */
CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    size_t total, padded = (bytesize + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    size_t mapped = (padded + PAGE - 1) / PAGE * PAGE + 2 * (size_t)PAGE;
    RULE(bytesize > 0);
    cuDeviceTotalMem(&total, current_device());
    if (used_bytes + mapped > total)
        return CUDA_ERROR_OUT_OF_MEMORY;
    used_bytes += mapped;
    char *start = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    RULE(start != MAP_FAILED && mprotect(start + mapped - PAGE, PAGE, PROT_NONE) == 0);
    memset(start, 0x7b, mapped - PAGE);
    *(size_t *)start = mapped;
    *dptr = (uintptr_t)(start + mapped - PAGE - padded);
    return CUDA_SUCCESS;
}

static void unmap(void *address) {
    char *start = host_of(*(CUdeviceptr *)address / PAGE * PAGE - PAGE);
    used_bytes -= *(size_t *)start;
    munmap(start, *(size_t *)start);
}

CUresult cuMemFree(CUdeviceptr dptr) {
    unmap(&dptr);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps) {
    RULE(setting("POOLS", 1) && poolProps->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    RULE(poolProps->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
         poolProps->location.id == current_device());
    *pool = (CUmemoryPool)&used_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value) {
    RULE(pool && attr == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && *(cuuint64_t *)value > 0);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t minBytesToKeep) {
    RULE(pool && minBytesToKeep == 0);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream) {
    RULE(pool && hStream);
    return cuMemAlloc(dptr, bytesize);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    enqueue(hStream, unmap, &dptr, sizeof dptr);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    RULE(Flags == 0 && current_device() >= 0);
    return (*pp = malloc(bytesize)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *p) {
    free(p);
    return CUDA_SUCCESS;
}

typedef struct transfer {
    void *to;
    const void *from; /* or NULL, to fill */
    size_t bytes;
    int filler;
} transfer;

static void move(void *untyped) {
    const transfer *own = untyped;
    if (own->from)
        memcpy(own->to, own->from, own->bytes);
    else
        memset(own->to, own->filler, own->bytes);
}

static CUresult enqueue_transfer(CUstream stream, transfer own) {
    enqueue(stream, move, &own, sizeof own);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
    return enqueue_transfer(hStream, (transfer){host_of(dstDevice), srcHost, ByteCount, 0});
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    return enqueue_transfer(hStream, (transfer){dstHost, host_of(srcDevice), ByteCount, 0});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    return enqueue_transfer(hStream,
                            (transfer){host_of(dstDevice), host_of(srcDevice), ByteCount, 0});
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    return enqueue_transfer(hStream, (transfer){host_of(dstDevice), NULL, N, uc});
}

/* An image is a shared library, after its size. The file stays open, so that its name is its own.
 */
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    char path[64];
    int file = memfd_create("module", MFD_CLOEXEC);
    RULE(current_device() >= 0 &&
         write(file, (const size_t *)image + 1, *(const size_t *)image) > 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return (*module = dlopen(path, RTLD_NOW)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "kernel_%s", name);
    return (*hfunc = dlsym(hmod, symbol)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* The real size is checked with the real compiler. */
CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    RULE(attrib == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES && hfunc);
    *pi = 0;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    RULE(attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    ((kernel *)hfunc)->most_room = value;
    return CUDA_SUCCESS;
}

typedef struct launch {
    const kernel *own;
    unsigned blocks, threads, room_bytes;
    void *pointers[MOST_ARGUMENTS];
    long long first[MOST_FIRST_BYTES / 8];
} launch;

static void run_launch(void *untyped) {
    launch *copy = untyped;
    void *arguments[MOST_ARGUMENTS] = {copy->first};
    for (int i = 1; i < MOST_ARGUMENTS; i++)
        arguments[i] = &copy->pointers[i];
    run_grid(copy->own, copy->blocks, copy->threads, copy->room_bytes, arguments);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
    launch copy = {(kernel *)f, gridDimX, blockDimX, .room_bytes = sharedMemBytes};
    RULE(gridDimX > 0 && gridDimX <= INT32_MAX &&
         gridDimY * gridDimZ * blockDimY * blockDimZ == 1 && !extra);
    RULE((int)sharedMemBytes <= copy.own->most_room && copy.own->first_bytes <= MOST_FIRST_BYTES);
    memcpy(copy.first, kernelParams[0], copy.own->first_bytes);
    for (int i = 1; i < copy.own->arguments; i++)
        copy.pointers[i] = *(void **)kernelParams[i];
    enqueue(hStream, run_launch, &copy, sizeof copy);
    return CUDA_SUCCESS;
}
