/* A layer as tensors that can be stored. docs/files.md describes them, and every version that was
 * ever written must stay readable. */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/weights.h"
#include "core/layout.h"
#include "ops/activation.h"
#include "ops/histogram/column.h"
#include "ops/linear.h"
#include "ops/linear_form.h"
#include "ops/transfer.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the checksum reads little-endian words");

enum { LATEST_VERSION = 1 };
enum { HEADER, CODES, MAXIMA, BIAS, ALPHA, GROUP_SCALES, INPUT_SCALES, INPUT_MAX };
/* The header's entries. */
enum { VERSION, WEIGHT_DTYPE, ACTIVATION, COLUMNS, DEPTH, GROUP_SIZE, CHECKSUM, FIELDS };

static const char *const names[FR_LINEAR_PARTS] = {
    "ferrule_linear",   "codes",        "maxima",       "bias",
    "activation_alpha", "group_scales", "input_scales", "input_max"};

const char *fr_linear_part_name(int part) {
    return part >= 0 && part < FR_LINEAR_PARTS ? names[part] : NULL;
}

/* A part that the layer lacks has no dtype. */
typedef struct part_type {
    fr_dtype dtype;
    int ndim;
    int64_t shape[2];
} part_type;

/* bfloat16s are stored as their bits, since NumPy has no such type. */
static part_type type_of(const fr_linear_form *form, int part) {
    fr_dtype dtype = form->weight_dtype;
    int64_t columns = form->columns, depth = form->depth;
    const part_type types[FR_LINEAR_PARTS] = {
        [HEADER] = {FR_INT64, 1, {FIELDS}},
        [CODES] = {dtype == FR_INT4       ? FR_UINT8
                   : dtype == FR_BFLOAT16 ? FR_UINT16
                                          : dtype,
                   2,
                   {columns, dtype == FR_INT4 ? fr_divide_up(depth, 2) : depth}},
        [MAXIMA] = {FR_FLOAT32, 1, {columns}},
        [BIAS] = {FR_FLOAT32, 1, {columns}},
        [ALPHA] = {FR_FLOAT32, 1, {1}},
        [GROUP_SCALES] = {dtype == FR_INT4 ? FR_UINT16 : FR_DTYPE_DEFAULT,
                          2,
                          {columns, fr_form_groups(form)}},
        [INPUT_SCALES] = {form->has_input_scales ? FR_FLOAT32 : FR_DTYPE_DEFAULT, 1, {depth}},
        [INPUT_MAX] = {form->has_input_max ? FR_FLOAT32 : FR_DTYPE_DEFAULT, 1, {1}}};
    return types[part];
}

/* Contiguous tensors on the host. */
typedef struct part_set {
    fr_tensor *parts[FR_LINEAR_PARTS];
    fr_tensor *unpacked; /* int4's codes, a byte each */
} part_set;

static void release_set(part_set *set) {
    for (int part = 0; part < FR_LINEAR_PARTS; part++)
        fr_tensor_release(set->parts[part]);
    fr_tensor_release(set->unpacked);
}

static void *data_of(const part_set *set, int part) {
    return set->parts[part] ? fr_tensor_data(set->parts[part]) : NULL;
}

static fr_status point_form_at(part_set *set, fr_linear_form *form) {
    if (form->weight_dtype == FR_INT4)
        FR_TRY(fr_tensor_empty(NULL, FR_INT8, 2, (int64_t[]){form->columns, form->depth},
                               &set->unpacked));
    form->codes = set->unpacked ? fr_tensor_data(set->unpacked) : data_of(set, CODES);
    form->maxima = data_of(set, MAXIMA);
    form->bias = data_of(set, BIAS);
    form->group_scales = data_of(set, GROUP_SCALES);
    form->input_scales = data_of(set, INPUT_SCALES);
    return FR_OK;
}

static int64_t checksum_of(const part_set *set) {
    uint64_t sum = 0, sum_of_sums = 0;
    for (int part = 0; part < FR_LINEAR_PARTS; part++) {
        const fr_tensor *tensor = set->parts[part];
        const char *data = data_of(set, part);
        int64_t bytes = !tensor ? 0
                                : (part == HEADER ? CHECKSUM : tensor->count) *
                                      fr_dtypes[tensor->view.dtype].size;
        for (int64_t at = 0; at < bytes; at += 4) {
            uint32_t word = 0;
            if (at + 4 <= bytes)
                memcpy(&word, data + at, 4);
            else
                memcpy(&word, data + at, (size_t)(bytes - at));
            sum += (uint64_t)word + 1;
            sum_of_sums += sum;
        }
    }
    return (int64_t)sum_of_sums;
}

