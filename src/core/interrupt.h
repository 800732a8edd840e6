/* Stopping long work early, when the program's interrupt check asks for that. */
#ifndef FR_CORE_INTERRUPT_H
#define FR_CORE_INTERRUPT_H

#include <stdbool.h>

/* Between these two, the calling thread's parallel_for may skip tasks. The second says if it has.
 */
void fr_allow_interrupts(void);
bool fr_end_interrupts(void);
/* For parallel_for, on the calling thread, between tasks. It stays true once it has been. */
bool fr_is_interrupted(void);

#endif
