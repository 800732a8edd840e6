/* Writes a file so that readers see either all of it, or what was there before. */
#ifndef FR_IO_REPLACE_H
#define FR_IO_REPLACE_H

#include <ferrule/ferrule.h>
#include <stdio.h>

/* `fill` need not check its writes. A link is followed, and a file keeps its permissions. */
fr_status fr_replace_file(const char *path, void (*fill)(FILE *stream, const void *context),
                          const void *context);

#endif
