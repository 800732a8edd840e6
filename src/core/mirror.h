/* Moves a tensor's bytes between its device and the host. */
#ifndef FR_CORE_MIRROR_H
#define FR_CORE_MIRROR_H

#include "core/tensor.h"

/* Copy the bytes that a tensor spans, `high - low` of them, from or to the host. */
fr_status fr_upload(fr_tensor *tensor, const void *host);
fr_status fr_download(const fr_tensor *tensor, void *host);
/* A host tensor with the same layout as `source`, and if `copies`, its bytes. */
fr_status fr_mirror_on_host(const fr_tensor *source, bool copies, fr_tensor **mirror);
/* Uploads a mirror's elements, and nothing that lies between them. */
fr_status fr_upload_mirror(const fr_tensor *mirror, const fr_tensor *tensor);

#endif
