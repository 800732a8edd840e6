/* Orders the work of a device's queues around the memory and prepared objects that they share.
 *
 *     fr_submit_begin(queue);
 *     fr_submit_after(queue, &usage);   for each thing that the work touches
 *     ... the back end's callback ...
 *     fr_submit_end(queue);
 *
 * On a device without queues all of these do nothing. */
#ifndef FR_CORE_SUBMIT_H
#define FR_CORE_SUBMIT_H

#include "core/device.h"

/* The queue that last touched something. It has waited for all the queues that did before. */
typedef struct fr_usage {
    fr_queue *queue;
} fr_usage;

void fr_submit_begin(fr_queue *queue);
fr_status fr_submit_after(fr_queue *queue, fr_usage *usage);
void fr_submit_end(fr_queue *queue);

/* Frees a handle once the work that uses it is done, and ends its usage. */
void fr_submit_free(fr_usage *usage, void (*free_handle)(fr_target, void *), void *handle);

#endif
