/* The statistics of one tensor of a file, which is read in pieces. */
#ifndef FERRULE_CLI_SUMMARY_H
#define FERRULE_CLI_SUMMARY_H

#include <ferrule/ferrule.h>

enum { SUMMARY_BINS = 16 };

/* A figure that does not apply is NaN. */
typedef struct summary {
    double low, high; /* of the finite values */
    int64_t counts[SUMMARY_BINS], nans, infinities;
    double int8_error, int4_error; /* relative, with the first axis as a weight's rows */
} summary;

fr_status summarize(const fr_file *file, const fr_file_entry *entry, summary *result);

#endif
