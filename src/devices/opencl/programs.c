/* Builds each variant of a program on first use, and launches its kernels. */
#include <stdlib.h>
#include <string.h>

#include "devices/gpu/cache.h"
#include "devices/opencl/opencl.h"
#include "embedded.h"

enum { MOST_KERNELS = 4 };

struct fr_cl_program {
    const fr_gpu_source *source;
    int32_t options[FR_GPU_OPTIONS];
    cl_program built;
    const char *names[MOST_KERNELS];
    cl_kernel kernels[MOST_KERNELS];
    fr_cl_program *next;
};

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
                         cl_program *built) {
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

static fr_status find_program(fr_cl_device *device, const fr_gpu_launch *launch,
                              fr_cl_program **found) {
    for (*found = device->programs; *found; *found = (*found)->next)
        if ((*found)->source == launch->source &&
            memcmp((*found)->options, launch->options, sizeof launch->options) == 0)
            return FR_OK;
    fr_cl_program *program = calloc(1, sizeof *program);
    char *text =
        fr_gpu_program_text(fr_text_prelude, &device->limits, launch->source, launch->options);
    fr_cache_key key = {device->compiler, text};
    fr_status status = FR_ERROR_MEMORY;
    if (!program || !text)
        fr_gpu_host->set_error(status, "out of memory for a program");
    else
        status = (program->built = load_binary(device, key))
                     ? FR_OK
                     : compile(device, key, launch->source->name, &program->built);
    free(text);
    if (status != FR_OK) {
        free(program);
        return status;
    }
    program->source = launch->source;
    memcpy(program->options, launch->options, sizeof program->options);
    program->next = device->programs;
    *found = device->programs = program;
    return FR_OK;
}

static fr_status find_kernel(fr_cl_program *program, const char *name, cl_kernel *kernel) {
    int i = 0;
    while (program->names[i] && strcmp(program->names[i], name) != 0)
        i++;
    if (!program->names[i]) {
        cl_int code;
        program->kernels[i] = clCreateKernel(program->built, name, &code);
        FR_TRY(fr_cl_check(code, "clCreateKernel"));
        program->names[i] = name;
    }
    *kernel = program->kernels[i];
    return FR_OK;
}

fr_status fr_gpu_run(fr_target target, const fr_gpu_launch *launch) {
    fr_cl_device *device = fr_cl_device_at(target.device);
    cl_command_queue commands;
    fr_cl_program *program;
    cl_kernel kernel;
    FR_TRY(fr_cl_open(target, &commands));
    FR_TRY(find_program(device, launch, &program));
    FR_TRY(find_kernel(program, launch->kernel, &kernel));
    FR_TRY(FR_CL(clSetKernelArg, kernel, 0, launch->parameter_bytes, launch->parameters));
    for (int i = 0; i < launch->buffer_count; i++)
        FR_TRY(FR_CL(clSetKernelArg, kernel, (cl_uint)i + 1, sizeof(cl_mem),
                     &(cl_mem){fr_cl_buffer_of(launch->buffers[i])}));
    size_t group = (size_t)device->limits.side * (size_t)device->limits.side,
           threads = group * (size_t)launch->groups;
    FR_TRY(
        FR_CL(clEnqueueNDRangeKernel, commands, kernel, 1, NULL, &threads, &group, 0, NULL, NULL));
    return FR_CL(clFlush, commands);
}
