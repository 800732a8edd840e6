/* The CPU back end, as the registry sees it. */
#ifndef FR_CPU_H
#define FR_CPU_H

#include <ferrule/plugin.h>

const fr_backend *fr_cpu_backend(const fr_host *host);

#endif
