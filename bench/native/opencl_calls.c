#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdlib.h>

#include "native.h"

typedef struct device_call {
    operands given;
    cl_context context;
    cl_command_queue queue;
    cl_mem x, weight, result;
    cl_program program;
    cl_kernel kernel;
    int has_result;
} device_call;

void clblast_destroy(void *call) {
    device_call *own = call;
    if (own->kernel)
        clReleaseKernel(own->kernel);
    if (own->program)
        clReleaseProgram(own->program);
    clReleaseMemObject(own->x);
    clReleaseMemObject(own->weight);
    clReleaseMemObject(own->result);
    free(own);
}

static cl_mem upload(cl_context context, void *floats, int64_t count) {
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, (size_t)count * sizeof(float), floats,
                          NULL);
}

void *clblast_create(const operands *given) {
    /* CLBlast compiles its kernels once for each context, so all calls share one. */
    static cl_context context;
    static cl_command_queue queue;
    cl_platform_id platform;
    cl_device_id device;
    if (!context && clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS &&
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS) {
        context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
        queue = clCreateCommandQueue(context, device, 0, NULL);
    }
    device_call *own = queue ? malloc(sizeof *own) : NULL;
    if (own)
        *own = (device_call){*given,
                             context,
                             queue,
                             upload(context, given->x, given->m * given->k),
                             upload(context, given->weight, given->n * given->k),
                             .result = upload(context, given->result, given->m * given->n)};
    return own;
}

/* Only the first result is read, to be checked. */
static int fetch_once(device_call *own) {
    size_t bytes = (size_t)(own->given.m * own->given.n) * sizeof(float);
    return own->has_result++ ? 0
                             : clEnqueueReadBuffer(own->queue, own->result, CL_TRUE, 0, bytes,
                                                   own->given.result, 0, NULL, NULL);
}

int clblast_repeat(void *call, int64_t times) {
    device_call *own = call;
    size_t m = (size_t)own->given.m, k = (size_t)own->given.k, n = (size_t)own->given.n;
    int status = 0;
    for (; times > 0 && status == 0; times--) {
        status =
            CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeYes, m, n, k, 1,
                         own->x, 0, k, own->weight, 0, k, 0, own->result, 0, n, &own->queue, NULL);
        status |= clFinish(own->queue);
    }
    return status | fetch_once(own);
}

void *launch_create(const operands *given) {
    const char *text = "__kernel void copy(__global const float *x, __global float *y) { "
                       "y[get_global_id(0)] = x[get_global_id(0)]; }";
    device_call *own = clblast_create(given);
    if (!own)
        return NULL;
    own->program = clCreateProgramWithSource(own->context, 1, &text, NULL, NULL);
    clBuildProgram(own->program, 0, NULL, "", NULL, NULL);
    own->kernel = clCreateKernel(own->program, "copy", NULL);
    clSetKernelArg(own->kernel, 0, sizeof(cl_mem), &own->x);
    clSetKernelArg(own->kernel, 1, sizeof(cl_mem), &own->result);
    return own;
}

int launch_repeat(void *call, int64_t times) {
    device_call *own = call;
    size_t threads = (size_t)(own->given.m * own->given.k);
    int status = 0;
    for (; times > 0 && status == 0; times--) {
        status =
            clEnqueueNDRangeKernel(own->queue, own->kernel, 1, NULL, &threads, NULL, 0, NULL, NULL);
        status |= clFinish(own->queue);
    }
    return status | fetch_once(own);
}

void launch_destroy(void *call) {
    clblast_destroy(call);
}
