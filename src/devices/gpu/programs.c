/* Keeps each variant of a program that a device has built. */
#include <stdlib.h>

#include "devices/gpu/plan.h"

static fr_status find_program(const fr_gpu_builder *builder, int32_t device,
                              fr_gpu_program **programs, const fr_gpu_launch *launch,
                              fr_gpu_program **found) {
    for (*found = *programs; *found; *found = (*found)->next)
        if ((*found)->source == launch->source &&
            memcmp((*found)->options, launch->options, sizeof launch->options) == 0)
            return FR_OK;
    fr_gpu_program *program = calloc(1, sizeof *program);
    char *text = fr_gpu_program_text(builder->prelude, fr_gpu_limits_of(device), launch->source,
                                     launch->options);
    fr_status status = FR_ERROR_MEMORY;
    if (program && text)
        status = builder->build(device, launch->source->name, text, &program->module);
    else
        fr_gpu_host->set_error(status, "out of memory for a program");
    free(text);
    if (status != FR_OK) {
        free(program);
        return status;
    }
    program->source = launch->source;
    memcpy(program->options, launch->options, sizeof program->options);
    program->next = *programs;
    *found = *programs = program;
    return FR_OK;
}

fr_status fr_gpu_find_kernel(const fr_gpu_builder *builder, int32_t device,
                             fr_gpu_program **programs, const fr_gpu_launch *launch,
                             void **kernel) {
    fr_gpu_program *program;
    FR_TRY(find_program(builder, device, programs, launch, &program));
    int i = 0;
    while (program->kernels[i].name && strcmp(program->kernels[i].name, launch->kernel) != 0)
        i++;
    if (!program->kernels[i].name) {
        FR_TRY(builder->load_kernel(device, program->module, launch->kernel,
                                    &program->kernels[i].handle));
        program->kernels[i].name = launch->kernel;
    }
    *kernel = program->kernels[i].handle;
    return FR_OK;
}
