/* FR_PRIMITIVE_MATMUL. A task is a block of one result. It packs a stretch of the right side to
 * stay in L2, and runs a few rows of the left side across that. */
#include <stdlib.h>

#include "devices/cpu/array/array.h"

enum { RESULT, LEFT, RIGHT };
enum {
    STRETCH_BYTES = 1536,
    PACKED_ROWS = 48,
    MOST_BLOCK_ROWS = 2048,
    THIN_STRETCH = 8,
    MOST_DOT_PIECES = 64,
    LEAST_DOT_PIECE = 1 << 14
};

/* A matrix whose rows are summed along. */
typedef struct side {
    const fr_view *view;
    int64_t rows, row_stride, depth_stride;
    bool is_native; /* aligned, and in the host's byte order */
} side;

typedef struct matmul_job {
    const fr_view *result;
    const fr_matrix_kernels *kernels;
    side left, right;
    bool is_swapped, takes_dots, packs_left, packs_right;
    int64_t size, depth, stretch, block_rows, block_columns, down, across;
    fr_walk batches;
    char *scratch;
    size_t right_bytes, worker_bytes;
} matmul_job;

static side side_of(const fr_view *view) {
    const int64_t size = fr_dtypes[view->dtype].size;
    int64_t places = (int64_t)(uintptr_t)view->memory + view->offset;
    for (int axis = 0; axis < view->ndim; axis++)
        places |= view->strides[axis];
    return (side){view, view->shape[view->ndim - 2], view->strides[view->ndim - 2],
                  view->strides[view->ndim - 1],
                  (places & (size - 1)) == 0 && !(view->flags & FR_BYTE_SWAPPED)};
}

/* Columns past the last hold anything, since their sums are never stored. */
static void pack_right(const matmul_job *job, int64_t offset, int64_t columns, int64_t depth,
                       char *packed) {
    const side *right = &job->right;
    const int64_t width = FR_MATRIX_PANEL / job->size;
    for (int64_t column = 0; column < columns; column += width, packed += depth * FR_MATRIX_PANEL) {
        const int64_t count = fr_min(width, columns - column);
        fr_span from =
            fr_span_of(right->view, offset + column * right->row_stride, right->row_stride);
        /* A whole panel is quicker to copy than a part, wherever later elements lie beyond it. */
        const int64_t excess = (width - count) * job->size, step = right->depth_stride;
        const int64_t whole = !fr_span_is_array(from) ? 0
                              : excess == 0           ? depth
                              : step > 0 ? fr_max(depth - fr_divide_up(excess, step), 0)
                                         : 0;
        for (int64_t k = 0; k < whole; k++)
            memcpy(packed + k * FR_MATRIX_PANEL, from.data + k * step, FR_MATRIX_PANEL);
        if (whole == depth)
            continue;
        char *rest = packed + whole * FR_MATRIX_PANEL;
        if (count < width)
            memset(rest, 0, (size_t)((depth - whole) * FR_MATRIX_PANEL));
        from.data += whole * step;
        fr_cast_runs(fr_span_of_array(rest, from.dtype), FR_MATRIX_PANEL, from, step, count,
                     depth - whole);
    }
}

static void multiply_rows(const matmul_job *job, fr_matrix_tile tile, int64_t offset, int64_t rows,
                          char *spare) {
    const side *left = &job->left;
    for (int64_t row = 0; row < rows; row += tile.rows) {
        const int64_t among_packed = row % PACKED_ROWS;
        const fr_span from =
            fr_span_of(left->view, offset + row * left->row_stride, left->depth_stride);
        tile.a_row = job->packs_left
                         ? fr_round_up(tile.depth * job->size, FR_CACHE_LINE) + FR_CACHE_LINE
                         : left->row_stride;
        tile.a_depth = job->packs_left ? job->size : left->depth_stride;
        if (job->packs_left && among_packed == 0)
            fr_cast_runs(fr_span_of_array(spare, from.dtype), tile.a_row, from, left->row_stride,
                         tile.depth, fr_min(PACKED_ROWS, rows - row));
        tile.a = job->packs_left ? spare + among_packed * tile.a_row : from.data;
        tile.rows = (int32_t)fr_min(job->kernels->most_rows, rows - row);
        job->kernels->multiply(&tile);
        tile.c += tile.rows * tile.c_row;
    }
}

