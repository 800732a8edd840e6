/* Adding to scattered places is scalar work on every instruction set. */
#include "devices/cpu/histogram/table.h"

#include "base/size.h"

#define UNROLL _Pragma("GCC unroll 8")

/* An odd number of cache lines, so that a cell's copies do not alias each other. */
static int64_t stride_for(int64_t span) {
    return (fr_divide_up(span + FR_MOST_LANES, 16) | 1) * 16;
}

static size_t sums_bytes(const fr_histogram_args *args, int64_t span, int32_t copies) {
    return (size_t)(stride_for(span) * copies) *
           (args->weights ? sizeof(double) : sizeof(uint32_t));
}

size_t fr_table_bytes(const fr_histogram_args *args, int64_t span, int32_t copies) {
    return sums_bytes(args, span, copies) * (args->squares ? 2 : 1);
}

fr_table fr_table_start(const fr_histogram_args *args, int64_t first, int64_t span, int32_t copies,
                        void *memory) {
    fr_table table = {.args = args, .layout = {(uint32_t)first, (uint32_t)span, 1, 0}};
    if (copies == 0)
        return table;
    table.layout.copies = (uint32_t)copies;
    table.layout.stride = (uint32_t)stride_for(span);
    table.sums = memset(memory, 0, fr_table_bytes(args, span, copies));
    table.is_roomy = fr_table_bytes(args, span, copies) > FR_L1_TABLE_BYTES;
    if (args->squares)
        table.squares = (double *)((char *)memory + sums_bytes(args, span, copies));
    return table;
}

/* The table's span of a result, all of whose types are 64 bits wide. */
static void *span_of(const fr_table *table, const fr_view *result) {
    return (char *)result->memory + result->offset + table->layout.first * sizeof(uint64_t);
}

#define ADD_TO_OWN(type, memory, amount)             \
    do {                                             \
        __typeof__(type) *restrict sums_ = (memory); \
        UNROLL                                       \
        for (int64_t i = 0; i < count; i++)          \
            sums_[places[i]] += (amount);            \
    } while (0)

/* The result has no places for other cells. Choosing an address costs less than a branch that goes
 * either way. */
#define ADD_TO_RESULT(type, result, amount)                                     \
    do {                                                                        \
        type elsewhere_[FR_MOST_LANES] = {0};                                   \
        const uint64_t span_ = table->layout.span;                              \
        const uintptr_t sums_ = (uintptr_t)span_of(table, result);              \
        const uintptr_t others_ = (uintptr_t)elsewhere_ - span_ * sizeof(type); \
        UNROLL                                                                  \
        for (int64_t i = 0; i < count; i++) {                                   \
            uint64_t place_ = places[i];                                        \
            uintptr_t base_ = place_ < span_ ? sums_ : others_;                 \
            __asm__("" : "+r"(base_));                                          \
            /* NOLINTNEXTLINE(performance-no-int-to-ptr) */                     \
            *(type *)(base_ + place_ * sizeof(type)) += (amount);               \
        }                                                                       \
    } while (0)

#define ADD(type, own, result, amount)           \
    do {                                         \
        if (table->sums)                         \
            ADD_TO_OWN(type, own, amount);       \
        else                                     \
            ADD_TO_RESULT(type, result, amount); \
    } while (0)

void fr_table_add(const fr_table *table, const uint32_t *places, const void *weights,
                  int32_t count) {
    const fr_view *result = table->args->sums;
    /* Asked for together, the misses in a large result overlap. */
    if (!table->sums && table->layout.span * sizeof(uint64_t) > 4 * (size_t)fr_cpu.l2_bytes)
        for (int64_t i = 0; i < count; i++)
            __builtin_prefetch((uint64_t *)span_of(table, result) + places[i], 1, 2);
    if (weights && result->dtype == FR_FLOAT64)
        ADD(double, table->sums, result, ((const double *)weights)[i]);
    else if (weights)
        ADD(uint64_t, table->sums, result, ((const uint64_t *)weights)[i]);
    else if (table->sums)
        ADD_TO_OWN(uint32_t, table->sums, 1);
    else
        ADD_TO_RESULT(uint64_t, result, 1);
}

void fr_table_add_squares(const fr_table *table, const uint32_t *places, const double *weights,
                          int32_t count) {
    ADD(double, table->squares, table->args->squares, weights[i] * weights[i]);
}

void fr_table_add_count(const fr_table *table, uint32_t place, int32_t count) {
    if (table->sums)
        ((uint32_t *)table->sums)[place] += (uint32_t)count;
    else if (place < table->layout.span)
        ((uint64_t *)span_of(table, table->args->sums))[place] += (uint64_t)count;
}

#define MERGE(own_type, own, type, result)                                                 \
    do {                                                                                   \
        __typeof__(type) *restrict to_ = span_of(table, result);                           \
        const own_type *restrict from_ = (own);                                            \
        for (uint32_t c = 0; c < table->layout.copies; c++, from_ += table->layout.stride) \
            for (int64_t i = start; i < end; i++)                                          \
                to_[i] += from_[i];                                                        \
    } while (0)

void fr_table_merge(const fr_table *table, int64_t start, int64_t end) {
    const fr_histogram_args *args = table->args;
    if (!args->weights)
        MERGE(uint32_t, table->sums, uint64_t, args->sums);
    else if (args->sums->dtype == FR_FLOAT64)
        MERGE(double, table->sums, double, args->sums);
    else
        MERGE(uint64_t, table->sums, uint64_t, args->sums);
    if (args->squares)
        MERGE(double, table->squares, double, args->squares);
}
