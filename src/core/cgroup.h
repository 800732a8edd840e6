/* Linux's CPU quotas. */
#ifndef FR_CORE_CGROUP_H
#define FR_CORE_CGROUP_H

#include <stdint.h>

/* The whole cores, at least one, that this process's cgroups and their ancestors allow, or
 * INT64_MAX without a quota. `root` is put before /proc and /sys; it is "" outside tests. */
int64_t fr_cgroup_cores(const char *root);

#endif
