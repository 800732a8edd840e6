/* Arguments, sound and unsound, read from a fuzzer's bytes. */
#ifndef FR_FUZZ_DRAW_H
#define FR_FUZZ_DRAW_H

#include <ferrule/array.h>

/* libFuzzer's entry point, which seeded.c also calls. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* ---- memory.c ---- */

/* So many succeed, and then one fails. It is negative afterwards, or if none is to fail. */
extern _Atomic int allocations_left;

/* ---- draw.c ---- */

void start_drawing(const uint8_t *data, size_t size);
/* Releases all that was drawn or kept. */
void end_drawing(void);
bool has_bytes_left(void);
_Noreturn void report_fault(const char *what);

/* From 0 to count - 1. */
int draw(int count);
int64_t draw_integer(void);
double draw_real(void);
fr_dtype draw_dtype(void);
fr_number draw_number(void);
fr_value draw_value(void);
/* The pointers are sometimes NULL, and are lent until the drawing ends. */
fr_tensor *draw_tensor(void);
fr_tensor *draw_rare_tensor(void);
const fr_integers *draw_integers(void);
const int64_t *draw_optional_integer(void);
const float *draw_optional_float(void);
/* Reads all of a result, and takes it over for later draws. */
void keep(fr_tensor *tensor);

/* ---- array_calls.c and other_calls.c ---- */

enum { MOST_RESULTS = FR_MAX_DIMS + 1 };

/* Each makes one call. */
fr_status call_array_function(fr_tensor **results);
fr_status call_layer_function(fr_tensor **results);
fr_status call_histogram_function(fr_tensor **results);
void release_objects(void);

#endif
