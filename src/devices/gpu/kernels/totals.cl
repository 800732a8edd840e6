/* Reductions and running totals. A pass turns each piece of a row into one value, and further
 * passes take those, so sums form a tree. */

FR_ELEMENT V sum_of_piece(const gpu_reduce *p, GLOBAL const char *first, int64_t start, int step) {
    V sums[4];
    for (int i = 0; i < GPU_PIECE; i += 4) {
        UNROLL
        for (int way = 0; way < 4; way++) {
            const V next =
                load_value(first + place(&p->reduced, start + (i + way) * step), p->kept.dtype);
            sums[way] = i == 0 ? next : OF(add)(sums[way], next);
        }
    }
    return OF(add)(OF(add)(sums[0], sums[1]), OF(add)(sums[2], sums[3]));
}

/* A piece has a team: one thread, or where its elements lie together, a whole group. */
KERNEL void reduce(gpu_reduce p, GLOBAL const char *source, GLOBAL const int64_t *source_places,
                   GLOBAL char *result, GLOBAL char *result_places) {
    SHARED V values[GROUP];
#if KIND < 3
    SHARED int64_t places[GROUP];
#endif
    const int team = p.is_teamed ? GROUP : 1, member = p.is_teamed ? THREAD() : 0;
    const int64_t tasks = p.rows * p.pieces, rounds = (tasks * team + GROUP - 1) / GROUP;
    for (int64_t round = GROUP_INDEX(); round < rounds; round += GROUPS()) {
        const int64_t task = p.is_teamed ? round : least(round * GROUP + THREAD(), tasks - 1);
        const int64_t row = task % p.rows, start = task / p.rows * team * GPU_PIECE,
                      end = least(start + (int64_t)team * GPU_PIECE, p.length);
        GLOBAL const char *first = source + place(&p.kept, row);
        int64_t best = least(start + member, end - 1);
        V own = load_value(first + place(&p.reduced, best), p.kept.dtype);
        int64_t i = start + member + team;
        /* Four sums at once round less, and keep more loads under way. */
        if (p.reduction == FR_SUM && start + (int64_t)team * GPU_PIECE == end) {
            own = sum_of_piece(&p, first, start + member, team);
            i = end;
        }
        for (; i < end; i += team) {
            const V next = load_value(first + place(&p.reduced, i), p.kept.dtype);
#if KIND < 3
            best = p.finds_place && OF(beats)(next, own, p.reduction == FR_MAX) ? i : best;
#endif
            own = combine(p.reduction, own, next);
        }
        for (int half_ = team / 2; half_ > 0; half_ /= 2) {
            values[member] = own;
#if KIND < 3
            places[member] = best;
#endif
            BARRIER();
            if (member < half_ && start + member + half_ < end) {
                const V other = values[member + half_];
#if KIND < 3
                const int64_t rival = places[member + half_];
                const int wants_most = p.reduction == FR_MAX;
                best = (rival < best ? !OF(beats)(own, other, wants_most)
                                     : OF(beats)(other, own, wants_most))
                           ? rival
                           : best;
#endif
                own = combine(p.reduction, own, other);
            }
            BARRIER();
        }
        if (member > 0 || (!p.is_teamed && round * GROUP + THREAD() >= tasks))
            continue;
        if (p.result_dtype)
            store_value(result + p.result_offset + task * p.result_size, p.result_dtype, own);
        if (p.finds_place)
            AT(int64_t, result_places, p.places_offset + 8 * task) =
                p.has_places ? source_places[best * p.rows + row] : best;
    }
}

/* `carries` has the running totals of the pieces, as [piece][row], if there are several. */
KERNEL void scan(gpu_scan p, GLOBAL const char *source, GLOBAL const char *carries,
                 GLOBAL char *result) {
    FOR_OWN(task, p.rows * p.pieces) {
        const int64_t row = task % p.rows, start = task / p.rows * GPU_PIECE;
        GLOBAL const char *from = source + place(&p.source, row);
        GLOBAL char *to = result + place(&p.result, row);
        V total = load_value(from + start * p.source_stride, p.source.dtype);
        if (start > 0)
            total = combine(p.reduction, load_value(carries + (task - p.rows) * p.carry_size, TYPE),
                            total);
        store_value(to + start * p.result_stride, p.result.dtype, total);
        for (int64_t i = start + 1; i < least(start + GPU_PIECE, p.length); i++) {
            total =
                combine(p.reduction, total, load_value(from + i * p.source_stride, p.source.dtype));
            store_value(to + i * p.result_stride, p.result.dtype, total);
        }
    }
}
