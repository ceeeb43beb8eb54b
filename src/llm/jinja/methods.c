// The methods of strings and dicts, and the global functions.
#include <string.h>
#include <time.h>

#include "../support/platform.h"
#include "../support/utf8.h"
#include "runtime.h"

static bool is_named(const call *given, const char *names) {
    return tdi_llm_is_listed(llm_string_of(given->name), names);
}

bool tdi_llm_bind(const call *given, const char *parameters, llm_value *values) {
    size_t count = 0, named = 0;
    for (size_t size; *parameters; parameters += size + (parameters[size] == ' '), count++) {
        llm_value name = llm_bytes(parameters, size = strcspn(parameters, " "));
        values[count] = tdi_llm_at(given->listed, count);
        for (size_t i = 0; i < given->named.count && count >= given->listed.count; i++)
            if (tdi_llm_equal(given->named.items[2 * i], name))
                values[count] = given->named.items[2 * i + 1], named++;
    }
    if (given->listed.count > count || given->named.count > named)
        tdi_llm_refuse(given->pool, TD_ERROR_UNSUPPORTED, "\"%.*s\" is not supported with these arguments",
                       SHOWN(given->name));
    return !given->pool->error.status;
}

static bool require(const call *given, llm_value value, llm_kind kind) {
    if (value.kind != kind) tdi_llm_refuse_value(given->pool, given->name, value);
    return !given->pool->error.status;
}

static bool allow(const call *given, llm_value value, llm_kind kind) {
    return !llm_is_given(value) || require(given, value, kind);
}

static bool is_stripped(llm_value characters, const char *text, llm_character character) {
    if (characters.kind == LLM_STRING)
        return tdi_llm_find_text(llm_string_of(characters), 0, (td_string){text, character.size}) != SIZE_MAX;
    return tdi_llm_is_space(character.code) || (character.code >= 0x1c && character.code <= 0x1f);
}

llm_value tdi_llm_strip(llm_value string, llm_value characters, bool left, bool right) {
    size_t start = 0, end = string.count;
    while (left && start < end) {
        llm_character first = tdi_llm_first_character(string.text + start, end - start);
        if (!is_stripped(characters, string.text + start, first)) break;
        start += first.size;
    }
    while (right && start < end) {
        llm_character last = tdi_llm_last_character(string.text + start, end - start);
        if (!is_stripped(characters, string.text + end - last.size, last)) break;
        end -= last.size;
    }
    return tdi_llm_cut(string, start, end);
}

llm_value tdi_llm_join(llm_pool *pool, llm_value separator, llm_value list) {
    llm_builder joined = {0};
    for (size_t i = 0; i < list.count; i++) {
        if (i) tdi_llm_add(pool, &joined, separator);
        tdi_llm_add(pool, &joined, tdi_llm_str(pool, list.items[i]));
    }
    return tdi_llm_built(&joined);
}

static size_t find_space(llm_value string) {
    for (size_t at = 0; at < string.count;) {
        llm_character next = tdi_llm_first_character(string.text + at, string.count - at);
        if (is_stripped(UNDEFINED, NULL, next)) return at;
        at += next.size;
    }
    return SIZE_MAX;
}

static llm_value split(const call *given, llm_value separator, llm_value most) {
    if (!allow(given, separator, LLM_STRING) || !allow(given, most, LLM_INTEGER)) return UNDEFINED;
    bool at_spaces = separator.kind != LLM_STRING;
    if (!at_spaces && !separator.count)
        tdi_llm_refuse(given->pool, TD_ERROR_UNSUPPORTED, "\"%.*s\" is not supported at an empty string",
                       SHOWN(given->name));
    llm_buffer parts = {0};
    llm_value rest = given->subject;
    for (int64_t cuts = 0; !given->pool->error.status; cuts++) {
        if (at_spaces && !(rest = tdi_llm_strip(rest, UNDEFINED, true, false)).count) break;
        size_t end = tdi_llm_equal(most, llm_integer(cuts)) ? SIZE_MAX
                     : at_spaces                            ? find_space(rest)
                                 : tdi_llm_find_text(llm_string_of(rest), 0, llm_string_of(separator));
        tdi_llm_push(given->pool, &parts, end == SIZE_MAX ? rest : tdi_llm_cut(rest, 0, end));
        if (end == SIZE_MAX) break;
        rest = tdi_llm_cut(rest, end + (at_spaces ? 0 : separator.count), rest.count);
    }
    return tdi_llm_collect(LLM_LIST, parts);
}

