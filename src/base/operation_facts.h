/* What follows from the table of operations, besides their arithmetic. */
#ifndef FR_BASE_OPERATION_FACTS_H
#define FR_BASE_OPERATION_FACTS_H

#include <ferrule/operations.h>

#include "base/dtype.h"

typedef struct fr_operation_facts {
    const char *name;
    int operands;
    enum { FR_GIVES_SAME, FR_GIVES_TRUTH, FR_GIVES_PART } result;
    bool takes[FR_KIND_COMPLEX + 1]; /* by fr_kind */
    bool is_costly;                  /* for floats */
    const char *function;            /* of <math.h>, if it is just that; or NULL */
} fr_operation_facts;

extern const fr_operation_facts fr_operations[FR_OP_END];

static inline fr_dtype fr_result_dtype(fr_operation operation, fr_dtype dtype) {
    return fr_operations[operation].result == FR_GIVES_TRUTH  ? FR_BOOL
           : fr_operations[operation].result == FR_GIVES_PART ? fr_part_dtype(dtype)
                                                              : dtype;
}

#endif
