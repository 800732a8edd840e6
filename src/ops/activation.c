/* The names and parameters of activations. */
#include "ops/activation.h"

#include <ferrule/ferrule.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "element/activation_table.h"

static const struct {
    const char *name;
    float default_alpha;
} activations[FR_ACTIVATION_END] = {
#define FACTS(id, name, default_alpha, value) [FR_ACTIVATION_##id] = {#name, default_alpha},
    FR_ACTIVATIONS(FACTS)
#undef FACTS
};

const char *fr_activation_name(fr_activation activation) {
    return (unsigned)activation < FR_ACTIVATION_END ? activations[activation].name : NULL;
}

static fr_phrase list_names(void) {
    fr_phrase names = {""};
    for (int i = 0; i < FR_ACTIVATION_END; i++)
        if (activations[i].name)
            fr_phrase_list(&names, activations[i].name);
    return names;
}

fr_status fr_activation_parse(const char *name, fr_activation *activation) {
    FR_REQUIRE("activation", name);
    FR_REQUIRE("activation", activation);
    if (strcmp(name, "silu") == 0)
        name = "swish";
    for (int i = 0; i < FR_ACTIVATION_END; i++) {
        if (activations[i].name && strcmp(name, activations[i].name) == 0) {
            *activation = (fr_activation)i;
            return FR_OK;
        }
    }
    return fr_fail(FR_ERROR_VALUE, "unknown activation %s; the activations are %s",
                   fr_quote(name).text, list_names().text);
}

fr_status fr_resolve_activation(fr_activation activation, const float *given_alpha, float *alpha) {
    const char *name = fr_activation_name(activation);
    if (!name)
        return fr_fail(FR_ERROR_VALUE, "unknown activation number %d; the activations are %s",
                       (int)activation, list_names().text);
    *alpha = activations[activation].default_alpha;
    if (!given_alpha)
        return FR_OK;
    if (*alpha == 0)
        return fr_fail(FR_ERROR_VALUE,
                       "activation_alpha was given, but the activation '%s' has no parameter",
                       name);
    if (!isfinite(*given_alpha))
        return fr_fail(FR_ERROR_VALUE, "activation_alpha must be a finite float32, not %g",
                       (double)*given_alpha);
    *alpha = *given_alpha;
    return FR_OK;
}
