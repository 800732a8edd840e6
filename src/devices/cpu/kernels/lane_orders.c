#include "devices/cpu/kernels/lane_orders.h"

_Alignas(32) int32_t fr_lane_orders[256][8];

__attribute__((constructor)) static void fill_lane_orders(void) {
    for (int bits = 0; bits < 256; bits++) {
        int32_t *next = fr_lane_orders[bits];
        for (int wanted = 1; wanted >= 0; wanted--)
            for (int lane = 0; lane < 8; lane++)
                if ((bits >> lane & 1) == wanted)
                    *next++ = lane;
    }
}
