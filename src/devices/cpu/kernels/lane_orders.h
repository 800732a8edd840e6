#ifndef FR_CPU_LANE_ORDERS_H
#define FR_CPU_LANE_ORDERS_H

#include <stdint.h>

/* For each set of eight bits: the numbers of those that are set, and then of the others. It is
 * filled when the library loads. */
extern int32_t fr_lane_orders[256][8];

#endif
