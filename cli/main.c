/* The ferrule command: its arguments. */
#include <ferrule/ferrule.h>
#include <getopt.h>
#include <string.h>

#include "commands.h"
#include "terminal.h"

static const char USAGE[] =
    "usage: ferrule inspect FILE [--json]\n"
    "       ferrule --help | --version\n"
    "\n"
    "inspect   each tensor of a safetensors file: its type, shape, range and histogram, and for a\n"
    "          matrix of floats, the relative error of rounding it to int8 and to int4\n";

static int misuse(const char *problem, const char *culprit) {
    fprintf(stderr, "ferrule: %s", problem);
    print_text(stderr, culprit);
    fprintf(stderr, "\n%s", USAGE);
    return 2;
}

static int run(int count, char **words) {
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    arguments given = {0};
    opterr = 0;
    for (int option; (option = getopt_long(count, words, "h", options, NULL)) != -1;) {
        if (option == 'h')
            return fputs(USAGE, stdout) < 0;
        if (option == 'v')
            return printf("ferrule %s\n", fr_version()) < 0;
        if (option != 'j')
            return misuse("unknown option ",
                          optopt ? (char[]){'-', (char)optopt, 0} : words[optind - 1]);
        given.json = true;
    }
    if (optind == count)
        return misuse("name a command", "");
    if (strcmp(words[optind], "inspect") != 0)
        return misuse("unknown command ", words[optind]);
    if (count - optind != 2)
        return misuse("inspect takes one file", "");
    given.operand = words[optind + 1];
    return run_inspect(&given);
}

int main(int count, char **words) {
    int status = run(count, words);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    perror("ferrule: cannot write the output");
    return 1;
}
