/* Joins a program's text. Nothing in it comes from a user: only these files, and numbers. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "devices/gpu/plan.h"
#include "element/activation_table.h"

static void define_enumerators(FILE *text) {
    for (int dtype = FR_BOOL; dtype < FR_DTYPE_END; dtype++) {
        fputs("#define FR_", text);
        for (const char *letter = fr_dtypes[dtype].name; *letter; letter++)
            fputc(islower(*letter) ? *letter - 'a' + 'A' : *letter, text);
        fprintf(text, " %d\n", dtype);
    }
    fprintf(text, "#define FR_INT4 %d\n", FR_INT4);
#define DEFINE(id, name, default_alpha, value) \
    fprintf(text, "#define FR_ACTIVATION_" #id " %d\n", FR_ACTIVATION_##id);
    FR_ACTIVATIONS(DEFINE)
}

char *fr_gpu_program_text(const char *prelude, const fr_gpu_limits *limits,
                          const fr_gpu_source *source, const int32_t *options) {
    char *joined = NULL;
    size_t length;
    FILE *text = open_memstream(&joined, &length);
    if (!text)
        return NULL;
    fprintf(text,
            "#define SIDE %d\n#define GROUP %d\n#define LANES %d\n#define HAS_DOUBLES %d\n#define "
            "HAS_WIDE_ATOMICS %d\n",
            limits->side, limits->side * limits->side, limits->lanes, limits->has_doubles,
            limits->has_wide_atomics);
    for (int i = 0; i < FR_GPU_OPTIONS && source->options[i]; i++)
        fprintf(text, "#define %s %d\n", source->options[i], options[i]);
    define_enumerators(text);
    const char *const files[] = {prelude,
                                 fr_text_choices,
                                 fr_text_half,
                                 fr_text_keys,
                                 fr_text_rounding,
                                 fr_text_activation,
                                 fr_text_activation_table,
                                 fr_text_parameters,
                                 fr_text_common};
    for (size_t i = 0; i < FR_COUNT_OF(files); i++)
        fprintf(text, "#line 1\n%s", files[i]);
    for (int i = 0; i < FR_GPU_TEXTS && source->texts[i]; i++)
        fprintf(text, "#line 1\n%s", source->texts[i]);
    bool failed = ferror(text);
    if (fclose(text) == 0 && !failed)
        return joined;
    free(joined);
    return NULL;
}
