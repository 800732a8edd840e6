/* Builds each variant of a program on first use, and launches its kernels. */
#include <stdlib.h>

#include "devices/gpu/cache.h"
#include "devices/opencl/opencl.h"
#include "embedded.h"

/* NULL on a miss, or if the driver no longer takes the binary. */
static cl_program load_binary(const fr_cl_device *device, fr_cache_key key) {
    size_t bytes;
    unsigned char *binary = fr_cache_read(key, &bytes);
    cl_program program =
        binary ? clCreateProgramWithBinary(device->context, 1, &device->id, &bytes,
                                           (const unsigned char **)&binary, NULL, NULL)
               : NULL;
    free(binary);
    if (program &&
        clBuildProgram(program, 1, &device->id, device->options, NULL, NULL) != CL_SUCCESS) {
        clReleaseProgram(program);
        return NULL;
    }
    return program;
}

static void store_binary(cl_program program, fr_cache_key key) {
    size_t bytes = 0;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
    unsigned char *binary = bytes ? malloc(bytes) : NULL;
    if (binary &&
        clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
        fr_cache_write(key, binary, bytes);
    free(binary);
}

static fr_status explain_failure(const fr_cl_device *device, cl_program program, const char *name,
                                 cl_int code) {
    size_t bytes = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    fr_gpu_host->set_error(FR_ERROR_DEVICE,
                           "the %s kernels failed to build on %s, with OpenCL error %d: %.480s",
                           name, device->name, (int)code, log ? log : "");
    free(log);
    clReleaseProgram(program);
    return FR_ERROR_DEVICE;
}

static fr_status compile(const fr_cl_device *device, fr_cache_key key, const char *name,
                         void **built) {
    cl_int code;
    cl_program program = clCreateProgramWithSource(device->context, 1, &key.text, NULL, &code);
    FR_TRY(fr_cl_check(code, "clCreateProgramWithSource"));
    code = clBuildProgram(program, 1, &device->id, device->options, NULL, NULL);
    if (code != CL_SUCCESS)
        return explain_failure(device, program, name, code);
    store_binary(program, key);
    *built = program;
    return FR_OK;
}

static fr_status build(int32_t index, const char *name, const char *text, void **module) {
    const fr_cl_device *device = fr_cl_device_at(index);
    fr_cache_key key = {device->compiler, text};
    *module = load_binary(device, key);
    return *module ? FR_OK : compile(device, key, name, module);
}

static fr_status load_kernel(int32_t device, void *module, const char *name, void **kernel) {
    (void)device;
    cl_int code;
    *kernel = clCreateKernel(module, name, &code);
    return fr_cl_check(code, "clCreateKernel");
}

fr_status fr_gpu_run(fr_target target, const fr_gpu_launch *launch) {
    static const fr_gpu_builder builder = {fr_text_opencl_prelude, build, load_kernel};
    fr_cl_device *device = fr_cl_device_at(target.device);
    cl_command_queue commands;
    void *kernel;
    FR_TRY(fr_cl_open(target, &commands));
    FR_TRY(fr_gpu_find_kernel(&builder, target.device, &device->programs, launch, &kernel));
    FR_TRY(FR_CL(clSetKernelArg, kernel, 0, launch->parameter_bytes, launch->parameters));
    for (int i = 0; i < launch->buffer_count; i++)
        FR_TRY(FR_CL(clSetKernelArg, kernel, (cl_uint)i + 1, sizeof(cl_mem),
                     &(cl_mem){fr_cl_buffer_of(launch->buffers[i])}));
    if (launch->room_bytes > 0)
        FR_TRY(FR_CL(clSetKernelArg, kernel, (cl_uint)launch->buffer_count + 1,
                     (size_t)launch->room_bytes, NULL));
    size_t group = (size_t)device->limits.side * (size_t)device->limits.side,
           threads = group * (size_t)launch->groups;
    FR_TRY(
        FR_CL(clEnqueueNDRangeKernel, commands, kernel, 1, NULL, &threads, &group, 0, NULL, NULL));
    return FR_CL(clFlush, commands);
}
