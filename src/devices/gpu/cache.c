/* A binary is code that will run, so it is trusted only from a folder and a file that are the
 * user's own, and that nobody else can write. A file holds its whole key and a checksum, so neither
 * a collision nor damage can pass for a hit, and it appears in one step. */
#include "devices/gpu/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_BYTES = 1 << 28 };

/* FNV-1a */
static uint64_t hash_more(uint64_t hash, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t hash_of(const void *bytes, size_t count) {
    return hash_more(UINT64_C(0xcbf29ce484222325), bytes, count);
}

static bool is_own(const struct stat *facts) {
    return facts->st_uid == geteuid() && !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

/* Makes the folder if it must. An empty FERRULE_CACHE_DIR turns the cache off. */
static bool find_file(fr_cache_key key, char path[PATH_MAX]) {
    const char *given = secure_getenv("FERRULE_CACHE_DIR"),
               *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    int length = given                      ? snprintf(path, PATH_MAX, "%s", given)
                 : caches && *caches == '/' ? snprintf(path, PATH_MAX, "%s/ferrule", caches)
                 : home && *home == '/'     ? snprintf(path, PATH_MAX, "%s/.cache/ferrule", home)
                                            : 0;
    if (length <= 0 || length > PATH_MAX - 32)
        return false;
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    mkdir(path, 0700);
    struct stat folder;
    if (stat(path, &folder) != 0 || !is_own(&folder))
        return false;
    snprintf(path + length, 32, "/%016" PRIx64,
             hash_more(hash_of(key.compiler, strlen(key.compiler)), key.text, strlen(key.text)));
    return true;
}

/* A file is the binary, its checksum, and the key's two strings. */
static bool holds(fr_cache_key key, const unsigned char *contents, size_t size, size_t *bytes) {
    size_t first = strlen(key.compiler) + 1, second = strlen(key.text) + 1;
    uint64_t sum;
    if (size <= sizeof sum + first + second)
        return false;
    *bytes = size - sizeof sum - first - second;
    const unsigned char *rest = contents + *bytes;
    memcpy(&sum, rest, sizeof sum);
    return sum == hash_of(contents, *bytes) &&
           memcmp(rest + sizeof sum, key.compiler, first) == 0 &&
           memcmp(rest + sizeof sum + first, key.text, second) == 0;
}

unsigned char *fr_cache_read(fr_cache_key key, size_t *bytes) {
    char path[PATH_MAX];
    int file =
        find_file(key, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    if (file < 0)
        return NULL;
    struct stat facts;
    bool is_usable = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && is_own(&facts) &&
                     facts.st_size < MOST_BYTES;
    unsigned char *contents = is_usable ? malloc((size_t)facts.st_size + 1) : NULL;
    if (contents && (read(file, contents, (size_t)facts.st_size) != facts.st_size ||
                     !holds(key, contents, (size_t)facts.st_size, bytes))) {
        free(contents);
        contents = NULL;
    }
    close(file);
    return contents;
}

void fr_cache_write(fr_cache_key key, const unsigned char *binary, size_t bytes) {
    char path[PATH_MAX], temporary[PATH_MAX + 8];
    if (!find_file(key, path))
        return;
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return;
    FILE *file = fdopen(descriptor, "wb");
    uint64_t sum = hash_of(binary, bytes);
    bool is_whole = file && fwrite(binary, bytes, 1, file) && fwrite(&sum, sizeof sum, 1, file) &&
                    fwrite(key.compiler, strlen(key.compiler) + 1, 1, file) &&
                    fwrite(key.text, strlen(key.text) + 1, 1, file);
    is_whole &= (file ? fclose(file) : close(descriptor)) == 0;
    if (!is_whole || rename(temporary, path) != 0)
        unlink(temporary);
}
