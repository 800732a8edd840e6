#ifndef FR_OPS_ACTIVATION_H
#define FR_OPS_ACTIVATION_H

#include <ferrule/plugin.h>

/* Checks an activation and its optional parameter, and gives the parameter's value. */
fr_status fr_resolve_activation(fr_activation activation, const float *given_alpha, float *alpha);

#endif
