/* Back ends for tests. Their handles are numbers, not addresses, and their work is put off until
 * something waits for it, so a missing wait gives a wrong value. */
#ifndef FR_TEST_MOCK_BACKEND_H
#define FR_TEST_MOCK_BACKEND_H

#include <ferrule/plugin.h>

/* "lazy": two devices, with queues, events and a copy kernel for plain tensors of one type. */
const fr_backend *lazy_backend(const fr_host *given);
/* "bare": only the required callbacks, in a struct that ends after them. */
const fr_backend *bare_backend(const fr_host *given);

/* Allocations, queues and events that have not been given back. */
int mock_live_objects(void);

#endif
