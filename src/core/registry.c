#include "core/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/size.h"
#include "core/device.h"
#include "core/device_string.h"
#include "core/parallel.h"
#include "core/plugins.h"
#include "core/thread_count.h"
#include "devices/cpu/cpu.h"

enum { MOST_TYPES = 64 };

/* A type is opened on first use, so that CPU work never wakes another vendor's driver. */
typedef struct device_type {
    fr_backend backend; /* only a type, for a built-in one that has not been loaded */
    fr_plugin_entry entry;
    bool opened;
    int32_t count;
    fr_device *devices;
    char why_none[FR_MESSAGE_BYTES];
} device_type;

static const fr_host host = {
    .size = sizeof host,
    .major = FR_PLUGIN_MAJOR,
    .set_error = fr_set_error,
    .borrow_scratch = fr_borrow_scratch,
    .return_scratch = fr_return_scratch,
    .thread_count = fr_thread_count,
    .parallel_for = fr_parallel_for,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device_type types[MOST_TYPES]; /* the CPU first */
static int type_count;
static _Atomic(fr_device *) cpu; /* once opened; saves taking the lock */

static void lock_registry(void) {
    pthread_mutex_lock(&lock);
    if (type_count == 0) {
        types[type_count++].backend = *fr_cpu_backend(&host);
        types[type_count++].backend.type = "opencl";
        types[type_count++].backend.type = "cuda";
    }
}

static void unlock_registry(void) {
    pthread_mutex_unlock(&lock);
}

/* A child must not inherit the lock from a thread that it lacks. */
__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(lock_registry, unlock_registry, unlock_registry);
}

static fr_status check_backend(const fr_backend *backend) {
    if (backend->major != FR_PLUGIN_MAJOR)
        return fr_fail(FR_ERROR_DEVICE,
                       "the back end was built for version %u of the plug-in interface, but this "
                       "Ferrule has version %d",
                       (unsigned)backend->major, FR_PLUGIN_MAJOR);
    const char *type = backend->type ? backend->type : "";
    size_t length = fr_type_length(type);
    if (length == 0 || length > FR_LONGEST_TYPE || type[length])
        return fr_fail(FR_ERROR_VALUE,
                       "invalid device type %s: use up to %d letters, digits and underscores, and "
                       "do not start with a digit",
                       fr_quote(type).text, FR_LONGEST_TYPE);
    if (!backend->count_devices || !backend->allocate || !backend->free || !backend->copy_in ||
        !backend->copy_out)
        return fr_fail(FR_ERROR_VALUE,
                       "the %s back end needs all of count_devices, allocate, free, copy_in and "
                       "copy_out",
                       type);
    int queues = !!backend->queue_create + !!backend->queue_wait + !!backend->queue_destroy;
    int events = !!backend->event_record + !!backend->event_await + !!backend->event_destroy;
    if (queues % 3 != 0 || events % 3 != 0)
        return fr_fail(FR_ERROR_VALUE, "the %s back end needs all three %s callbacks, or none",
                       type, queues % 3 != 0 ? "queue" : "event");
    if ((!!backend->dlpack_type + !!backend->export_memory + !!backend->import_memory) % 3 != 0)
        return fr_fail(
            FR_ERROR_VALUE,
            "the %s back end needs all of dlpack_type, export_memory and import_memory, or none",
            type);
    return FR_OK;
}

static fr_status read_backend(fr_plugin_entry entry, fr_backend *backend) {
    const fr_backend *theirs = entry(&host);
    if (!theirs)
        return fr_fail(FR_ERROR_DEVICE, "the back end's entry point returned NULL");
    fr_read_sized(backend, sizeof *backend, theirs);
    return check_backend(backend);
}

static fr_status load_built_in(device_type *type) {
    fr_plugin_entry entry;
    fr_backend backend;
    FR_TRY(fr_open_built_in(type->backend.type, &entry));
    FR_TRY(read_backend(entry, &backend));
    backend.type = type->backend.type;
    type->backend = backend;
    type->entry = entry;
    return FR_OK;
}

static fr_status start_devices(device_type *type) {
    if (!type->backend.count_devices)
        FR_TRY(load_built_in(type));
    int32_t count = 0;
    FR_TRY(type->backend.count_devices(&count));
    if (count < 1)
        return fr_fail(FR_ERROR_DEVICE, "its back end found none");
    fr_device *devices = fr_allocate((size_t)count * sizeof *devices, "the list of devices");
    if (!devices)
        return FR_ERROR_MEMORY;
    for (int32_t index = 0; index < count; index++) {
        fr_status status = fr_device_start(&devices[index], &type->backend, index, type == types);
        if (status != FR_OK) {
            while (index > 0)
                fr_device_stop(&devices[--index]);
            fr_free(devices);
            return status;
        }
    }
    type->devices = devices;
    type->count = count;
    return FR_OK;
}

/* A type that fails to start is absent for good, and remembers why. Lack of memory, and a bad
 * setting for the CPU, are the caller's errors instead, and are tried again. */
static fr_status open_type(device_type *type) {
    if (type->opened)
        return FR_OK;
    bool is_cpu = type == types;
    if (is_cpu) {
        int threads;
        FR_TRY(fr_get_num_threads(&threads));
    }
    fr_status status = start_devices(type);
    if (status == FR_ERROR_MEMORY || (is_cpu && status != FR_OK))
        return status;
    if (status != FR_OK)
        snprintf(type->why_none, sizeof type->why_none, "%s", fr_last_error());
    type->opened = true;
    return FR_OK;
}

