/* The ferrule command, where there is no Jansson. */
#include <stdio.h>

int main(void) {
    fputs("ferrule: this command needs Jansson. Install it (libjansson-dev on Debian), and build "
          "or install Ferrule again.\n",
          stderr);
    return 1;
}
