/* softmax and layer_norm. A group does a row. */

#define X(k) load_float(from + (k)*p.source_stride, p.source.dtype)
#define EACH_OWN(k) for (int64_t k = THREAD(); k < p.length; k += GROUP)

/* Keeps what each addition loses, since a CPU's one thread sums a whole row. */
typedef struct compensated {
    float sum, lost;
} compensated;

FR_ELEMENT void add_term(compensated *total, float term) {
    const float corrected = term - total->lost, sum = total->sum + corrected;
    total->lost = (sum - total->sum) - corrected;
    total->sum = sum;
}

KERNEL void normalize_rows(gpu_normalize p, GLOBAL const char *source, GLOBAL const char *weight,
                           GLOBAL const char *bias, GLOBAL char *result) {
    SHARED uint64_t room[GROUP];
    SHARED float float_room[GROUP];
    const bool is_norm = p.kind == FR_LAYER_NORM;
    for (int64_t row = GROUP_INDEX(); row < p.rows; row += GROUPS()) {
        GLOBAL const char *from = source + place(&p.source, row);
        GLOBAL char *to = result + place(&p.result, row);
        const float origin = X(0);
        float largest = origin;
        compensated offsets = {0, 0}, terms = {0, 0};
        EACH_OWN(k) {
            largest = fmax(largest, X(k));
            add_term(&offsets, X(k) - origin);
        }
        const uint64_t top = group_max(room, fr_key_of_float(fr_float_bits(largest), 0x80000000U));
        const float mean = origin + group_sum(float_room, offsets.sum) / (float)p.length;
        const float centre =
            is_norm ? mean : fr_bits_float((uint32_t)fr_float_of_key(top, 0x80000000U));
        EACH_OWN(k) {
            const float shifted = X(k) - centre;
            add_term(&terms, is_norm ? shifted * shifted : exp(shifted));
        }
        const float total = group_sum(float_room, terms.sum), logarithm = log(total);
        const float scale = 1 / (is_norm ? sqrt(total / (float)p.length + p.epsilon) : total);
        EACH_OWN(k) {
            const float shifted = X(k) - centre;
            float value = p.kind == FR_LOG_SOFTMAX ? shifted - logarithm
                                                   : (is_norm ? shifted : exp(shifted)) * scale;
            value *= p.weight.dtype ? AT(float, weight, place(&p.weight, k)) : 1;
            value += p.bias.dtype ? AT(float, bias, place(&p.bias, k)) : 0;
            store_float(to + k * p.result_stride, p.result.dtype, value);
        }
    }
}
