// The linker. A library file is plain WGSL, but for one directive that repeats declarations:
//
//   //! for T in i32 u32, C:R in c64:f32 c128:f64
//
// Up to the next directive (`//! end` will do), each declaration exists once per combination, with the
// capital letters replaced wherever one is a whole name or stands between a name's underscores.
// A declaration that is written out wins over a repeated one, and an overlay's wins over both. An overlay
// that depends on a probe gives alternatives, and the probe runs when a kernel needs one of them.
#include "wgsl/library.h"

#include <string.h>

#include "base/map.h"

enum { MAX_LETTERS = 4, BUCKET_COUNT = 2048, OVERLAY_RANK = 2, MAX_ALIASES = 64 };

typedef struct {
    const char *start, *end;
} span;

typedef struct {
    int count;
    char letters[MAX_LETTERS];
    span words[MAX_LETTERS];
} substitution;

typedef struct {
    span source;
    substitution substitution;
    uint32_t name_at, name_length; ///< In the library's `names`.
    uint32_t chain;                ///< The next in its bucket, counted from 1.
    uint32_t rank;
    uint32_t alternative; ///< Counted from 1. It is taken if its `probe` answers `if_passed`.
    td_probe probe;
    bool if_passed;
    uint64_t linked; ///< The last link whose kernel got this declaration, or had its own.
} declaration;

struct tdi_library {
    const td_allocator *allocator;
    tdi_library_options options;
    TDI_LIST(declaration) declarations;
    tdi_text names;
    uint64_t link_count;
    uint32_t buckets[BUCKET_COUNT];
};

const char *tdi_wgsl_source(const char *path) {
    for (const tdi_wgsl_file *file = tdi_wgsl_files; file->path; file++)
        if (strcmp(file->path, path) == 0) return file->text;
    return NULL;
}

static size_t length_of(span text) { return (size_t)(text.end - text.start); }
static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
static bool is_word(span token, const char *word) {
    return length_of(token) == strlen(word) && starts_with(token.start, word);
}

static bool is_alphanumeric(char c) { return (unsigned)((c | 32) - 'a') < 26 || (unsigned)(c - '0') < 10; }
static bool is_name_part(char c) { return is_alphanumeric(c) || c == '_'; }

static const char *skip_block_comment(const char *at) {
    int depth = 0;
    do {
        int step = (at[0] == '/' && at[1] == '*') - (at[0] == '*' && at[1] == '/');
        depth += step;
        at += step ? 2 : 1;
    } while (depth && *at);
    return at;
}

// A name or number, a comment, or one other character. Empty at the end of the text.
static span next_token(const char *at) {
    while (*at == ' ' || *at == '\n') at++;
    const char *end = at;
    while (is_name_part(*end)) end++;
    if (end > at || !*at) return (span){at, end};
    if (at[0] == '/' && at[1] == '/') return (span){at, at + strcspn(at, "\n")};
    return (span){at, at[0] == '/' && at[1] == '*' ? skip_block_comment(at) : at + 1};
}

// The name that the module-scope `keyword` declares; empty if it is no such keyword.
static span declared_name(span keyword) {
    static const char *const keywords[] = {"fn", "const", "alias", "struct", "var", "override"};
    for (size_t i = 0; i < TDI_COUNT(keywords); i++) {
        if (!is_word(keyword, keywords[i])) continue;
        span name = next_token(keyword.end);
        const char *closing = *name.start == '<' ? strchr(name.start, '>') : NULL;
        return closing ? next_token(closing + 1) : name;
    }
    return (span){keyword.end, keyword.end};
}

static const char *declaration_end(const char *at) {
    int depth = 0;
    for (span token = next_token(at); *token.start; token = next_token(at)) {
        char c = *token.start;
        at = token.end;
        depth += (c == '{') - (c == '}');
        if (depth == 0 && (c == '}' || c == ';')) break;
    }
    return at;
}

static void expand(tdi_text *into, span source, const substitution *with) {
    const char *copied = source.start;
    for (const char *at = source.start; with->count && at < source.end; at++) {
        if (*at < 'A' || *at > 'Z' || is_alphanumeric(at[1])) continue;
        if (at > source.start && is_alphanumeric(at[-1])) continue;
        const char *letter = memchr(with->letters, *at, (size_t)with->count);
        if (!letter) continue;
        span word = with->words[letter - with->letters];
        tdi_append(into, copied, (size_t)(at - copied));
        tdi_append(into, word.start, length_of(word));
        copied = at + 1;
    }
    tdi_append(into, copied, (size_t)(source.end - copied));
}

