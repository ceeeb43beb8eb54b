// The treadle command: its subcommands, options and help.
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

enum { INFO = 1, INSPECT = 2, CONVERT = 4, PLOT = 8, RUN = 16, CHECK = 64 };

typedef struct {
    unsigned bit;
    const char *name, *synopsis;
    size_t operands; ///< For `run`, the fewest.
    int (*run)(const arguments *given);
    const char *summary;
} command;

static const command commands[] = {
    {INFO, "info", "", 0, run_info, "Show the device that Treadle would use, with its features and limits."},
    {CHECK, "check", "", 0, run_check, "Test the device's results and speed, and print a report."},
    {INSPECT, "inspect", " FILE[:NAME]", 1, run_inspect,
     "List a file's tensors and metadata, or an ONNX model's inputs, outputs and ops."},
    {RUN, "run", " MODEL.onnx NAME=FILE... -o OUT.npz", 1, run_model,
     "Run an ONNX model, and save its outputs."},
    {CONVERT, "convert", " IN[:NAME] OUT", 2, run_convert, "Write tensors in another format, dtype or both."},
    {PLOT, "plot", " FILE[:NAME] -o OUT.png", 1, run_plot,
     "Draw a tensor as a heat map, a line or a histogram."},
};

static const struct {
    unsigned commands;
    const char *name, *value, *summary;
} options[OPTION_COUNT] = {
    [OPTION_JSON] = {INFO | INSPECT, "--json", NULL, "print JSON, with nothing shortened"},
    [OPTION_STATS] = {INSPECT, "--stats", NULL,
                      "load each tensor for its range, mean, deviation and NaN count"},
    [OPTION_DTYPE] = {CONVERT, "--dtype", "T",
                      "cast the weights to T (float16, bf16, ...) or quantize (q8_0, q4_k, ...)"},
    [OPTION_ALL] = {CONVERT, "--all", NULL, "apply --dtype to integer tensors, and a model's vectors, too"},
    [OPTION_AS_MODEL] = {CONVERT, "--as-model", NULL,
                         "write a language model as GGUF that llama.cpp runs too"},
    [OPTION_FORMAT] = {CONVERT, "--format", "F", "npy, npz, safetensors or gguf; by default OUT's extension"},
    [OPTION_COMPRESS] = {CONVERT, "--compress", NULL, "deflate an npz"},
    [OPTION_SHARD_SIZE] = {CONVERT, "--shard-size", "SIZE",
                           "split safetensors or GGUF into files of about SIZE (2G)"},
    [OPTION_OUTPUT] = {PLOT | RUN, "--output", "OUT", "the file to write; also -o"},
    [OPTION_KIND] = {PLOT, "--kind", "K", "heatmap, line or histogram; by default a line for one axis"},
    [OPTION_SIZE] = {PLOT, "--size", "WxH", "in pixels; by default 900x600"},
    [OPTION_RANGE] = {PLOT, "--range", "LOW,HIGH",
                      "the values that the scale spans; by default all finite ones"},
    [OPTION_BINS] = {PLOT, "--bins", "N", "of a histogram; by default 64"},
    [OPTION_TITLE] = {PLOT, "--title", "TEXT", "by default the tensor's name"},
    [OPTION_MAX_INFLATED] = {INSPECT | CONVERT | PLOT | RUN, "--max-inflated", "SIZE",
                             "let a trusted npz inflate to SIZE (8G)"},
};

int refuse_value(const arguments *given, option which, const char *expected) {
    return complain(EXIT_USAGE, "%s takes %s, not \"%s\"", options[which].name, expected,
                    given->options[which]);
}

