/* Stands in for libFuzzer, with seeded bytes. Some inputs are run again with each of their
 * allocations failing in turn, and LeakSanitizer reports whatever an error path forgets. */
#include <stdio.h>
#include <stdlib.h>

#include "draw.h"

enum { INPUTS = 30000, BYTES = 300, STARVED_EVERY = 10 };

int main(void) {
    unsigned short seed[3] = {1};
    uint8_t data[BYTES];
    long starved = 0;
    for (int input = 0; input < INPUTS; input++) {
        for (int i = 0; i < BYTES; i++)
            data[i] = (uint8_t)(nrand48(seed) >> 16);
        LLVMFuzzerTestOneInput(data, BYTES);
        for (int allowed = 0; input % STARVED_EVERY == 0 && allocations_left < 0;
             allowed++, starved++) {
            allocations_left = allowed;
            LLVMFuzzerTestOneInput(data, BYTES);
        }
        allocations_left = -1;
    }
    printf("%d inputs, and %ld runs short of memory\n", INPUTS, starved);
    return 0;
}