static void pack_nibbles(const fr_linear_form *form, uint8_t *pairs) {
    for (int64_t n = 0; n < form->columns; n++) {
        const uint8_t *codes = (uint8_t *)fr_form_codes_at(form, n, 0);
        for (int64_t k = 0; k < form->depth / 2; k++)
            *pairs++ = (uint8_t)((codes[2 * k] & 15) | codes[2 * k + 1] << 4);
        if (form->depth % 2 != 0)
            *pairs++ = codes[form->depth - 1] & 15;
    }
}

static void unpack_nibbles(const uint8_t *pairs, const fr_linear_form *form) {
    for (int64_t n = 0; n < form->columns; n++, pairs += fr_divide_up(form->depth, 2)) {
        int8_t *codes = (int8_t *)fr_form_codes_at(form, n, 0);
        for (int64_t k = 0; k < form->depth; k++)
            codes[k] = (int8_t)(((pairs[k / 2] >> k % 2 * 4 & 15) ^ 8) - 8);
    }
}

fr_status fr_linear_export(const fr_linear *layer, fr_tensor *parts[FR_LINEAR_PARTS]) {
    FR_REQUIRE("linear", layer);
    FR_REQUIRE("linear", parts);
    part_set set __attribute__((cleanup(release_set))) = {0};
    fr_linear_form form = layer->form;
    for (int part = 0; part < FR_LINEAR_PARTS; part++) {
        part_type type = type_of(&form, part);
        if (type.dtype)
            FR_TRY(fr_tensor_empty(NULL, type.dtype, type.ndim, type.shape, &set.parts[part]));
    }
    FR_TRY(point_form_at(&set, &form));
    FR_TRY(fr_export_prepared(layer->packed, layer->queue, &form));
    if (set.unpacked)
        pack_nibbles(&form, fr_tensor_data(set.parts[CODES]));
    *(float *)fr_tensor_data(set.parts[ALPHA]) = form.activation_alpha;
    if (form.has_input_max)
        *(float *)fr_tensor_data(set.parts[INPUT_MAX]) = form.input_max;
    const int64_t fields[FIELDS] = {LATEST_VERSION, form.weight_dtype, form.activation,
                                    form.columns,   form.depth,        form.group_size};
    int64_t *header = memcpy(fr_tensor_data(set.parts[HEADER]), fields, sizeof fields);
    header[CHECKSUM] = checksum_of(&set);
    for (int part = 0; part < FR_LINEAR_PARTS; part++)
        parts[part] = fr_pass_on(&set.parts[part]);
    return FR_OK;
}

/* A later version's header may be any length, but starts with its number. */
static fr_status check_version(const fr_tensor *header) {
    if (!header || header->view.dtype != FR_INT64 || header->view.ndim != 1 || header->count == 0)
        return fr_fail(FR_ERROR_VALUE, "the stored layer is damaged: it has no int64 vector %s",
                       names[HEADER]);
    FR_LOCAL(first);
    int64_t version;
    FR_TRY(fr_tensor_select(header, 0, VERSION, &first));
    FR_TRY(fr_tensor_read(first, FR_INT64, &version));
    if (version > LATEST_VERSION)
        return fr_fail(FR_ERROR_VALUE,
                       "the stored layer is of format version %" PRId64
                       ", and Ferrule %s reads up to version %d; upgrade to a newer Ferrule",
                       version, FR_VERSION, LATEST_VERSION);
    return FR_OK;
}

static fr_status read_part(const fr_tensor *given, const fr_linear_form *form, int part,
                           part_set *set) {
    part_type type = type_of(form, part);
    if (!given != !type.dtype)
        return fr_fail(FR_ERROR_VALUE, "%s is %s", names[part], given ? "out of place" : "missing");
    if (!given)
        return FR_OK;
    const fr_view *view = &given->view;
    if (view->dtype != type.dtype || !fr_tensor_has_shape(given, type.ndim, type.shape))
        return fr_fail(FR_ERROR_VALUE, "%s is %s %s, but must be %s %s", names[part],
                       fr_dtypes[view->dtype].name, fr_shape_phrase(view->ndim, view->shape).text,
                       fr_dtypes[type.dtype].name, fr_shape_phrase(type.ndim, type.shape).text);
    return fr_tensor_to_array(given, type.dtype, &set->parts[part]);
}

