#include "core/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"

/* Reads up to two numbers from a file. What is missing, or is "max", reads as 0. */
static void read_numbers(const char *folder, const char *name, int64_t numbers[2]) {
    char path[PATH_MAX + 32];
    char line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    char *rest;
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

/* Rounds down: a team that outruns its quota is frozen for the rest of the period. */
static int64_t cores_in(const char *folder, bool unified) {
    int64_t quota[2];
    read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (!unified) {
        int64_t period[2];
        read_numbers(folder, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? fr_max(quota[0] / quota[1], 1) : INT64_MAX;
}

/* Going up to the mount point also covers containers, where that is the process's own group. */
static int64_t cores_on_path(const char *root, const char *group, bool unified) {
    char folder[PATH_MAX];
    int length =
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, unified ? "" : "/cpu", group);
    if (length < 0 || length >= PATH_MAX)
        return INT64_MAX;
    char *below_mount = folder + length - strlen(group);
    int64_t cores = INT64_MAX;
    for (;;) {
        cores = fr_min(cores, cores_in(folder, unified));
        char *slash = strrchr(below_mount, '/');
        if (!slash)
            return cores;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers) {
    char *rest;
    for (char *name = strtok_r(controllers, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

int64_t fr_cgroup_cores(const char *root) {
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file)
        return INT64_MAX;
    int64_t cores = INT64_MAX;
    /* Lines are "id:controllers:group", and version 2 lists no controllers. */
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        bool unified = !*controllers;
        if (unified || lists_cpu(controllers))
            cores = fr_min(cores, cores_on_path(root, group, unified));
    }
    fclose(file);
    return cores;
}
