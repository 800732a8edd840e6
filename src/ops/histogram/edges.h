/* Bin edges, as host arrays. */
#ifndef FR_OPS_HISTOGRAM_EDGES_H
#define FR_OPS_HISTOGRAM_EDGES_H

#include "core/tensor.h"

#define FR_MOST_CELLS (INT64_C(1) << 31)
/* An axis numbers its bins, both flows and NaN in an int32. */
#define FR_MOST_AXIS_BINS (FR_MOST_CELLS - 3)

/* Checks all that can be without reading data. Gives the count, or 1 if a rule is to choose it.
 * `axis` is for messages, and is -1 where there is only one. */
fr_status fr_check_bins(const char *operation, int axis, const fr_bins *bins, int64_t *count);
/* That a result of this shape is within the limits. */
fr_status fr_check_cells(const char *operation, int ndim, const int64_t *shape);

/* A checked copy of a caller's edges, of their own type. */
fr_status fr_copy_edges(const char *operation, int axis, const fr_tensor *given, fr_tensor **edges);

typedef struct fr_even_bins {
    int64_t count;
    fr_number low, high; /* finite, and in order */
    fr_dtype dtype;      /* that the edges' type must also hold; or FR_DTYPE_DEFAULT */
    double margin;       /* on each side, if the ends are equal */
    bool holds_ends;     /* even where they round inwards */
} fr_even_bins;

/* NumPy's edges if those are finite and increase, and otherwise float64 ones that do. */
fr_status fr_even_edges(const char *operation, const fr_even_bins *bins, fr_tensor **edges);

/* The float type in which NumPy computes with two types. FR_DTYPE_DEFAULT is a plain number. */
fr_dtype fr_common_float(fr_dtype a, fr_dtype b);

#endif