static bool has_affix(const call *given, llm_value affix, bool at_end) {
    for (size_t i = 0; affix.is_tuple && i < affix.count; i++)
        if (affix.items[i].kind == LLM_STRING && has_affix(given, affix.items[i], at_end)) return true;
    llm_value string = given->subject;
    return !affix.is_tuple && require(given, affix, LLM_STRING) && affix.count <= string.count &&
           memcmp(string.text + (at_end ? string.count - affix.count : 0), affix.text, affix.count) == 0;
}

// Upper case for `upper` bytes, and lower case for the rest.
static void add_cased(llm_pool *pool, llm_builder *out, llm_value string, size_t upper) {
    llm_buffer changed = {0};
    tdi_llm_transform(pool, LLM_UPPER, llm_string_of(tdi_llm_cut(string, 0, upper)), &changed);
    tdi_llm_transform(pool, LLM_LOWER, llm_string_of(tdi_llm_cut(string, upper, string.count)), &changed);
    tdi_llm_add_bytes(pool, out, changed.data, changed.size, tdi_llm_has_quoted(string));
}

static llm_value change_case(const call *given) {
    llm_value string = given->subject;
    llm_builder out = {0};
    if (!tdi_llm_bind(given, "", NULL) || !string.count) return string;
    if (is_named(given, "title")) {
        // Python and Jinja disagree on where a word starts, but not for letters and spaces.
        for (size_t i = 0; i < string.count; i++)
            if (string.text[i] != ' ' && ((string.text[i] | ' ') < 'a' || (string.text[i] | ' ') > 'z'))
                tdi_llm_refuse(given->pool, TD_ERROR_UNSUPPORTED,
                               "\"title\" is supported only for ASCII letters and spaces");
        for (size_t i = 0; i < string.count && !given->pool->error.status; i++)
            add_cased(given->pool, &out, tdi_llm_cut(string, i, i + 1), i == 0 || string.text[i - 1] == ' ');
    } else {
        size_t first = tdi_llm_first_character(string.text, string.count).size;
        add_cased(given->pool, &out, string,
                  is_named(given, "upper")   ? string.count
                  : is_named(given, "lower") ? 0
                                             : first);
    }
    return tdi_llm_built(&out);
}

// Only "{}" is filled in.
static llm_value format(const call *given) {
    llm_value parts = split(given, tdi_llm_text("{}"), UNDEFINED);
    llm_builder out = {0};
    for (size_t i = 0; i < parts.count; i++) {
        llm_value part = parts.items[i];
        if (memchr(part.text, '{', part.count) || memchr(part.text, '}', part.count) ||
            i > given->listed.count)
            tdi_llm_refuse(given->pool, TD_ERROR_UNSUPPORTED,
                           "\"format\" is supported only with a value for each plain {}");
        if (i) tdi_llm_add(given->pool, &out, tdi_llm_str(given->pool, tdi_llm_at(given->listed, i - 1)));
        tdi_llm_add(given->pool, &out, part);
    }
    return tdi_llm_built(&out);
}

static llm_value refuse_method(const call *given) {
    if (!given->subject.kind) return tdi_llm_refuse_value(given->pool, given->name, given->subject);
    tdi_llm_refuse(given->pool, TD_ERROR_UNSUPPORTED, "the method \"%.*s\" of %s is not supported",
                   SHOWN(given->name), tdi_llm_type_name(given->subject));
    return UNDEFINED;
}

static llm_value call_string_method(const call *given) {
    llm_pool *pool = given->pool;
    llm_value string = given->subject, values[3];
    if (is_named(given, "upper lower capitalize title")) return change_case(given);
    if (is_named(given, "format")) return format(given);
    if (is_named(given, "strip lstrip rstrip") && tdi_llm_bind(given, "chars", values) &&
        allow(given, values[0], LLM_STRING))
        return tdi_llm_strip(string, values[0], !is_named(given, "rstrip"), !is_named(given, "lstrip"));
    if (is_named(given, "startswith endswith") && tdi_llm_bind(given, "affix", values))
        return llm_bool(has_affix(given, values[0], is_named(given, "endswith")));
    if (is_named(given, "split") && tdi_llm_bind(given, "sep maxsplit", values))
        return split(given, values[0], values[1]);
    if (is_named(given, "replace") && tdi_llm_bind(given, "old new count", values) &&
        require(given, values[0], LLM_STRING) && require(given, values[1], LLM_STRING))
        return tdi_llm_join(pool, values[1], split(given, values[0], values[2]));
    if (is_named(given, "count") && tdi_llm_bind(given, "sub", values) &&
        require(given, values[0], LLM_STRING))
        return llm_integer((int64_t)split(given, values[0], UNDEFINED).count - 1);
    if (is_named(given, "join") && tdi_llm_bind(given, "iterable", values))
        return tdi_llm_join(pool, string, tdi_llm_iterate(pool, values[0]));
    if (is_named(given, "find") && tdi_llm_bind(given, "sub", values) &&
        require(given, values[0], LLM_STRING)) {
        size_t place = tdi_llm_find_text(llm_string_of(string), 0, llm_string_of(values[0]));
        return llm_integer(
            place == SIZE_MAX ? -1 : (int64_t)tdi_llm_iterate(pool, tdi_llm_cut(string, 0, place)).count);
    }
    return refuse_method(given);
}

