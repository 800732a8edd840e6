/* Every program: its files, and the options that its launches give. */
#include "devices/gpu/plan.h"

const fr_gpu_source fr_gpu_copy_source = {"copy", {fr_text_copy}, {NULL}};
const fr_gpu_source fr_gpu_extent_source = {"extent", {fr_text_extent}, {"SAMPLES"}};
const fr_gpu_source fr_gpu_quantize_source = {"quantize", {fr_text_quantize}, {NULL}};
const fr_gpu_source fr_gpu_pack_source = {"pack", {fr_text_pack}, {NULL}};
const fr_gpu_source fr_gpu_binning_source = {"histogram",
                                             {fr_text_slots, fr_text_histogram},
                                             {"SAMPLES", "SUMS", "TABLE_BYTES", "IS_PLAIN"}};
const fr_gpu_source fr_gpu_counting_source = {
    "counting", {fr_text_slots, fr_text_counting}, {"SAMPLES", "AXES", "IS_DENSE", "IS_STAGED"}};
const fr_gpu_source fr_gpu_encoding_source = {
    "encode", {fr_text_encode}, {"WEIGHTS", "IS_DYNAMIC"}};
const fr_gpu_source fr_gpu_tiled_source = {
    "product", {fr_text_epilogue, fr_text_product}, {"WEIGHTS", "VECTORS", "ROWS", "IS_WIDE"}};
const fr_gpu_source fr_gpu_thin_source = {"thin",
                                          {fr_text_epilogue, fr_text_thin_product},
                                          {"WEIGHTS", "VECTORS", "ROWS", "SHARES_SCALES"}};
const fr_gpu_source fr_gpu_fused_source = {
    "fused",
    {fr_text_encode, fr_text_epilogue, fr_text_thin_product},
    {"WEIGHTS", "VECTORS", "ROWS", "SHARES_SCALES", "IS_DYNAMIC", "IS_FUSED"}};
const fr_gpu_source fr_gpu_finishing_source = {
    "finish", {fr_text_epilogue, fr_text_finish}, {"WEIGHTS", "VECTORS"}};

#define TYPED fr_text_operations, fr_text_values, fr_text_arithmetic, fr_text_access
const fr_gpu_source fr_gpu_map_source = {
    "map",
    {TYPED, fr_text_complex_library, fr_text_complex_functions, fr_text_map},
    {"TYPE", "IS_COSTLY"}};
const fr_gpu_source fr_gpu_totals_source = {"totals", {TYPED, fr_text_totals}, {"TYPE"}};
const fr_gpu_source fr_gpu_matmul_source = {"matmul", {TYPED, fr_text_matmul}, {"TYPE"}};
const fr_gpu_source fr_gpu_index_source = {"index", {fr_text_index}, {NULL}};
const fr_gpu_source fr_gpu_normalize_source = {
    "normalize", {fr_text_operations, fr_text_normalize}, {NULL}};
