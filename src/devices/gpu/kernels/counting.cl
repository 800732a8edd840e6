/* A histogram that only counts, on a GPU: AXES columns of one type, in one pass.
 *
 * A group keeps one tile of the cells in local memory, in as many copies as fit, so that a warp's
 * threads seldom meet in a bank. Neighbouring groups read the same samples for different tiles.
 * With IS_DENSE, the columns are contiguous and aligned, and a load takes 16 bytes. */

#define SIZE SIZE_OF(SAMPLES)
#define IN_LOAD (IS_DENSE ? 16 / SIZE : 1)
/* Loads that a thread has under way, for each axis. */
#define LOADS (IN_LOAD * AXES >= 16 ? 1 : IN_LOAD * AXES >= 8 ? 2 : 4)
#define CHUNK (GROUP * LOADS * IN_LOAD)
#define EACH_AXIS(a) UNROLL for (int a = 0; a < AXES; a++)

#if IS_DENSE
typedef uint4 loaded;

FR_ELEMENT uint64_t bits_in(uint4 quad, int index) {
    const int word = index * SIZE / 4;
    const uint32_t low = word == 0 ? quad.x : word == 1 ? quad.y : word == 2 ? quad.z : quad.w;
#if SIZE == 8
    return (uint64_t)(index ? quad.w : quad.y) << 32 | low;
#else
    return low >> index * SIZE % 4 * 8 & ~0U >> (32 - 8 * SIZE);
#endif
}
#define LOAD(column, stride, index) ((GLOBAL const uint4 *)(column))[index]
#else
typedef uint64_t loaded;
#define bits_in(bits, index) (bits)
#define LOAD(column, stride, index) load_bits((column) + (index) * (stride), SIZE)
#endif

typedef struct tally {
    LOCAL uint32_t *copy; /* the thread's */
    int32_t first_cell, cells;
    uint32_t nans;
} tally;

FR_ELEMENT void add_one(const gpu_counting *p, tally *own, int32_t cell) {
    own->nans += cell == NOT_A_NUMBER;
    if ((uint32_t)(cell - own->first_cell) < (uint32_t)own->cells)
        ATOMIC_ADD(own->copy + ((cell - own->first_cell) << p->copy_shift), 1U);
}

KERNEL_FOR(AXES == 3 ? 3 : 4)
void count(gpu_counting p, GLOBAL const char *x, GLOBAL const char *y, GLOBAL const char *z,
           GLOBAL const threshold *x_thresholds, GLOBAL const threshold *y_thresholds,
           GLOBAL const threshold *z_thresholds, GLOBAL char *sums,
           GLOBAL char *nan_count AND_ROOM) {
    GLOBAL const char *columns[GPU_COUNTED_AXES] = {x + p.offsets[0], y + p.offsets[1],
                                                    z + p.offsets[2]};
    GLOBAL const threshold *given[GPU_COUNTED_AXES] = {x_thresholds, y_thresholds, z_thresholds};
    THRESHOLDS const threshold *thresholds[AXES];
#if IS_STAGED
    LOCAL threshold *staged = (LOCAL threshold *)ROOM();
    EACH_AXIS(a) {
        for (int32_t i = THREAD(); i < p.axes[a].threshold_count; i += GROUP)
            staged[i] = given[a][i];
        thresholds[a] = staged;
        staged += max(p.axes[a].threshold_count, 0);
    }
#else
    EACH_AXIS(a) thresholds[a] = given[a];
#endif
    LOCAL uint32_t *table = (LOCAL uint32_t *)(ROOM() + p.staged_bytes);
    const int32_t copies = 1 << p.copy_shift, part = (int32_t)GROUP_INDEX() / p.tiles,
                  parts = (int32_t)GROUPS() / p.tiles,
                  first_cell = (int32_t)GROUP_INDEX() % p.tiles * p.tile_cells;
    tally own = {table + (THREAD() & (copies - 1)), first_cell,
                 min(p.tile_cells, p.cells - first_cell), 0};
    for (int32_t i = THREAD(); i < own.cells * copies; i += GROUP)
        table[i] = 0;
    BARRIER();

    const int32_t chunks = p.count / CHUNK;
    for (int32_t chunk = part; chunk < chunks; chunk += parts) {
        loaded values[LOADS][AXES];
        UNROLL
        for (int i = 0; i < LOADS; i++)
            EACH_AXIS(a)
        values[i][a] = LOAD(columns[a], p.strides[a], (chunk * LOADS + i) * GROUP + THREAD());
        UNROLL
        for (int i = 0; i < LOADS * IN_LOAD; i++) {
            int32_t cell = 0;
            EACH_AXIS(a)
            cell = advance(cell, &p.axes[a], thresholds[a],
                           sample_of(bits_in(values[i / IN_LOAD][a], i % IN_LOAD), SAMPLES));
            add_one(&p, &own, cell);
        }
    }
    for (int32_t i = chunks * CHUNK + part * GROUP + THREAD(); i < p.count; i += parts * GROUP) {
        int32_t cell = 0;
        EACH_AXIS(a)
        cell = advance(cell, &p.axes[a], thresholds[a],
                       load_sample(columns[a] + i * p.strides[a], SAMPLES));
        add_one(&p, &own, cell);
    }
    if (own.nans && p.axes[0].has_flow && first_cell == 0)
        ADD_INTEGER(GLOBAL, nan_count + p.nan_offset, own.nans);

    BARRIER();
    for (int32_t cell = THREAD(); cell < own.cells; cell += GROUP) {
        uint32_t total = 0;
        /* Each thread starts at a different copy, and so in a different bank. */
        for (int32_t i = 0; i < copies; i++)
            total += table[cell * copies + ((cell + i) & (copies - 1))];
        if (total)
            ADD_INTEGER(GLOBAL, sums + p.sums_offset + 8 * (first_cell + cell), total);
    }
}