static device_type *find_type(const char *name, size_t length,
                              int (*compare)(const char *, const char *, size_t)) {
    for (int i = 0; i < type_count; i++)
        if (strlen(types[i].backend.type) == length &&
            compare(types[i].backend.type, name, length) == 0)
            return &types[i];
    return NULL;
}

static fr_status fail_unknown_type(const char *name, size_t length) {
    fr_phrase known = {""};
    for (int i = 0; i < type_count; i++)
        fr_phrase_list(&known, types[i].backend.type);
    fr_phrase given;
    snprintf(given.text, sizeof given.text, "%.*s", (int)fr_min((int64_t)length, 255), name);
    fr_set_error(FR_ERROR_VALUE, "unknown device type %s; the registered types are %s",
                 fr_quote(given.text).text, known.text);
    const device_type *alike = find_type(name, length, strncasecmp);
    if (alike)
        fr_set_error(FR_ERROR_VALUE, "%s. Did you mean '%s'?", fr_last_error(),
                     alike->backend.type);
    return FR_ERROR_VALUE;
}

static fr_status find_locked(const char *name, size_t length, int64_t index, fr_device **device) {
    device_type *type = find_type(name, length, strncmp);
    if (!type)
        return fail_unknown_type(name, length);
    FR_TRY(open_type(type));
    name = type->backend.type;
    if (type->count == 0)
        return fr_fail(FR_ERROR_DEVICE, "there are no %s devices: %s", name, type->why_none);
    if (index >= type->count)
        return fr_fail(FR_ERROR_DEVICE,
                       "there is no device %s:%" PRId64 ": there %s %d %s device%s", name, index,
                       type->count == 1 ? "is" : "are", (int)type->count, name,
                       type->count == 1 ? "" : "s");
    *device = &type->devices[index];
    return FR_OK;
}

static fr_status find(const char *name, size_t length, int64_t index, fr_device **device) {
    if (length != strlen("cpu") || strncmp(name, "cpu", length) != 0)
        fr_discover_plugins();
    lock_registry();
    fr_status status = find_locked(name, length, index, device);
    unlock_registry();
    fr_absence failure;
    if (status == FR_ERROR_VALUE && fr_plugin_failure_at(0, &failure))
        fr_set_error(status, "%s. Also, %s", fr_last_error(), failure.reason);
    return status;
}

fr_status fr_device_find(const char *type, int64_t index, fr_device **device) {
    FR_REQUIRE("device", type);
    FR_REQUIRE("device", device);
    size_t length = fr_type_length(type);
    if (length == 0 || type[length])
        return fr_fail(FR_ERROR_VALUE,
                       "invalid device type %s: beside an index, give a bare type such as 'cuda'",
                       fr_quote(type).text);
    if (index < 0 || index > INT32_MAX)
        return fr_fail(FR_ERROR_VALUE, "invalid device index %" PRId64 ": it must be from 0 to %d",
                       index, INT32_MAX);
    return find(type, length, index, device);
}

fr_status fr_device_parse(const char *text, fr_device **device) {
    FR_REQUIRE("device", text);
    FR_REQUIRE("device", device);
    size_t length;
    int64_t index;
    FR_TRY(fr_split_device_string(text, &length, &index));
    return find(text, length, index, device);
}

fr_status fr_devices(fr_device **devices, size_t capacity, size_t *count) {
    FR_REQUIRE("devices", count);
    if (capacity > 0)
        FR_REQUIRE("devices", devices);
    fr_discover_plugins();
    fr_status status = FR_OK;
    lock_registry();
    for (int i = 0; i < type_count && status == FR_OK; i++)
        status = open_type(&types[i]);
    if (status == FR_OK) {
        *count = 0;
        for (int i = 0; i < type_count; i++)
            for (int32_t index = 0; index < types[i].count; index++, ++*count)
                if (*count < capacity)
                    devices[*count] = &types[i].devices[index];
    }
    unlock_registry();
    return status;
}

fr_status fr_queue_or_cpu(fr_queue **queue) {
    if (*queue)
        return FR_OK;
    fr_device *device = atomic_load_explicit(&cpu, memory_order_acquire);
    if (!device) {
        FR_TRY(fr_device_find("cpu", 0, &device));
        atomic_store_explicit(&cpu, device, memory_order_release);
    }
    *queue = fr_device_queue(device);
    return FR_OK;
}

fr_status fr_cpu_isa(const char **name) {
    FR_REQUIRE("cpu_isa", name);
    fr_queue *queue = NULL;
    FR_TRY(fr_queue_or_cpu(&queue));
    *name = queue->device->info.instruction_set;
    return FR_OK;
}

fr_status fr_register_backend(fr_plugin_entry entry) {
    FR_REQUIRE("register_backend", entry);
    fr_backend backend;
    FR_TRY(read_backend(entry, &backend));

    fr_status status = FR_OK;
    lock_registry();
    const device_type *holder = find_type(backend.type, strlen(backend.type), strncmp);
    if (holder && holder->entry != entry)
        status = fr_fail(FR_ERROR_VALUE, "the device type '%s' is already taken", backend.type);
    else if (!holder && type_count == MOST_TYPES)
        status = fr_fail(FR_ERROR_VALUE, "at most %d device types can be registered", MOST_TYPES);
    else if (!holder)
        types[type_count++] = (device_type){backend, .entry = entry};
    unlock_registry();
    return status;
}

bool fr_absence_at(size_t index, fr_absence *absence) {
    const device_type *found = NULL;
    lock_registry();
    for (int i = 0; i < type_count && !found; i++)
        if (types[i].opened && types[i].count == 0 && index-- == 0)
            found = &types[i];
    unlock_registry();
    if (found)
        *absence = (fr_absence){found->backend.type, found->why_none, false};
    return found || fr_plugin_failure_at(index, absence);
}