static void multiply_block(const matmul_job *job, const int64_t *offsets, int64_t rows,
                           int64_t columns, char *scratch) {
    const side *right = &job->right;
    const int64_t width = FR_MATRIX_PANEL / job->size,
                  in_place = job->packs_right ? 0 : columns / width * width;
    for (int64_t k = 0; k < job->depth; k += job->stretch) {
        const int64_t left_at = offsets[LEFT] + k * job->left.depth_stride,
                      right_at = offsets[RIGHT] + k * right->depth_stride;
        fr_matrix_tile tile = {.b = (const char *)right->view->memory + right_at,
                               .c = (char *)job->result->memory + offsets[RESULT],
                               .b_depth = right->depth_stride,
                               .b_panel = FR_MATRIX_PANEL,
                               .c_row = right->rows * job->size,
                               .depth = fr_min(job->stretch, job->depth - k),
                               .columns = in_place,
                               .adds = k > 0};
        if (in_place > 0)
            multiply_rows(job, tile, left_at, rows, scratch + job->right_bytes);
        if (in_place == columns)
            continue;
        pack_right(job, right_at + in_place * right->row_stride, columns - in_place, tile.depth,
                   scratch);
        tile.b = scratch;
        tile.b_depth = FR_MATRIX_PANEL;
        tile.b_panel = tile.depth * FR_MATRIX_PANEL;
        tile.c += in_place * job->size;
        tile.columns = columns - in_place;
        multiply_rows(job, tile, left_at, rows, scratch + job->right_bytes);
    }
}

static void multiply_blocks(void *context, int64_t start, int64_t end, int32_t worker) {
    const matmul_job *job = context;
    const int64_t blocks = job->down * job->across;
    for (int64_t task = start; task < end; task++) {
        const fr_run run =
            fr_walk_run(&job->batches, blocks == 1 ? task : task / blocks, job->batches.count);
        const int64_t row = blocks == 1 ? 0 : task % blocks / job->across * job->block_rows,
                      column = blocks == 1 ? 0 : task % job->across * job->block_columns;
        const int64_t rows = fr_min(job->block_rows, job->left.rows - row),
                      columns = fr_min(job->block_columns, job->right.rows - column);
        const int64_t offsets[] = {
            run.offsets[RESULT] + (row * job->right.rows + column) * job->size,
            run.offsets[job->is_swapped ? RIGHT : LEFT] + row * job->left.row_stride,
            run.offsets[job->is_swapped ? LEFT : RIGHT] + column * job->right.row_stride};
        if (job->takes_dots)
            job->kernels->dots((const char *)job->left.view->memory + offsets[LEFT],
                               (const char *)job->right.view->memory + offsets[RIGHT],
                               job->right.row_stride, columns, job->depth,
                               (char *)job->result->memory + offsets[RESULT]);
        else
            multiply_block(job, offsets, rows, columns,
                           job->scratch + (size_t)worker * job->worker_bytes);
    }
}

static void multiply_one_block(void *context, int64_t block, int32_t worker) {
    multiply_blocks(context, block, block + 1, worker);
}

static void dot_pieces(void *context, int64_t start, int64_t end, int32_t worker) {
    (void)worker;
    const matmul_job *job = context;
    for (int64_t piece = start; piece < end; piece++) {
        const int64_t k = piece * job->stretch;
        job->kernels->dots(
            (const char *)job->left.view->memory + job->left.view->offset + k * job->size,
            (const char *)job->right.view->memory + job->right.view->offset + k * job->size, 0, 1,
            fr_min(job->stretch, job->depth - k), job->scratch + piece * job->size);
    }
}

/* With one result, only its sum can be shared out. */
static void take_long_dot(matmul_job *job, int32_t workers) {
    int64_t sums[MOST_DOT_PIECES] = {0};
    job->scratch = (char *)sums;
    job->stretch = fr_round_up(fr_divide_up(job->depth, MOST_DOT_PIECES), LEAST_DOT_PIECE);
    const int64_t pieces = fr_divide_up(job->depth, job->stretch);
    fr_share_out(pieces, 1, workers, dot_pieces, job);
    fr_kernels_for(job->result->dtype)
        ->fold(FR_SUM, sums, pieces, (char *)job->result->memory + job->result->offset);
    job->scratch = NULL;
}

