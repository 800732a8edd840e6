/* Where a worker adds up its samples: a table of its own, or the result itself. */
#ifndef FR_CPU_HISTOGRAM_TABLE_H
#define FR_CPU_HISTOGRAM_TABLE_H

#include "devices/cpu/state.h"

enum { FR_L1_TABLE_BYTES = 24 << 10 };

typedef struct fr_table {
    const fr_histogram_args *args;
    fr_table_layout layout;
    bool is_roomy; /* its copies overflow L1, so they are only for samples that repeat */
    /* NULL where the result is used. Counts are 32 bits wide, and everything else 64. */
    void *sums;
    double *squares;
} fr_table;

/* Of a private table, with its squares. */
size_t fr_table_bytes(const fr_histogram_args *args, int64_t span, int32_t copies);

/* An empty table for the cells from `first` on. With no `copies`, the result serves. */
fr_table fr_table_start(const fr_histogram_args *args, int64_t first, int64_t span, int32_t copies,
                        void *memory);

/* These take places, from the `aim` kernel. `weights` have the type of the sums, or are NULL. */
void fr_table_add(const fr_table *table, const uint32_t *places, const void *weights,
                  int32_t count);
void fr_table_add_squares(const fr_table *table, const uint32_t *places, const double *weights,
                          int32_t count);
void fr_table_add_count(const fr_table *table, uint32_t place, int32_t count);

/* Adds part of a private table's span to the result. */
void fr_table_merge(const fr_table *table, int64_t start, int64_t end);

#endif