static fr_status read_header(const int64_t *header, fr_linear_form *form) {
    bool is_sound =
        header[VERSION] > 0 && (header[GROUP_SIZE] != 0) == (header[WEIGHT_DTYPE] == FR_INT4);
    for (int field = 0; field < CHECKSUM; field++)
        is_sound &= header[field] >= 0 && header[field] <= INT32_MAX;
    if (!is_sound || !fr_weight_dtype_name((fr_dtype)header[WEIGHT_DTYPE]))
        return fr_fail(FR_ERROR_VALUE, "%s holds %s", names[HEADER],
                       fr_shape_phrase(CHECKSUM, header).text);
    form->weight_dtype = (fr_dtype)header[WEIGHT_DTYPE];
    form->activation = (fr_activation)header[ACTIVATION];
    form->columns = header[COLUMNS];
    form->depth = header[DEPTH];
    FR_TRY(fr_check_weight_shape("linear", &(fr_view){.shape = header + COLUMNS, .ndim = 2},
                                 form->activation));
    return fr_choose_group_size(header[GROUP_SIZE] ? header + GROUP_SIZE : NULL, form);
}

static fr_status check_finite(const part_set *set, int part) {
    fr_view floats = set->parts[part]->view;
    floats.dtype = floats.dtype == FR_UINT16 ? FR_BFLOAT16 : floats.dtype;
    FR_LOCAL(values);
    fr_extent extent;
    FR_TRY(fr_tensor_view(set->parts[part], &floats, &values));
    FR_TRY(fr_find_extent("linear", &(fr_column){.values = values}, &extent));
    if (!extent.is_empty && !(isfinite(extent.low.value) && isfinite(extent.high.value)))
        return fr_fail(FR_ERROR_VALUE, "%s is not finite", names[part]);
    return FR_OK;
}

static fr_status check_vector(const part_set *set, int part, fr_vector_kind kind) {
    const fr_tensor *given = set->parts[part];
    FR_LOCAL(checked);
    return given ? fr_read_vector(names[part], given, kind, given->count, "", NULL, &checked)
                 : FR_OK;
}

/* A right checksum does not show that Ferrule wrote the values. */
static fr_status read_values(const part_set *set, fr_linear_form *form) {
    FR_TRY(check_vector(set, MAXIMA, FR_MAXIMA));
    FR_TRY(check_vector(set, INPUT_MAX, FR_MAXIMA));
    FR_TRY(check_vector(set, INPUT_SCALES, FR_SCALES));
    if (fr_weights_are_floats(form->weight_dtype))
        FR_TRY(check_finite(set, CODES));
    if (set->parts[GROUP_SCALES])
        FR_TRY(check_finite(set, GROUP_SCALES));
    if (set->parts[INPUT_MAX])
        form->input_max = *(float *)fr_tensor_data(set->parts[INPUT_MAX]);
    const float *alpha = fr_tensor_data(set->parts[ALPHA]);
    FR_TRY(fr_resolve_activation(form->activation, *alpha != 0 ? alpha : NULL,
                                 &form->activation_alpha));
    form->activation_alpha = *alpha;
    return FR_OK;
}

static fr_status read_form(fr_tensor *const *parts, part_set *set, fr_linear_form *form) {
    FR_TRY(read_part(parts[HEADER], form, HEADER, set));
    const int64_t *header = fr_tensor_data(set->parts[HEADER]);
    FR_TRY(read_header(header, form));
    form->has_input_scales = parts[INPUT_SCALES] && !fr_weights_are_floats(form->weight_dtype);
    form->has_input_max = parts[INPUT_MAX] && !fr_weights_are_floats(form->weight_dtype);
    for (int part = HEADER + 1; part < FR_LINEAR_PARTS; part++)
        FR_TRY(read_part(parts[part], form, part, set));
    if (header[CHECKSUM] != checksum_of(set))
        return fr_fail(FR_ERROR_VALUE, "its checksum does not match its contents");
    FR_TRY(read_values(set, form));
    FR_TRY(point_form_at(set, form));
    if (set->unpacked)
        unpack_nibbles(fr_tensor_data(set->parts[CODES]), form);
    return FR_OK;
}

fr_status fr_linear_import(fr_tensor *const parts[FR_LINEAR_PARTS], fr_queue *queue,
                           fr_linear **layer) {
    FR_REQUIRE("linear", parts);
    FR_REQUIRE("linear", layer);
    FR_TRY(check_version(parts[HEADER]));
    part_set set __attribute__((cleanup(release_set))) = {0};
    fr_linear_form form = {.size = sizeof form};
    fr_status status = read_form(parts, &set, &form);
    if (status == FR_ERROR_VALUE)
        return fr_fail(status, "the stored layer is damaged: %s", fr_last_error());
    return status == FR_OK ? fr_linear_pack(&form, queue, layer) : status;
}
