#include "devices/cpu/kernels/variant.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

const fr_kernels FR_KERNEL(kernels) = {
    .name = QUOTE(FR_VARIANT),
    .cast = FR_KERNEL(cast),
    .largest = FR_KERNEL(largest),
    .quantize_exactly = FR_KERNEL(quantize_exactly),
    .survey_weights = FR_KERNEL(survey_weights),
    .survey = FR_KERNEL(survey),
    .sum = FR_KERNEL(sum),
    .find_beyond = FR_KERNEL(find_beyond),
    .quantize = FR_KERNEL(quantize),
    .subtract = FR_KERNEL(subtract),
    .product = &FR_KERNEL(product),
    .stage_floats = FR_KERNEL(stage_floats),
    .dot_floats = FR_KERNEL(dot_floats),
    .scale = FR_KERNEL(scale),
    .add = FR_KERNEL(add),
    .activate = FR_KERNEL(activate),
    .histogram = &FR_KERNEL(histogram),
};