static void plan_blocks(matmul_job *job, int32_t workers) {
    const int64_t rows = job->left.rows, columns = job->right.rows,
                  width = 4 * (int64_t)FR_MATRIX_PANEL / job->size;
    const bool is_thin = rows <= job->kernels->most_rows,
               is_small = job->depth * columns * job->size <= 16 << 10;
    job->packs_left =
        !job->left.is_native ||
        (llabs(job->left.depth_stride) > 4 * (int64_t)FR_CACHE_LINE && columns > width);
    job->packs_right =
        !job->right.is_native || job->right.row_stride != job->size || !(is_thin || is_small);
    /* Read in place, a few of the right side's rows are each followed to their ends. */
    const int64_t most_stretch = !job->packs_right && !is_small && columns > width
                                     ? THIN_STRETCH
                                     : STRETCH_BYTES / job->size;
    job->stretch = job->depth <= most_stretch
                       ? job->depth
                       : fr_divide_up(job->depth, fr_divide_up(job->depth, most_stretch));
    /* The left side is packed again for each block of columns, which is worth spilling from L2. */
    const int64_t fitting =
        job->takes_dots || !job->packs_right
            ? columns
            : fr_max(fr_cpu.l2_bytes / 2 * (job->packs_left ? 4 : 1) / (job->stretch * job->size),
                     width);
    job->across = columns <= fitting ? 1 : fr_divide_up(columns, fitting);
    job->down = rows <= MOST_BLOCK_ROWS ? 1 : fr_divide_up(rows, MOST_BLOCK_ROWS);
    /* Cutting the rows packs the right side again, and cutting the columns reads the left again. */
    while (workers > 1 && job->batches.count * job->across * job->down < 8 * (int64_t)workers &&
           job->batches.count * job->across * job->down % workers != 0) {
        if (columns / job->across >= fr_max(rows / job->down / 4, 2 * width))
            job->across++;
        else if (rows / job->down >= 2 * (int64_t)job->kernels->most_rows)
            job->down++;
        else
            break;
    }
    job->block_rows =
        job->down == 1 ? rows : fr_round_up(fr_divide_up(rows, job->down), job->kernels->most_rows);
    job->block_columns =
        job->across == 1 ? columns : fr_round_up(fr_divide_up(columns, job->across), width / 4);
    job->down = fr_divide_up(rows, job->block_rows);
    job->across = fr_divide_up(columns, job->block_columns);
    job->right_bytes =
        (size_t)(job->stretch * (job->packs_right
                                     ? fr_round_up(job->block_columns * job->size, FR_MATRIX_PANEL)
                                     : FR_MATRIX_PANEL));
    job->worker_bytes = job->takes_dots ? 0
                                        : job->right_bytes + (size_t)job->packs_left * PACKED_ROWS *
                                                                 (STRETCH_BYTES + FR_CACHE_LINE);
}

static fr_status run_matmul(fr_target target, const void *untyped) {
    (void)target;
    const fr_matmul_args *args = untyped;
    matmul_job job;
    job.result = args->result;
    job.kernels = fr_cpu.kernels->arrays->matrices[args->a->dtype];
    if (!job.kernels)
        return FR_UNSUPPORTED;
    /* A result of one column is also one of one row. */
    job.is_swapped = args->b->shape[args->b->ndim - 2] == 1;
    job.left = side_of(job.is_swapped ? args->b : args->a);
    job.right = side_of(job.is_swapped ? args->a : args->b);
    job.size = fr_dtypes[args->a->dtype].size;
    job.depth = args->a->shape[args->a->ndim - 1];
    job.takes_dots = job.left.rows == 1 && job.left.is_native && job.right.is_native &&
                     job.left.depth_stride == job.size && job.right.depth_stride == job.size;
    fr_view batches[] = {*args->result, *args->a, *args->b};
    for (int v = 0; v < 3; v++)
        batches[v].ndim -= 2;
    fr_walk_broadcast(&job.batches, batches->ndim, 3,
                      (const fr_view *[]){&batches[0], &batches[1], &batches[2]}, false);

    const double weights = (double)job.right.rows * (double)job.depth * (double)job.size;
    const int32_t workers = fr_cpu_workers((double)job.batches.count *
                                           (100 + weights * ((double)job.left.rows / 50 + 0.04)));
    if (job.takes_dots && job.right.rows == 1 && job.batches.count == 1 &&
        job.depth > LEAST_DOT_PIECE) {
        take_long_dot(&job, workers);
        return FR_OK;
    }
    plan_blocks(&job, workers);
    void *scratch;
    FR_TRY(fr_cpu.host->borrow_scratch(job.worker_bytes * (size_t)workers, &scratch));
    job.scratch = scratch;
    const int64_t blocks = job.batches.count * job.down * job.across;
    /* Long work can be interrupted only between tasks. */
    if ((double)job.block_rows * (double)job.block_columns * (double)job.depth > 1e6)
        fr_cpu.host->parallel_for(blocks, workers, multiply_one_block, &job);
    else
        fr_share_out(blocks, 1, workers, multiply_blocks, &job);
    fr_cpu.host->return_scratch(scratch);
    return FR_OK;
}

const fr_primitive fr_cpu_matmul = {.size = sizeof(fr_primitive), .run = run_matmul};
