/* The registered device types. */
#ifndef FR_CORE_REGISTRY_H
#define FR_CORE_REGISTRY_H

#include <ferrule/ferrule.h>

/* Replaces a NULL queue by the CPU's default queue. */
fr_status fr_queue_or_cpu(fr_queue **queue);

#endif
