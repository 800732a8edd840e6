/* What the conformance checks are written with. A failed step ends its check at once, and all that
 * the check has made is then released, so checks are straight lists of steps. */
#ifndef FERRULE_CLI_TRIAL_H
#define FERRULE_CLI_TRIAL_H

#include <ferrule/array.h>
#include <math.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define SHAPE(...)                                      \
    COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]) { \
        __VA_ARGS__                                     \
    }

typedef struct check {
    const char *name, *tolerance;
    void (*run)(fr_queue *queue, int variant);
    int variant;
} check;

/* Each ends at one with no name. */
extern const check array_checks[], operation_checks[], histogram_checks[], layer_checks[];
/* All of those, and then NULL. */
extern const check *const check_tables[];

/* NULL if the check passed, or else why not, until the next one. */
const char *run_trial(const check *own, fr_queue *queue);

_Noreturn void fail(const char *format, ...) FR_PRINTF(1, 2);
/* Says which case the steps that follow are about. */
void about(const char *format, ...) FR_PRINTF(1, 2);
void must(fr_status status);
/* `what` is the bad input. */
void must_refuse(fr_status status, fr_status expected, const char *what);

/* Places for results, which are released when the check ends. */
fr_tensor **tensor_slot(void);
fr_linear **layer_slot(void);
fr_queue **queue_slot(void);
fr_histogram_state **state_slot(void);

/* Each check sees the same numbers on every run. */
double uniform(void);
double normal(void);

/* On the CPU, with values to be filled in. */
fr_tensor *make_doubles(int ndim, const int64_t *shape, double **values);
fr_tensor *make_normal(fr_dtype dtype, double scale, int ndim, const int64_t *shape);
fr_tensor *make_vector(fr_dtype dtype, int64_t count, const double *values);
/* NULL gives NULL. */
fr_tensor *convert(const fr_tensor *source, fr_dtype dtype, fr_queue *queue);
fr_tensor *place(const fr_tensor *source, fr_queue *queue);
fr_tensor *select_index(const fr_tensor *source, int axis, int64_t index);
/* A host copy of a real tensor's values. */
double *doubles_of(const fr_tensor *tensor);

/* The same type, shape and bits, but that any NaN is like any other. */
void expect_same(const fr_tensor *got, const fr_tensor *expected);
/* Each element within `tolerance` times the largest expected magnitude. */
void expect_close(const fr_tensor *got, const fr_tensor *expected, double tolerance);

#endif
