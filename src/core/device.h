/* Devices and their queues, from the inside. */
#ifndef FR_CORE_DEVICE_H
#define FR_CORE_DEVICE_H

#include <ferrule/ferrule.h>
#include <pthread.h>

#include "base/references.h"

enum { FR_LONGEST_TYPE = 31 };

struct fr_queue {
    fr_references references; /* unused on a default queue, which lives for ever */
    fr_device *device;
    fr_target target;
    fr_queue *next; /* among the device's queues, if its back end has queues */
};

struct fr_device {
    const fr_backend *backend;
    bool is_cpu;
    char string[FR_LONGEST_TYPE + 13];
    fr_device_info info;
    fr_queue default_queue; /* and the head of the list */
    /* On a back end with queues, guards that list, every fr_usage, and each submission. It is
     * recursive, because a submission may drop the last reference to a queue. */
    pthread_mutex_t lock;
};

fr_status fr_device_start(fr_device *device, const fr_backend *backend, int32_t index, bool is_cpu);
void fr_device_stop(fr_device *device);

/* Whether work may still be running after the call that submitted it. */
static inline bool fr_device_is_asynchronous(const fr_device *device) {
    return device->backend->queue_create != NULL;
}

#endif