llm_value tdi_llm_call_method(const call *given) {
    llm_value dict = given->subject, values[2];
    if (dict.kind == LLM_STRING) return call_string_method(given);
    if (dict.kind == LLM_DICT && is_named(given, "get") && tdi_llm_bind(given, "key default", values)) {
        llm_value found = tdi_llm_find(dict, values[0]);
        return found.kind ? found : given->listed.count > 1 ? values[1] : NONE;
    }
    if (dict.kind != LLM_DICT || !is_named(given, "keys values items") || !tdi_llm_bind(given, "", NULL))
        return refuse_method(given);
    llm_buffer items = {0};
    for (llm_value *pair = dict.items; pair && pair < dict.items + 2 * dict.count; pair += 2)
        tdi_llm_push(given->pool, &items,
                     is_named(given, "items") ? (llm_value){LLM_LIST, true, 2, .items = pair}
                                              : pair[is_named(given, "values")]);
    return tdi_llm_collect(LLM_LIST, items);
}

static llm_value range(const call *given) {
    enum { MAX_RANGE = 100000 }; // As in Jinja's sandbox.
    llm_value bounds[3];
    if (!tdi_llm_bind(given, "start stop step", bounds)) return UNDEFINED;
    if (given->listed.count < 2) bounds[1] = bounds[0], bounds[0] = llm_integer(0);
    if (given->listed.count < 3) bounds[2] = llm_integer(1);
    for (int i = 0; i < 3; i++)
        if (!require(given, bounds[i], LLM_INTEGER)) return UNDEFINED;
    double count = (llm_number(bounds[1]) - llm_number(bounds[0])) / llm_number(bounds[2]);
    if (!bounds[2].integer || count > MAX_RANGE)
        tdi_llm_refuse(given->pool, TD_ERROR_LIMIT, "a range has more than %d items", MAX_RANGE);
    llm_buffer items = {0};
    for (int i = 0; i < count && !given->pool->error.status; i++)
        tdi_llm_push(given->pool, &items,
                     llm_integer((int64_t)((uint64_t)bounds[0].integer + i * (uint64_t)bounds[2].integer)));
    return tdi_llm_collect(LLM_LIST, items);
}

static llm_value make_mapping(const call *given) {
    llm_value sources[] = {tdi_llm_at(given->listed, 0), given->named};
    llm_buffer *pairs = tdi_llm_allocate(given->pool, sizeof *pairs);
    if (!pairs || !allow(given, sources[0], LLM_DICT)) return UNDEFINED;
    for (const llm_value *source = sources; source < sources + 2; source++)
        for (size_t i = 0; source->kind == LLM_DICT && i < source->count; i++)
            tdi_llm_set_pair(given->pool, pairs, source->items[2 * i], source->items[2 * i + 1]);
    return is_named(given, "dict") ? tdi_llm_collect(LLM_DICT, *pairs)
                                   : (llm_value){.kind = LLM_NAMESPACE, .object = pairs};
}

static llm_value format_now(llm_pool *pool, llm_value format) {
    struct tm local;
    tdi_llm_local_time(&local);
    char text[256];
    size_t size = strftime(text, sizeof text, tdi_llm_copy(pool, format.text, format.count), &local);
    llm_builder out = {0};
    tdi_llm_add_bytes(pool, &out, text, size, tdi_llm_has_quoted(format));
    return tdi_llm_built(&out);
}

llm_value tdi_llm_call_function(const call *given) {
    llm_value value;
    if (is_named(given, "range")) return range(given);
    if (is_named(given, "namespace dict")) return make_mapping(given);
    if (is_named(given, "strftime_now") && tdi_llm_bind(given, "format", &value) &&
        require(given, value, LLM_STRING))
        return format_now(given->pool, value);
    if (is_named(given, "raise_exception") && tdi_llm_bind(given, "message", &value)) {
        llm_value message = tdi_llm_str(given->pool, value);
        tdi_llm_refuse(given->pool, TD_ERROR_ARGUMENT, "%.*s", SHOWN(message));
    }
    tdi_llm_refuse(given->pool, TD_ERROR_UNSUPPORTED, "the function \"%.*s\" is not supported",
                   SHOWN(given->name));
    return UNDEFINED;
}
