// A template's tokens, with the white space around its tags trimmed.
#include <string.h>

#include "../support/utf8.h"
#include "runtime.h"

typedef struct {
    llm_pool *pool;
    llm_value rest;
    int line;
    llm_buffer tokens;
} lexer;

static void advance(lexer *self, size_t size) {
    for (size_t i = 0; i < size; i++) self->line += self->rest.text[i] == '\n';
    self->rest = tdi_llm_cut(self->rest, size, self->rest.count);
}

static bool take(lexer *self, const char *text) {
    bool found = strncmp(self->rest.text, text, strlen(text)) == 0;
    if (found) advance(self, strlen(text));
    return found;
}

static void skip_spaces(lexer *self) {
    advance(self, self->rest.count - tdi_llm_strip(self->rest, (llm_value){0}, true, false).count);
}

static void emit(lexer *self, int kind, llm_value value) {
    tdi_llm_append(self->pool, &self->tokens, &(token){kind, self->line, value}, sizeof(token));
}

static void fail(lexer *self, td_status status, const char *cause) {
    tdi_llm_refuse(self->pool, status, "line %d: %s", self->line, cause);
}

// After the backslash. An unknown escape stands for itself, as in Python.
static uint32_t read_escape(lexer *self) {
    static const char names[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    const char *rest = self->rest.text, *name = memchr(names, rest[0], strlen(names));
    size_t octal = strspn(rest, "01234567"), hex = rest[0] == 'x'   ? 2
                                                   : rest[0] == 'u' ? 4
                                                   : rest[0] == 'U' ? 8
                                                                    : 0;
    int64_t code = name  ? meanings[name - names]
                   : hex ? tdi_llm_parse_hex(rest + 1, self->rest.count - 1, hex)
                         : 0;
    if (octal > 3) octal = 3;
    for (size_t i = 0; i < octal; i++) code = 8 * code + rest[i] - '0';
    if (code < 0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) || rest[0] == 'N') {
        fail(self, TD_ERROR_UNSUPPORTED, "a string has an escape that is wrong or not supported");
        return '\\';
    }
    advance(self, name || hex ? 1 + hex : octal);
    return name || hex || octal ? (uint32_t)code : '\\';
}

static void read_string(lexer *self) {
    const char quote[] = {self->rest.text[0], 0};
    llm_buffer text = {0};
    advance(self, 1);
    while (!take(self, quote) && !self->pool->error.status) {
        char bytes[4];
        if (self->rest.count == 0) {
            fail(self, TD_ERROR_FORMAT, "a string has no end");
        } else if (take(self, "\\")) {
            if (!take(self, "\n"))
                tdi_llm_append(self->pool, &text, bytes, tdi_llm_spell_character(bytes, read_escape(self)));
        } else {
            tdi_llm_append(self->pool, &text, self->rest.text, 1);
            advance(self, 1);
        }
    }
    emit(self, TOKEN_LITERAL, llm_bytes(text.data, text.size));
}

// Returns by how much the token deepens the brackets.
static int read_token(lexer *self) {
    const char *rest = self->rest.text;
    size_t size = strspn(rest, NAME_CHARACTERS);
    if (rest[0] == '"' || rest[0] == '\'') {
        read_string(self);
        return 0;
    }
    if (rest[0] >= '0' && rest[0] <= '9') {
        emit(self, TOKEN_LITERAL, tdi_llm_parse_number(rest, self->rest.count, &size));
    } else if (size > 0) {
        emit(self, TOKEN_NAME, llm_bytes(rest, size));
    } else if (rest[0] && strchr("+-*/%~|.,:=<>!()[]{}", rest[0])) {
        size = tdi_llm_is_listed((td_string){rest, 2}, "== != <= >= // **") ? 2 : 1;
        emit(self, TOKEN_SYMBOL, llm_bytes(rest, size));
    } else {
        fail(self, TD_ERROR_FORMAT, self->rest.count ? "a tag has a stray character" : "a tag has no end");
        return 0;
    }
    advance(self, size);
    return strchr("([{", rest[0]) ? 1 : strchr(")]}", rest[0]) ? -1 : 0;
}

// Takes a tag's end, if that comes next, and the white space that goes with it.
static bool take_closer(lexer *self, const char *closer) {
    const char *rest = self->rest.text;
    bool is_block = closer[0] != '}', has_sign = rest[0] == '-' || (rest[0] == '+' && is_block);
    if (strncmp(rest + has_sign, closer, 2) != 0) return false;
    advance(self, has_sign + 2);
    if (rest[0] == '-') skip_spaces(self);
    if (is_block && !has_sign) take(self, "\n");
    return true;
}

static void read_tag(lexer *self, const char *opener, const char *closer) {
    emit(self, TOKEN_SYMBOL, tdi_llm_text(opener));
    for (int depth = 0; !self->pool->error.status; depth += read_token(self)) {
        skip_spaces(self);
        if (depth <= 0 && take_closer(self, closer)) break;
    }
    emit(self, TOKEN_SYMBOL, tdi_llm_text(closer));
}

static void skip_comment(lexer *self) {
    if (!strstr(self->rest.text, "#}")) fail(self, TD_ERROR_FORMAT, "a comment has no end");
    while (self->rest.count && !take_closer(self, "#}")) advance(self, 1);
}

// The text up to the next tag. A block that is first on its line takes its indentation with it.
static void read_text(lexer *self, const char *source) {
    const char *start = self->rest.text, *tag = start;
    while (*tag && !(tag[0] == '{' && tag[1] && strchr("{%#", tag[1]))) tag++;
    llm_value text = llm_bytes(start, tag - start), bare = tdi_llm_strip(text, (llm_value){0}, false, true);
    if (*tag && tag[2] == '-') {
        text = bare;
    } else if (*tag && tag[1] != '{' && tag[2] != '+') {
        const char *line = tag;
        while (line > start + bare.count && line[-1] != '\n') line--;
        if (line == source || line[-1] == '\n') text.count = line - start;
    }
    if (text.count) emit(self, TOKEN_TEXT, text);
    advance(self, tag - start);
}

// Jinja reads every kind of line end as "\n", and drops the last one.
static llm_value with_plain_line_ends(llm_pool *pool, td_string source) {
    char *text = tdi_llm_allocate(pool, source.size + 2);
    size_t size = 0;
    for (size_t i = 0; text && i < source.size; i++) {
        if (!source.text[i]) tdi_llm_refuse(pool, TD_ERROR_FORMAT, "it has a zero byte");
        if (source.text[i] == '\n' && i > 0 && source.text[i - 1] == '\r') continue;
        text[size++] = (char)(source.text[i] == '\r' ? '\n' : source.text[i]);
    }
    if (size && text[size - 1] == '\n') text[--size] = 0;
    return llm_bytes(text, size);
}

const token *tdi_llm_lex_template(llm_pool *pool, td_string source) {
    lexer self = {pool, with_plain_line_ends(pool, source), .line = 1};
    for (const char *start = self.rest.text; self.rest.count && !pool->error.status;) {
        read_text(&self, start);
        if (!take(&self, "{")) break;
        char kind = self.rest.text[0];
        advance(&self, self.rest.text[1] == '-' || self.rest.text[1] == '+' ? 2 : 1);
        if (kind == '#')
            skip_comment(&self);
        else
            read_tag(&self, kind == '%' ? "{%" : "{{", kind == '%' ? "%}" : "}}");
    }
    emit(&self, TOKEN_END, tdi_llm_text("the end"));
    return pool->error.status ? NULL : (const token *)self.tokens.data;
}
