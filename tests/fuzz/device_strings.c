/* Fuzzes the parsers of names, against the grammar as a regular expression. */
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "draw.h"

static bool matches(const char *text) {
    static regex_t cpu;
    static bool is_compiled;
    is_compiled = is_compiled || regcomp(&cpu, "^cpu(:0)?$", REG_EXTENDED | REG_NOSUB) == 0;
    return regexec(&cpu, text, 0, NULL, 0) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const words[] = {"cpu",  ":",          "0", "CPU", "1",
                                        "cuda", "2147483648", "-", " ",   "99999999999999999999"};
    enum { WORDS = sizeof words / sizeof *words, LONGEST = 20 };
    start_drawing(data, size);
    char *spelt = calloc(size + 1, LONGEST), *end = spelt;
    for (int left = draw(4) ? 1 + draw(4) : (int)size; left > 0 && has_bytes_left(); left--)
        if (draw(4))
            end = stpcpy(end, words[draw(WORDS)]);
        else
            *end++ = (char)draw(256);
    char *text = strdup(spelt);
    fr_device *device = NULL;
    const fr_status status = fr_device_parse(text, &device);
    if ((status == FR_OK && strcmp(fr_device_type(device), "cpu") == 0) != matches(text))
        report_fault("a device string was misjudged");
    for (const char *at = fr_last_error(); *at; at++)
        if ((unsigned char)*at < ' ')
            report_fault("a message has a control character");
    fr_device_find(text, draw_integer(), &device);
    fr_dtype_parse(text, &(fr_dtype){0});
    fr_activation_parse(text, &(fr_activation){0});
    free(text);
    free(spelt);
    return 0;
}