static uint32_t *bucket_of(tdi_library *library, span name) {
    return &library->buckets[tdi_hash(name.start, length_of(name)) % BUCKET_COUNT];
}

static declaration *find(tdi_library *library, span name) {
    for (uint32_t number = *bucket_of(library, name); number;) {
        declaration *entry = &library->declarations.items[number - 1];
        if (entry->name_length == length_of(name) &&
            memcmp(library->names.bytes + entry->name_at, name.start, entry->name_length) == 0)
            return entry;
        number = entry->chain;
    }
    return NULL;
}

static bool add(tdi_library *library, declaration entry, span pattern) {
    tdi_text *names = &library->names;
    entry.name_at = (uint32_t)names->length;
    expand(names, pattern, &entry.substitution);
    if (names->failed) return false;
    span name = {names->bytes + entry.name_at, names->bytes + names->length};
    entry.name_length = (uint32_t)length_of(name);
    entry.rank += entry.substitution.count == 0;

    declaration *rival = find(library, name);
    if (rival && entry.probe) {
        rival->alternative = (uint32_t)library->declarations.count + 1;
        return TDI_PUSH(library->allocator, library->declarations, entry);
    }
    if (rival) {
        entry.chain = rival->chain;
        if (entry.rank > rival->rank) *rival = entry;
        return true;
    }
    uint32_t *bucket = bucket_of(library, name);
    entry.chain = *bucket;
    *bucket = (uint32_t)library->declarations.count + 1;
    return TDI_PUSH(library->allocator, library->declarations, entry);
}

// Adds the declaration once for each combination that `clauses`, the rest of a directive's line, gives.
static bool add_each(tdi_library *library, declaration entry, span pattern, const char *clauses) {
    if (*clauses != ' ') return add(library, entry, pattern);
    substitution *with = &entry.substitution;
    int first = with->count;
    const char *at = clauses;
    do {
        with->letters[with->count++] = at[1];
        at += 2;
    } while (*at == ':' && with->count < MAX_LETTERS);

    const char *end = at + strcspn(at, ",\n");
    for (at += strlen(" in"); at < end;) {
        for (int i = first; i < with->count; i++) {
            with->words[i] = next_token(at + 1);
            at = with->words[i].end;
        }
        if (!add_each(library, entry, pattern, end + (*end == ','))) return false;
    }
    return true;
}

static bool index_file(tdi_library *library, const char *at, declaration kind) {
    const char *clauses = "";
    for (span token = next_token(at); *token.start; token = next_token(at)) {
        at = token.end;
        if (starts_with(token.start, "//!"))
            clauses = starts_with(token.start, "//! for") ? token.start + strlen("//! for") : "";
        span name = declared_name(token);
        if (!length_of(name)) continue;
        at = declaration_end(at);
        kind.source = (span){token.start, at};
        if (!add_each(library, kind, name, clauses)) return false;
    }
    return true;
}

static bool index_files(tdi_library *library) {
    for (const tdi_wgsl_file *file = tdi_wgsl_files; file->path; file++)
        if (starts_with(file->path, "math/") && !starts_with(file->path, "math/overlays/") &&
            !index_file(library, file->text, (declaration){0}))
            return false;
    bool f64 = library->options.native_f64;
    const struct {
        const char *path;
        bool wanted;
        declaration kind;
    } overlays[] = {
        {"math/overlays/native_f64.wgsl", f64, {.rank = OVERLAY_RANK}},
        {"math/overlays/native_f16.wgsl", library->options.native_f16, {.rank = OVERLAY_RANK}},
        {"math/overlays/fast.wgsl", library->options.fast_math, {.rank = OVERLAY_RANK}},
        {"math/overlays/native_subnormals.wgsl", f64, {.probe = TD_PROBE_F64_SUBNORMALS, .if_passed = true}},
        {"math/overlays/long_division.wgsl", f64, {.probe = TD_PROBE_F64_DIVISION}},
        {"math/overlays/ordered_f64.wgsl", f64, {.probe = TD_PROBE_SUM_ORDER}},
        {"math/overlays/ordered.wgsl", !library->options.fast_math, {.probe = TD_PROBE_SUM_ORDER}},
        {"math/overlays/unfused.wgsl", true, {.probe = TD_PROBE_FMA}},
    };
    for (size_t i = 0; i < TDI_COUNT(overlays); i++) {
        const char *text = overlays[i].wanted ? tdi_wgsl_source(overlays[i].path) : NULL;
        if (text && !index_file(library, text, overlays[i].kind)) return false;
    }
    return true;
}

