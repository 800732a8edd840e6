/* Quotas, read from made-up /proc and /sys trees. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for nftw */
#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "core/cgroup.h"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

/* `files` has a path and its text in turn, then NULL. */
static int64_t cores_with(const char *const *files) {
    char root[] = "cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (; *files; files += 2) {
        char path[256];
        snprintf(path, sizeof path, "%s/%s", root, files[0]);
        for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
            *slash = '\0';
            mkdir(path, 0700);
            *slash = '/';
        }
        FILE *file = fopen(path, "w");
        EXPECT(file, "cannot write %s", path);
        fputs(files[1], file);
        fclose(file);
    }
    int64_t cores = fr_cgroup_cores(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return cores;
}

#define CORES(...) cores_with((const char *const[]){__VA_ARGS__, NULL})
#define SELF "proc/self/cgroup"

TEST(version_2) {
    assert_int_equal(CORES(SELF, "0::/\n", "sys/fs/cgroup/cpu.max", "350000 100000\n"), 3);
    assert_int_equal(CORES(SELF, "0::/\n", "sys/fs/cgroup/cpu.max", "20000 100000\n"), 1);
    assert_int_equal(CORES(SELF, "0::/\n", "sys/fs/cgroup/cpu.max", "max 100000\n"), INT64_MAX);
    assert_int_equal(CORES(SELF, "0::/a/b:c\n", "sys/fs/cgroup/a/b:c/cpu.max", "800000 100000\n",
                           "sys/fs/cgroup/a/cpu.max", "200000 50000\n"),
                     4);
}

TEST(version_1) {
    const char *groups = "3:cpuset:/other\n2:cpu,cpuacct:/docker/abc\n0::/\n";
    /* A container sees its own group at the mount point, not under its listed path. */
    assert_int_equal(CORES(SELF, groups, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n",
                           "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n",
                           "sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n",
                           "sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n"),
                     2);
    assert_int_equal(CORES(SELF, groups, "sys/fs/cgroup/cpu/docker/abc/cpu.cfs_quota_us", "-1\n",
                           "sys/fs/cgroup/cpu/docker/abc/cpu.cfs_period_us", "100000\n"),
                     INT64_MAX);
}

TEST(nothing_readable_means_no_quota) {
    assert_int_equal(CORES("other", ""), INT64_MAX);
    assert_int_equal(CORES(SELF, "nonsense\n0::\n", "sys/fs/cgroup/cpu.max", "5 0"), INT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2),
        cmocka_unit_test(version_1),
        cmocka_unit_test(nothing_readable_means_no_quota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
