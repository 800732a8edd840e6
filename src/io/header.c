#include "io/header.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/size.h"

static const char METADATA[] = "__metadata__";

static fr_status out_of_memory(void) {
    return fr_fail(FR_ERROR_MEMORY, "out of memory for a file's header");
}

static fr_status read_shape(const json_t *lengths, int64_t *shape, fr_file_entry *entry) {
    if (!json_is_array(lengths) || json_array_size(lengths) > FR_MAX_DIMS)
        return fr_fail(FR_ERROR_VALUE, "its shape is not a list of up to %d lengths", FR_MAX_DIMS);
    entry->ndim = (int)json_array_size(lengths);
    entry->shape = shape;
    size_t count = 1;
    for (int axis = 0; axis < entry->ndim; axis++) {
        const json_t *length = json_array_get(lengths, (size_t)axis);
        shape[axis] = json_integer_value(length);
        if (!json_is_integer(length) || shape[axis] < 0)
            return fr_fail(FR_ERROR_VALUE, "axis %d of its shape is not a length", axis);
        count = fr_size_multiply(count, (size_t)shape[axis]);
    }
    if (count > INT64_MAX / 64)
        return fr_fail(FR_ERROR_VALUE, "its shape %s is too large",
                       fr_shape_phrase(entry->ndim, shape).text);
    entry->count = (int64_t)count;
    return FR_OK;
}

static fr_status read_entry(json_t *description, int64_t *shape, fr_stored *tensor) {
    const char *type;
    json_t *lengths;
    json_int_t start, end;
    if (json_unpack(description, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &lengths,
                    "data_offsets", &start, &end) != 0)
        return fr_fail(FR_ERROR_VALUE, "it needs a dtype, a shape and two data_offsets");
    tensor->type = fr_file_type_named(type);
    if (!tensor->type)
        return fr_fail(FR_ERROR_VALUE, "its dtype %s is unknown", fr_quote(type).text);
    fr_file_entry *entry = &tensor->entry;
    FR_TRY(read_shape(lengths, shape, entry));
    int64_t bits = entry->count * tensor->type->bits;
    if (start < 0 || end < start || bits % 8 != 0 || end - start != bits / 8)
        return fr_fail(FR_ERROR_VALUE, "bytes %lld to %lld do not fit %s %s", (long long)start,
                       (long long)end, type, fr_shape_phrase(entry->ndim, shape).text);
    entry->type = tensor->type->name;
    entry->dtype = tensor->type->dtype;
    entry->bytes = bits / 8;
    tensor->start = start;
    return FR_OK;
}

static fr_status read_entries(json_t *header, size_t length, fr_stored **tensors, size_t *count) {
    if (!json_is_object(header))
        return fr_fail(FR_ERROR_VALUE, "its header is not a JSON object");
    json_object_del(header, METADATA);
    *count = json_object_size(header);
    size_t axes = 0;
    const char *name;
    json_t *description;
    json_object_foreach(header, name, description) {
        axes += json_array_size(json_object_get(description, "shape"));
    }
    /* The names are no longer than the text that they came from. */
    fr_stored *made =
        fr_allocate(*count * sizeof *made + axes * sizeof(int64_t) + length, "a file's header");
    if (!made)
        return FR_ERROR_MEMORY;
    fr_stored *tensor = made;
    int64_t *shape = (int64_t *)(made + *count);
    char *text = (char *)(shape + axes);
    json_object_foreach(header, name, description) {
        if (read_entry(description, shape, tensor) != FR_OK) {
            fr_free(made);
            return fr_fail(FR_ERROR_VALUE, "tensor %s is malformed: %s", fr_quote(name).text,
                           fr_last_error());
        }
        tensor->entry.name = memcpy(text, name, strlen(name) + 1);
        text += strlen(name) + 1;
        shape += tensor++->entry.ndim;
    }
    *tensors = made;
    return FR_OK;
}

fr_status fr_parse_header(const char *text, size_t length, fr_stored **tensors, size_t *count) {
    json_error_t error;
    json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
    if (!header)
        return fr_fail(FR_ERROR_VALUE, "its header is not valid JSON at byte %d: %s",
                       error.position, fr_quote(error.text).text);
    fr_status status = read_entries(header, length, tensors, count);
    json_decref(header);
    return status;
}

static fr_status write_entry(json_t *header, const fr_stored *tensor) {
    const fr_file_entry *entry = &tensor->entry;
    if (json_object_get(header, entry->name))
        return fr_fail(FR_ERROR_VALUE, "the name of %s is repeated", fr_quote(entry->name).text);
    json_t *shape = json_array();
    int failed = 0;
    for (int axis = 0; axis < entry->ndim; axis++)
        failed |= json_array_append_new(shape, json_integer(entry->shape[axis]));
    json_t *description =
        json_pack("{s:s, s:o, s:[II]}", "dtype", tensor->type->name, "shape", shape, "data_offsets",
                  (json_int_t)tensor->start, (json_int_t)tensor->start + entry->bytes);
    bool is_whole = description && !failed;
    if (json_object_set_new(header, entry->name, description) != 0 && is_whole)
        return fr_fail(FR_ERROR_VALUE, "the name of %s is not UTF-8", fr_quote(entry->name).text);
    return is_whole ? FR_OK : out_of_memory();
}

static fr_status dump(const json_t *header, char **text, size_t *length) {
    size_t used = json_dumpb(header, NULL, 0, JSON_COMPACT);
    *length = (size_t)fr_round_up((int64_t)used, 8);
    if (*length > FR_MOST_HEADER_BYTES)
        return fr_fail(FR_ERROR_VALUE, "the header would be over %d bytes", FR_MOST_HEADER_BYTES);
    *text = fr_allocate(*length, "a file's header");
    if (*text && used &&
        json_dumpb(header, memset(*text, ' ', *length), used, JSON_COMPACT) == used)
        return FR_OK;
    fr_free(*text);
    return out_of_memory();
}

fr_status fr_format_header(const fr_stored *tensors, size_t count, size_t layers, char **text,
                           size_t *length) {
    json_t *header =
        json_pack("{s:{s:o}}", METADATA, "ferrule.layers", json_sprintf("%zu", layers));
    fr_status status = header ? FR_OK : out_of_memory();
    for (size_t i = 0; i < count && status == FR_OK; i++)
        status = write_entry(header, &tensors[i]);
    if (status == FR_OK)
        status = dump(header, text, length);
    json_decref(header);
    return status;
}
