/* The least and greatest value, in two steps. A partial result is three numbers, each combined by
 * taking the greatest: the complement of the least key, the greatest key, and whether there is a
 * NaN. */

KERNEL void extent(gpu_extent p, GLOBAL const char *values, GLOBAL const char *missing,
                   GLOBAL uint64_t *partials) {
    SHARED uint64_t room[GROUP];
    uint64_t found[3] = {0, 0, 0};
    FOR_OWN(i, p.count) {
        sample own = load_sample(values + place(&p.values, i), SAMPLES);
        if (is_masked(&p.missing, missing, i))
            continue;
        found[0] = max(found[0], own.is_nan ? 0 : ~own.key);
        found[1] = max(found[1], own.is_nan ? 0 : own.key);
        found[2] |= own.is_nan;
    }
    for (int part = 0; part < 3; part++) {
        uint64_t combined = group_max(room, found[part]);
        if (THREAD() == 0)
            partials[3 * GROUP_INDEX() + part] = combined;
    }
}

KERNEL void finish_extent(gpu_extent p, GLOBAL const uint64_t *partials, GLOBAL char *result) {
    SHARED uint64_t room[GROUP];
    uint64_t found[3] = {0, 0, 0};
    for (int part = 0; part < 3; part++) {
        for (int group = THREAD(); group < p.groups; group += GROUP)
            found[part] = max(found[part], partials[3 * group + part]);
        found[part] = group_max(room, found[part]);
    }
    bool is_nan = found[2] && !p.skips_nan, is_empty = ~found[0] > found[1];
    for (int end = 0; THREAD() == 0 && end < 2; end++) {
        uint64_t key = end ? found[1] : ~found[0];
        if (is_integer(SAMPLES))
            AT(uint64_t, result, p.result_offset + 8 * end) =
                is_empty ? !end : key ^ (SAMPLES == FR_UINT64 ? 0 : SIGN_64);
        else if (SAMPLES == FR_FLOAT64)
            AT(uint64_t, result, p.result_offset + 8 * end) =
                is_nan     ? (uint64_t)0xfff << 51
                : is_empty ? (uint64_t)(end ? 0 : 0x3ff) << 52
                           : fr_float_of_key(key, SIGN_64);
        else
            AT(uint32_t, result, p.result_offset + 4 * end) =
                is_nan     ? 0x7fc00000U
                : is_empty ? fr_float_bits(!end)
                           : (uint32_t)fr_float_of_key(key, 0x80000000U);
    }
}
