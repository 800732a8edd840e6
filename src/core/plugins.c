#include "core/plugins.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/size.h"

enum { MOST_FAILURES = 16 };

static char folder[PATH_MAX + 32]; /* empty if there is none */
static struct failure {
    fr_phrase path;
    char reason[FR_MESSAGE_BYTES];
} failures[MOST_FAILURES];
static atomic_size_t failure_count;

/* At load, since the library's path may be relative to a working directory that later changes. */
__attribute__((constructor)) static void find_folder(void) {
    Dl_info symbol;
    struct link_map *library = NULL;
    dladdr1(folder, &symbol, (void **)&library, RTLD_DL_LINKMAP);
    char own[PATH_MAX];
    if (!realpath(library && library->l_name[0] ? library->l_name : "/proc/self/exe", own))
        return;
    *strrchr(own, '/') = '\0';
    const char *const places[] = {"ferrule-plugins", "../lib/ferrule-plugins"};
    for (size_t i = 0; i < FR_COUNT_OF(places); i++) {
        snprintf(folder, sizeof folder, "%s/%s", own, places[i]);
        if (access(folder, F_OK) == 0)
            return;
    }
    folder[0] = '\0';
}

/* A library stays loaded even if it is refused, since its entry point may have started something.
 */
static fr_status open_plugin(const char *path, fr_plugin_entry *entry) {
    if (!strchr(path, '/'))
        return fr_fail(FR_ERROR_VALUE,
                       "a bare name is never searched for; give a path, such as './name.so'");
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fr_fail(access(path, F_OK) == 0 ? FR_ERROR_DEVICE : FR_ERROR_FILE, "%s", dlerror());
    *entry = (fr_plugin_entry)dlsym(library, "ferrule_plugin");
    if (*entry)
        return FR_OK;
    dlclose(library);
    return fr_fail(FR_ERROR_DEVICE, "it does not export the symbol ferrule_plugin");
}

fr_status fr_load_plugin(const char *path) {
    FR_REQUIRE("load_plugin", path);
    fr_plugin_entry entry;
    fr_status status = open_plugin(path, &entry);
    if (status == FR_OK)
        status = fr_register_backend(entry);
    if (status != FR_OK)
        fr_set_error(status, "cannot load the plug-in %s: %s", fr_path_phrase(path).text,
                     fr_last_error());
    return status;
}

static const struct built_in {
    const char *type, *why_absent;
} built_ins[] = {
    {"opencl", "this Ferrule was built without OpenCL; install its headers and loader "
               "(ocl-icd-opencl-dev on Debian), and build again"},
    {"cuda", "this Ferrule was built without CUDA; install the CUDA 13 toolkit, and build again"},
};

static const struct built_in *find_built_in(const char *name, size_t length) {
    for (size_t i = 0; i < FR_COUNT_OF(built_ins); i++)
        if (strlen(built_ins[i].type) == length && strncmp(built_ins[i].type, name, length) == 0)
            return &built_ins[i];
    return NULL;
}

fr_status fr_open_built_in(const char *type, fr_plugin_entry *entry) {
    char path[sizeof folder + 64];
    snprintf(path, sizeof path, "%s/%s.so", folder, type);
    if (!folder[0] || access(path, F_OK) != 0)
        return fr_fail(FR_ERROR_DEVICE, "%s", find_built_in(type, strlen(type))->why_absent);
    if (open_plugin(path, entry) != FR_OK)
        return fr_fail(FR_ERROR_DEVICE, "its back end cannot be loaded: %s", fr_last_error());
    return FR_OK;
}

/* One bad plug-in must not take the other devices away, so its error is kept for later. */
static void try_plugin(const char *path) {
    size_t count = atomic_load(&failure_count);
    if (fr_load_plugin(path) == FR_OK || count == MOST_FAILURES)
        return;
    failures[count].path = fr_path_phrase(path);
    snprintf(failures[count].reason, sizeof failures[count].reason, "%s", fr_last_error());
    atomic_store(&failure_count, count + 1);
}

static int is_added_plugin(const struct dirent *file) {
    const char *dot = strrchr(file->d_name, '.');
    return dot && strcmp(dot, ".so") == 0 &&
           !find_built_in(file->d_name, (size_t)(dot - file->d_name));
}

static void discover(void) {
    char path[sizeof folder + NAME_MAX + 1];
    struct dirent **files = NULL;
    int count = folder[0] ? scandir(folder, &files, is_added_plugin, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%s", folder, files[i]->d_name);
        try_plugin(path);
        free(files[i]);
    }
    free(files);
    for (const char *list = secure_getenv("FERRULE_PLUGINS"); list && *list;) {
        size_t length = strcspn(list, ":");
        snprintf(path, sizeof path, "%.*s", (int)length, list);
        if (length > 0)
            try_plugin(path);
        list += length + (list[length] == ':');
    }
}

void fr_discover_plugins(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, discover);
}

bool fr_plugin_failure_at(size_t index, fr_absence *failure) {
    if (index >= atomic_load(&failure_count))
        return false;
    *failure = (fr_absence){failures[index].path.text, failures[index].reason, true};
    return true;
}
