/* What a device declines, the CPU computes. */
#ifndef FR_CORE_FALLBACK_H
#define FR_CORE_FALLBACK_H

#include "core/dispatch.h"

fr_status fr_fall_back(const fr_launch *launch);

/* Fails if fallback is forbidden. */
fr_status fr_allow_fallback(const fr_device *device);
/* Counts one, and warns if it is the first. `operation` lives for ever. */
fr_status fr_log_fallback(const char *operation, const fr_device *device);

#endif
