#include "io/replace.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file.h"

/* Not mkstemp, whose files only their owner can read. */
static FILE *create_beside(const char *path, char temporary[PATH_MAX]) {
    static atomic_uint serial;
    const char *slash = strrchr(path, '/');
    FILE *stream = NULL;
    do {
        errno = ENAMETOOLONG;
        if (snprintf(temporary, PATH_MAX, "%.*s.ferrule-%d-%u", slash ? (int)(slash + 1 - path) : 0,
                     path, (int)getpid(), atomic_fetch_add(&serial, 1)) < PATH_MAX)
            stream = fopen(temporary, "wbxe");
    } while (!stream && errno == EEXIST);
    return stream;
}

fr_status fr_replace_file(const char *path, void (*fill)(FILE *stream, const void *context),
                          const void *context) {
    fr_phrase quoted = fr_path_phrase(path);
    char resolved[PATH_MAX], temporary[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    struct stat former;
    bool exists = stat(target, &former) == 0;
    if (exists && !S_ISREG(former.st_mode))
        return fr_fail(FR_ERROR_FILE, "cannot replace %s: it is not a regular file", quoted.text);
    FILE *stream = create_beside(target, temporary);
    if (!stream)
        return fr_fail_to("write", &quoted);
    if (exists)
        fchmod(fileno(stream), former.st_mode & 0777);
    fill(stream, context);
    bool is_written = !ferror(stream) && fflush(stream) == 0 && fsync(fileno(stream)) == 0;
    fr_status status = is_written ? FR_OK : fr_fail_to("write", &quoted);
    if (fclose(stream) != 0 && status == FR_OK)
        status = fr_fail_to("write", &quoted);
    if (status == FR_OK && rename(temporary, target) != 0)
        status = fr_fail_to("replace", &quoted);
    if (status != FR_OK)
        unlink(temporary);
    return status;
}
