/* The ferrule command: its arguments. */
#include <ferrule/ferrule.h>
#include <getopt.h>
#include <string.h>

#include "commands.h"
#include "terminal.h"

static const char USAGE[] =
    "usage: ferrule devices [--json] [--plugin PATH]...\n"
    "       ferrule check [DEVICE] [--only PATTERN] [--json] [--plugin PATH]...\n"
    "       ferrule inspect FILE [--json]\n"
    "       ferrule --help | --version\n"
    "\n"
    "devices   each device, and why any back end is unavailable\n"
    "check     the conformance suite, on one device or on all; the exit status is 1 if a check "
    "fails.\n"
    "          PATTERN is a glob, or a part of the checks' names\n"
    "inspect   each tensor of a safetensors file: its type, shape, range and histogram, and for a\n"
    "          matrix of floats, the relative error of rounding it to int8 and to int4\n";

static const struct command {
    const char *name;
    int (*run)(const arguments *given);
    int least, most; /* operands */
    const char *complaint;
} commands[] = {
    {"devices", run_devices, 0, 0, "devices takes no operand"},
    {"check", run_check, 0, 1, "check takes at most one device"},
    {"inspect", run_inspect, 1, 1, "inspect takes one file"},
    {0},
};

static int misuse(const char *problem, const char *culprit) {
    fprintf(stderr, "ferrule: %s", problem);
    print_text(stderr, culprit);
    fprintf(stderr, "\n%s", USAGE);
    return 2;
}

static int run(int count, char **words) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},         {"only", required_argument, NULL, 'o'},
        {"plugin", required_argument, NULL, 'p'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},      {0}};
    arguments given = {0};
    opterr = 0;
    for (int option; (option = getopt_long(count, words, ":h", options, NULL)) != -1;) {
        if (option == 'h')
            return fputs(USAGE, stdout) < 0;
        if (option == 'v')
            return printf("ferrule %s\n", fr_version()) < 0;
        if (option == ':')
            return misuse("a value must follow ", words[optind - 1]);
        if (option == '?')
            return misuse("unknown option ",
                          optopt ? (char[]){'-', (char)optopt, 0} : words[optind - 1]);
        if (option == 'p' && fr_load_plugin(optarg) != FR_OK)
            return report_failure();
        given.json |= option == 'j';
        given.only = option == 'o' ? optarg : given.only;
    }
    if (optind == count)
        return misuse("name a command", "");
    const struct command *command = commands;
    while (command->name && strcmp(words[optind], command->name) != 0)
        command++;
    if (!command->name)
        return misuse("unknown command ", words[optind]);
    int operands = count - optind - 1;
    if (operands < command->least || operands > command->most)
        return misuse(command->complaint, "");
    if (given.only && command->run != run_check)
        return misuse("--only is for check, not for ", command->name);
    given.operand = words[optind + 1];
    return command->run(&given);
}

int main(int count, char **words) {
    int status = run(count, words);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    perror("ferrule: cannot write the output");
    return 1;
}