int parse_bytes(const arguments *given, option which, uint64_t *bytes) {
    static const char prefixes[] = "KMGT";
    if (!given->options[which]) return 0;
    char *unit;
    double size = strtod(given->options[which], &unit);
    const char *prefix = *unit ? strchr(prefixes, *unit & ~('a' - 'A')) : NULL;
    if (prefix && *prefix) {
        bool is_binary = *++unit == 'i';
        size *= pow(is_binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
        unit += is_binary;
    }
    if ((*unit && strcmp(unit, "B") != 0) || !(size >= 1 && size < 0x1p63))
        return refuse_value(given, which, "a size such as 500M or 2GiB");
    *bytes = (uint64_t)size;
    return 0;
}

static int print_overview(void) {
    puts("Usage: treadle COMMAND [OPTIONS]\n");
    for (const command *each = commands; each < commands + COUNT(commands); each++)
        printf("  treadle %s%s\n      %s\n", each->name, each->synopsis, each->summary);
    puts("\nFiles are npy, npz, safetensors or GGUF; a folder stands for the model in it.\n"
         "\"treadle COMMAND --help\" lists a command's options, and \"treadle --version\" prints the "
         "version.\n"
         "TREADLE_BACKEND=webgpu|cpu and TREADLE_ADAPTER=NAME choose the device.");
    return 0;
}

static int print_help(const command *chosen) {
    enum { NAME_COLUMNS = 21 };
    printf("Usage: treadle %s%s [OPTIONS]\n\n%s\n\n", chosen->name, chosen->synopsis, chosen->summary);
    for (size_t i = 0; i < COUNT(options); i++)
        if (options[i].commands & chosen->bit)
            printf("  %s %-*s%s\n", options[i].name, NAME_COLUMNS - (int)strlen(options[i].name),
                   options[i].value ? options[i].value : "", options[i].summary);
    return 0;
}

static bool asks_for_help(const char *word) { return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0; }

// Reads the option at `**words`, and moves on to its value if that is the next word.
static int parse_option(const command *chosen, char ***words, arguments *given) {
    const char *word = strcmp(**words, "-o") == 0 ? options[OPTION_OUTPUT].name : **words;
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < COUNT(options); i++) {
        if (!(options[i].commands & chosen->bit) || strncmp(word, options[i].name, length) != 0 ||
            options[i].name[length])
            continue;
        if (!options[i].value && word[length])
            return complain(EXIT_USAGE, "%s takes no value", options[i].name);
        given->options[i] = !options[i].value ? "" : word[length] ? word + length + 1 : *++*words;
        return given->options[i] ? 0 : complain(EXIT_USAGE, "%s needs a value: %s", word, options[i].value);
    }
    return complain(EXIT_USAGE, "%s has no option %s; see \"treadle %s --help\"", chosen->name, **words,
                    chosen->name);
}

static int run(const command *chosen, char **words) {
    arguments given = {0};
    size_t operands = 0;
    for (bool options_ended = false; *words; words++) {
        if (options_ended || (*words)[0] != '-' || !(*words)[1]) {
            if (operands < COUNT(given.operands)) given.operands[operands] = *words;
            operands++;
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
        } else if (asks_for_help(*words)) {
            return print_help(chosen);
        } else if (parse_option(chosen, &words, &given) != 0) {
            return EXIT_USAGE;
        }
    }
    if (operands > MOST_OPERANDS)
        return complain(EXIT_USAGE, "there are more than %d operands", MOST_OPERANDS);
    given.operand_count = operands;
    if (operands < chosen->operands || (operands > chosen->operands && chosen->bit != RUN) ||
        (chosen->bit & options[OPTION_OUTPUT].commands && !given.options[OPTION_OUTPUT]))
        return complain(EXIT_USAGE, "usage: treadle %s%s [OPTIONS]", chosen->name, chosen->synopsis);
    return chosen->run(&given);
}

static int dispatch(char **words) {
    if (!*words)
        return complain(EXIT_USAGE,
                        "usage: treadle info|inspect|run|convert|plot ...; see \"treadle --help\"");
    if (asks_for_help(*words) || strcmp(*words, "help") == 0) return print_overview();
    if (strcmp(*words, "--version") == 0) {
        printf("treadle %s\n", td_version());
        return 0;
    }
    for (const command *each = commands; each < commands + COUNT(commands); each++)
        if (strcmp(*words, each->name) == 0) return run(each, words + 1);
    return complain(EXIT_USAGE, "there is no command \"%s\"; see \"treadle --help\"", *words);
}

int main(int count, char **words) {
#ifdef SIGXFSZ
    // A write past the file size limit then fails, with a message, as one to a full disk does.
    signal(SIGXFSZ, SIG_IGN);
#endif
    int status = dispatch(words + (count > 0));
    clear_progress();
    if (status == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        return complain(EXIT_REFUSED, "cannot write to standard output: %s", strerror(errno));
    return status;
}