tdi_library *tdi_library_create(const td_allocator *allocator, const tdi_library_options *options) {
    tdi_library *library = tdi_alloc(allocator, sizeof *library);
    if (!library) return NULL;
    library->allocator = library->names.allocator = allocator;
    library->options = *options;
    if (index_files(library)) return library;
    tdi_library_destroy(library);
    return NULL;
}

void tdi_library_destroy(tdi_library *library) {
    if (!library) return;
    tdi_text_free(&library->names);
    tdi_free(library->allocator, library->declarations.items);
    tdi_free(library->allocator, library);
}

bool tdi_library_has(tdi_library *library, const char *name) {
    return find(library, (span){name, name + strlen(name)}) != NULL;
}

static void mark_own_declarations(tdi_library *library, const char *kernel) {
    int depth = 0;
    for (span token = next_token(kernel); *token.start; token = next_token(token.end)) {
        depth += (*token.start == '{') - (*token.start == '}');
        declaration *own = depth == 0 ? find(library, declared_name(token)) : NULL;
        if (own) own->linked = library->link_count;
    }
}

static const declaration *version_of(const tdi_library *library, const declaration *usual) {
    if (!usual->alternative) return usual;
    const declaration *other = &library->declarations.items[usual->alternative - 1];
    return library->options.passes(library->options.user, other->probe) == other->if_passed ? other : usual;
}

typedef struct {
    size_t count;
    span names[MAX_ALIASES], types[MAX_ALIASES];
} alias_list;

// An alias that is defined by itself is the compiler's to refuse, so `depth` only has to end the recursion.
// NOLINTNEXTLINE(misc-no-recursion)
static void spell_out(tdi_text *into, span text, const alias_list *aliases, int depth) {
    const char *copied = text.start;
    span previous = {copied, copied};
    for (span token = next_token(copied); token.start < text.end;
         previous = token, token = next_token(token.end)) {
        size_t i = is_name_part(*token.start) && depth ? 0 : aliases->count;
        while (i < aliases->count && (length_of(aliases->names[i]) != length_of(token) ||
                                      memcmp(aliases->names[i].start, token.start, length_of(token)) != 0))
            i++;
        if (i == aliases->count || is_word(previous, "alias")) continue;
        tdi_append(into, copied, (size_t)(token.start - copied));
        spell_out(into, aliases->types[i], aliases, depth - 1);
        copied = token.end;
    }
    tdi_append(into, copied, (size_t)(text.end - copied));
}

static void spell_out_aliases(tdi_text *kernel) {
    enum { DEEPEST = 8 };
    const char *whole = tdi_string(kernel), *generated = strstr(whole, TDI_USER_TEXT_ENDS);
    alias_list aliases;
    aliases.count = 0;
    for (span token = next_token(generated ? generated : whole); *token.start;
         token = next_token(token.end)) {
        if (!is_word(token, "alias") || aliases.count == MAX_ALIASES) continue;
        span name = next_token(token.end), type = next_token(next_token(name.end).end);
        aliases.names[aliases.count] = name;
        aliases.types[aliases.count++] = (span){type.start, type.start + strcspn(type.start, ";")};
    }
    if (!aliases.count) return;
    tdi_text spelled = {.allocator = kernel->allocator};
    spell_out(&spelled, (span){whole, whole + kernel->length}, &aliases, DEEPEST);
    tdi_text_free(kernel);
    *kernel = spelled;
}

void tdi_library_link(tdi_library *library, tdi_text *kernel) {
    library->link_count++;
    mark_own_declarations(library, tdi_string(kernel));
    // What is appended is scanned in its turn; WGSL's declarations may come in any order.
    for (size_t scanned = 0; scanned < kernel->length && !kernel->failed;) {
        span token = next_token(kernel->bytes + scanned);
        if (!*token.start) break;
        scanned = (size_t)(token.end - kernel->bytes);
        declaration *needed = is_name_part(*token.start) ? find(library, token) : NULL;
        if (!needed || needed->linked == library->link_count) continue;
        needed->linked = library->link_count;
        tdi_append(kernel, "\n", 1);
        const declaration *chosen = version_of(library, needed);
        expand(kernel, chosen->source, &chosen->substitution);
        tdi_append(kernel, "\n", 1);
    }
    if (!kernel->failed) spell_out_aliases(kernel);
}
