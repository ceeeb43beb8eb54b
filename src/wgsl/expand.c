#include "wgsl/expand.h"

#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

void tdi_define(tdi_writer *writer, const char *name, const char *text) {
    tdi_symbol symbol = {tdi_format(writer, "%s", name), tdi_format(writer, "%s", text)};
    TDI_WRITER_PUSH(writer, symbols, symbol);
}

void tdi_define_number(tdi_writer *writer, const char *name, int64_t value) {
    tdi_define(writer, name, tdi_format(writer, "%lld", (long long)value));
}

static const char *look_up(tdi_writer *writer, const char *name, size_t length) {
    for (size_t at = writer->symbols.count; at-- > 0;) {
        const tdi_symbol *symbol = &writer->symbols.items[at];
        if (strncmp(symbol->name, name, length) == 0 && !symbol->name[length]) return symbol->text;
    }
    writer->mistake =
        tdi_format(writer, "its template uses \"%.*s\", which is not defined", (int)length, name);
    return "0";
}

// Takes the next word of a directive.
static const char *take_word(tdi_writer *writer, const char **cursor) {
    const char *word = *cursor + strspn(*cursor, " ");
    *cursor = word + strcspn(word, " \n");
    return tdi_format(writer, "%.*s", (int)(*cursor - word), word);
}

static long number_of(tdi_writer *writer, const char *word) {
    bool negated = word[0] == '!';
    word += negated;
    long number =
        strtol(word[0] >= '0' && word[0] <= '9' ? word : look_up(writer, word, strlen(word)), NULL, 10);
    return negated ? !number : number;
}

static const char *next_line(const char *line) {
    line += strcspn(line, "\n");
    return *line ? line + 1 : line;
}

static bool is_directive(const char *line, const char *name) {
    return strncmp(line + strspn(line, " "), name, strlen(name)) == 0;
}

static void copy_line(tdi_writer *writer, tdi_text *into, const char *line) {
    for (;;) {
        size_t plain = strcspn(line, "$\n");
        tdi_append(into, line, plain);
        if (line[plain] != '$') break;
        line += plain + 1;
        size_t length = strspn(line, LETTERS);
        const char *meaning = look_up(writer, line, length);
        tdi_append(into, meaning, strlen(meaning));
        line += length;
    }
    tdi_append(into, "\n", 1);
}

static const char *expand_block(tdi_writer *writer, tdi_text *into, const char *line);

static const char *expand_unroll(tdi_writer *writer, tdi_text *into, const char *line) {
    const char *cursor = line + strspn(line, " ") + strlen("#unroll");
    const char *name = take_word(writer, &cursor), *body = next_line(line);
    long count = into ? number_of(writer, take_word(writer, &cursor)) : 0;
    size_t outer_symbols = writer->symbols.count;
    for (long turn = 0; turn < count; turn++) {
        tdi_define_number(writer, name, turn);
        expand_block(writer, into, body);
        writer->symbols.count = outer_symbols;
    }
    return expand_block(writer, NULL, body);
}

static const char *expand_if(tdi_writer *writer, tdi_text *into, const char *line) {
    const char *cursor = line + strspn(line, " ") + strlen("#if");
    bool holds = into && number_of(writer, take_word(writer, &cursor));
    line = expand_block(writer, holds ? into : NULL, next_line(line));
    return is_directive(line, "#else") ? expand_block(writer, holds ? NULL : into, next_line(line)) : line;
}

// Returns the #else or #end line that closes the block, or the text's end. With no `into`, only finds it.
static const char *expand_block(tdi_writer *writer, tdi_text *into, const char *line) {
    for (; *line && !is_directive(line, "#end") && !is_directive(line, "#else"); line = next_line(line)) {
        if (is_directive(line, "#unroll"))
            line = expand_unroll(writer, into, line);
        else if (is_directive(line, "#if"))
            line = expand_if(writer, into, line);
        else if (into && !is_directive(line, "//"))
            copy_line(writer, into, line);
    }
    return line;
}

void tdi_expand(tdi_writer *writer, tdi_text *into, const char *source) {
    if (!source)
        writer->mistake = "its template names a file that is not embedded";
    else if (*expand_block(writer, into, source))
        writer->mistake = "its template has an #else or an #end that closes nothing";
}
