/* Reads safetensors files. They are not mapped, since one that shrank would then end the process.
 */
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/size.h"
#include "core/tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are little-endian");

fr_status fr_fail_to(const char *verb, const fr_phrase *path) {
    char reason[128] = "";
    strerror_r(errno, reason, sizeof reason);
    return fr_fail(FR_ERROR_FILE, "cannot %s %s: %s", verb, path->text, reason);
}

static fr_status read_bytes(const fr_file *file, int64_t offset, int64_t count, void *bytes) {
    for (int64_t done = 0; done < count;) {
        ssize_t got =
            pread(file->descriptor, (char *)bytes + done, (size_t)(count - done), offset + done);
        if (got == 0)
            return fr_fail(FR_ERROR_FILE, "%s was cut short while it was open", file->path.text);
        if (got < 0 && errno != EINTR)
            return fr_fail_to("read", &file->path);
        done += fr_max(got, 0);
    }
    return FR_OK;
}

static int by_place(const void *first, const void *second) {
    const fr_stored *a = first, *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->entry.bytes > b->entry.bytes) - (a->entry.bytes < b->entry.bytes);
}

static int by_name(const void *first, const void *second) {
    return strcmp(((const fr_stored *)first)->entry.name, ((const fr_stored *)second)->entry.name);
}

/* The tensors must tile the data, so reading them all takes no more memory than the file. */
static fr_status check_places(fr_file *file, int64_t data_bytes) {
    qsort(file->tensors, file->count, sizeof *file->tensors, by_place);
    int64_t end = 0;
    for (const fr_stored *tensor = file->tensors; tensor < file->tensors + file->count; tensor++) {
        if (tensor->start != end)
            return fr_fail(FR_ERROR_VALUE, "tensor %s %s", fr_quote(tensor->entry.name).text,
                           tensor->start < end ? "overlaps another" : "follows a gap");
        end += tensor->entry.bytes;
    }
    if (end != data_bytes)
        return fr_fail(FR_ERROR_VALUE,
                       "it is %s: its tensors need %" PRId64 " bytes, and it has %" PRId64,
                       end > data_bytes ? "truncated" : "too long", end, data_bytes);
    qsort(file->tensors, file->count, sizeof *file->tensors, by_name);
    return FR_OK;
}

static fr_status read_header(fr_file *file) {
    struct stat facts;
    if (file->descriptor < 0 || fstat(file->descriptor, &facts) != 0)
        return fr_fail_to("open", &file->path);
    if (!S_ISREG(facts.st_mode))
        return fr_fail(FR_ERROR_FILE, "cannot read %s: it is %s", file->path.text,
                       S_ISDIR(facts.st_mode) ? "a directory" : "not a regular file");
    uint64_t length;
    if (facts.st_size < (off_t)sizeof length)
        return fr_fail(FR_ERROR_VALUE, "it is truncated, to %d bytes", (int)facts.st_size);
    FR_TRY(read_bytes(file, 0, sizeof length, &length));
    if (length > FR_MOST_HEADER_BYTES)
        return fr_fail(FR_ERROR_VALUE,
                       "its header would be %" PRIu64 " bytes long, and the limit is %d", length,
                       FR_MOST_HEADER_BYTES);
    file->data_start = (int64_t)(sizeof length + length);
    if (file->data_start > facts.st_size)
        return fr_fail(FR_ERROR_VALUE, "it is truncated, within its header");

    char *text = fr_allocate(length, "a file's header");
    fr_status status =
        text ? read_bytes(file, sizeof length, (int64_t)length, text) : FR_ERROR_MEMORY;
    if (status == FR_OK)
        status = fr_parse_header(text, length, &file->tensors, &file->count);
    fr_free(text);
    return status == FR_OK ? check_places(file, facts.st_size - file->data_start) : status;
}

fr_status fr_file_open(const char *path, fr_file **file) {
    FR_REQUIRE("open", path);
    FR_REQUIRE("open", file);
    fr_file *made = fr_allocate(sizeof *made, "a file");
    if (!made)
        return FR_ERROR_MEMORY;
    *made = (fr_file){.path = fr_path_phrase(path)};
    /* Opening a pipe would otherwise wait for its writer. */
    made->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    fr_status status = read_header(made);
    if (status == FR_ERROR_VALUE)
        fr_set_error(status, "%s is not a sound safetensors file: %s", made->path.text,
                     fr_last_error());
    if (status == FR_OK)
        *file = made;
    else
        fr_file_close(made);
    return status;
}

void fr_file_close(fr_file *file) {
    if (!file)
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    fr_free(file->tensors);
    fr_free(file);
}

const fr_file_entry *fr_file_entry_at(const fr_file *file, size_t index) {
    return index < file->count ? &file->tensors[index].entry : NULL;
}

const fr_stored *fr_find_stored(const fr_file *file, const char *name) {
    return bsearch(&(fr_stored){.entry.name = name}, file->tensors, file->count,
                   sizeof *file->tensors, by_name);
}

static fr_status find_readable(const fr_file *file, const char *name, const fr_stored **stored) {
    FR_REQUIRE("read", file);
    FR_REQUIRE("read", name);
    *stored = fr_find_stored(file, name);
    if (!*stored)
        return fr_fail(FR_ERROR_VALUE, "%s has no tensor %s", file->path.text, fr_quote(name).text);
    if (!(*stored)->entry.dtype)
        return fr_fail(FR_ERROR_TYPE, "tensor %s is %s, which cannot be read", fr_quote(name).text,
                       (*stored)->entry.type);
    return FR_OK;
}

static fr_status read_elements(const fr_file *file, const fr_stored *stored, int64_t first,
                               int ndim, const int64_t *shape, fr_tensor **tensor) {
    FR_REQUIRE("read", tensor);
    const fr_file_type *type = stored->type;
    FR_LOCAL(values);
    FR_LOCAL(narrow);
    FR_TRY(fr_tensor_empty(NULL, type->dtype, ndim, shape, &values));
    int64_t start = first * type->bits / 8;
    int64_t bytes = fr_divide_up((first + values->count) * type->bits, 8) - start;
    if (type->exponent_bits)
        FR_TRY(fr_tensor_empty(NULL, FR_UINT8, 1, &bytes, &narrow));
    FR_TRY(read_bytes(file, file->data_start + stored->start + start, bytes,
                      fr_tensor_data(narrow ? narrow : values)));
    if (narrow)
        fr_widen_floats(type, fr_tensor_data(narrow), first - start * 8 / type->bits, values->count,
                        fr_tensor_data(values));
    *tensor = fr_pass_on(&values);
    return FR_OK;
}

fr_status fr_file_read(const fr_file *file, const char *name, fr_tensor **tensor) {
    const fr_stored *stored;
    FR_TRY(find_readable(file, name, &stored));
    return read_elements(file, stored, 0, stored->entry.ndim, stored->entry.shape, tensor);
}

fr_status fr_file_read_range(const fr_file *file, const char *name, int64_t first, int64_t count,
                             fr_tensor **tensor) {
    const fr_stored *stored;
    FR_TRY(find_readable(file, name, &stored));
    if (first < 0 || count < 0 || count > stored->entry.count - first)
        return fr_fail(FR_ERROR_VALUE,
                       "tensor %s has %" PRId64 " elements, so not %" PRId64 " from %" PRId64,
                       fr_quote(name).text, stored->entry.count, count, first);
    return read_elements(file, stored, first, 1, &count, tensor);
}
