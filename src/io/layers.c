/* Layers in files. Each part of one is the tensor "<layer>.<part>". */
#include <stdlib.h>

#include "base/dtype.h"
#include "base/memory.h"
#include "base/size.h"
#include "core/tensor.h"
#include "io/file.h"
#include "io/replace.h"

/* A new allocation, or NULL. */
static char *name_part(const char *layer, int part) {
    size_t size = strlen(layer) + strlen(fr_linear_part_name(part)) + 2;
    char *name = fr_allocate(size, "a name");
    if (name)
        snprintf(name, size, "%s.%s", layer, fr_linear_part_name(part));
    return name;
}

static fr_status read_part(const fr_file *file, const char *layer, int part, fr_tensor **tensor) {
    char *name = name_part(layer, part);
    if (!name)
        return FR_ERROR_MEMORY;
    fr_status status = fr_find_stored(file, name) ? fr_file_read(file, name, tensor)
                       : part == 0 ? fr_fail(FR_ERROR_VALUE, "the file has no such layer")
                                   : FR_OK;
    fr_free(name);
    return status;
}

fr_status fr_file_load_layer(const fr_file *file, const char *name, fr_queue *queue,
                             fr_linear **layer) {
    FR_REQUIRE("load_layer", file);
    FR_REQUIRE("load_layer", name);
    fr_tensor *parts[FR_LINEAR_PARTS] = {NULL};
    fr_status status = FR_OK;
    for (int part = 0; part < FR_LINEAR_PARTS && status == FR_OK; part++)
        status = read_part(file, name, part, &parts[part]);
    if (status == FR_OK)
        status = fr_linear_import(parts, queue, layer);
    for (int part = 0; part < FR_LINEAR_PARTS; part++)
        fr_tensor_release(parts[part]);
    if (status != FR_OK)
        fr_set_error(status, "cannot load %s from %s: %s", fr_quote(name).text, file->path.text,
                     fr_last_error());
    return status;
}

typedef struct contents {
    size_t count;
    fr_stored *stored;
    fr_tensor **tensors;
    char *header;
    size_t header_length;
} contents;

static fr_status add_layer(contents *all, const char *name, const fr_linear *layer) {
    FR_REQUIRE("save_layers", name);
    fr_tensor *parts[FR_LINEAR_PARTS];
    FR_TRY(fr_linear_export(layer, parts));
    bool are_named = true;
    for (int part = 0; part < FR_LINEAR_PARTS; part++) {
        if (!parts[part])
            continue;
        const fr_view *view = &parts[part]->view;
        fr_file_entry entry = {name_part(name, part), .ndim = view->ndim, .shape = view->shape,
                               .bytes = parts[part]->count * fr_dtypes[view->dtype].size};
        are_named &= entry.name != NULL;
        all->stored[all->count] = (fr_stored){entry, .type = fr_file_type_of(view->dtype)};
        all->tensors[all->count++] = parts[part];
    }
    return are_named ? FR_OK : FR_ERROR_MEMORY;
}

/* The widest elements go first, so that every tensor is aligned. */
static void place(contents *all) {
    int64_t end = 0;
    for (int bits = 64; bits >= 8; bits /= 2) {
        for (fr_stored *tensor = all->stored; tensor < all->stored + all->count; tensor++) {
            if (tensor->type->bits == bits) {
                tensor->start = end;
                end += tensor->entry.bytes;
            }
        }
    }
}

static void write_contents(FILE *stream, const void *context) {
    const contents *all = context;
    uint64_t length = all->header_length;
    fwrite(&length, sizeof length, 1, stream);
    fwrite(all->header, 1, length, stream);
    for (int bits = 64; bits >= 8; bits /= 2)
        for (size_t i = 0; i < all->count; i++)
            if (all->stored[i].type->bits == bits)
                fwrite(fr_tensor_data(all->tensors[i]), 1, (size_t)all->stored[i].entry.bytes,
                       stream);
}

static fr_status save(const char *path, size_t count, const char *const *names,
                      fr_linear *const *layers, contents *all) {
    for (size_t i = 0; i < count; i++)
        FR_TRY(add_layer(all, names[i], layers[i]));
    place(all);
    FR_TRY(fr_format_header(all->stored, all->count, count, &all->header, &all->header_length));
    fr_status status = fr_replace_file(path, write_contents, all);
    fr_free(all->header);
    return status;
}

fr_status fr_save_layers(const char *path, size_t count, const char *const *names,
                         fr_linear *const *layers) {
    FR_REQUIRE("save_layers", path);
    if (count > 0) {
        FR_REQUIRE("save_layers", names);
        FR_REQUIRE("save_layers", layers);
    }
    size_t most = fr_size_multiply(count, FR_LINEAR_PARTS);
    contents all = {.stored =
                        fr_allocate(fr_size_multiply(most, sizeof(fr_stored) + sizeof(fr_tensor *)),
                                    "a file's header")};
    if (!all.stored)
        return FR_ERROR_MEMORY;
    all.tensors = (fr_tensor **)(all.stored + most);
    fr_status status = save(path, count, names, layers, &all);
    for (size_t i = 0; i < all.count; i++) {
        fr_free((char *)all.stored[i].entry.name);
        fr_tensor_release(all.tensors[i]);
    }
    fr_free(all.stored);
    return status;
}
