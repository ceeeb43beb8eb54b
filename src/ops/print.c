// Prints a tensor as NumPy's array2string does.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/ops.h"
#include "run/text.h"

enum { MOST_DIGITS = 17, WORD_BYTES = 128 };

/// What all the real numbers of an array, or all its real or imaginary parts, are printed with.
typedef struct {
    td_dtype dtype;
    bool scientific, always_signed;
    int precision, left, right, exponent_digits;
} column;

/// A number cut into the pieces that line up.
typedef struct {
    char whole[32], fraction[32];
    int exponent;
} numeral;

typedef struct {
    td_print_desc options;
    td_dims shape, shown;
    td_dtype dtype;
    const char *values;
    int64_t next;
    column parts[2];
    int integer_width;
    tdi_text text;
    size_t line_start;
} printer;

static double part_of(const printer *p, int64_t index, int part) {
    td_dtype real = tdi_real_dtype(p->dtype);
    tdi_scalar value = {0};
    memcpy(&value, p->values + (size_t)index * td_dtype_size(p->dtype) + (size_t)part * td_dtype_size(real),
           td_dtype_size(real));
    return tdi_scalar_cast(real, TD_F64, value).parts[0];
}

static double rounded_to(td_dtype dtype, double value) {
    return tdi_scalar_cast(dtype, TD_F64, tdi_scalar_cast(TD_F64, dtype, (tdi_scalar){.parts = {value}}))
        .parts[0];
}

// The fewest digits after the point that tell the value from its neighbours in its dtype.
static int digits_needed(const column *style, double value) {
    char text[40];
    int digits = -1;
    do snprintf(text, sizeof text, "%.*e", ++digits, value);
    while (digits < MOST_DIGITS && rounded_to(style->dtype, strtod(text, NULL)) != value);
    return style->scientific ? digits : (int)tdi_max(digits - strtol(strchr(text, 'e') + 1, NULL, 10), 0);
}

// The point itself is skipped, since the locale chooses it.
static numeral spell(const column *style, double value, int digits, bool trim) {
    char text[64];
    numeral result = {.exponent = 0};
    snprintf(text, sizeof text, style->scientific ? "%+.*e" : "%+.*f", digits, value);
    const char *start = text + (text[0] == '+' && !style->always_signed),
               *end = text + 1 + strspn(text + 1, "0123456789");
    memcpy(result.whole, start, (size_t)(end - start));
    if (digits) memcpy(result.fraction, end + strcspn(end, "0123456789"), (size_t)digits);
    while (trim && digits > 0 && result.fraction[digits - 1] == '0') result.fraction[--digits] = '\0';
    if (style->scientific) result.exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    return result;
}

static numeral spell_briefly(const column *style, double value) {
    return spell(style, value, (int)tdi_min(digits_needed(style, value), style->precision), true);
}

static column measure(const printer *p, int64_t count, int part) {
    column style = {.dtype = tdi_real_dtype(p->dtype),
                    .always_signed = part == 1,
                    .precision = p->options.precision,
                    .exponent_digits = 2};
    double least = INFINITY, greatest = 0;
    int special_width = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = part_of(p, i, part);
        if (!isfinite(value))
            special_width = (int)tdi_max(special_width, 3 + (style.always_signed || value < 0));
        if (!isfinite(value) || value == 0) continue;
        least = fmin(least, fabs(value));
        greatest = fmax(greatest, fabs(value));
    }
    double too_large = style.dtype == TD_F64 ? 1e8 : style.dtype == TD_F32 ? 1e6 : 1e3;
    style.scientific = greatest >= too_large || least < rounded_to(style.dtype, 1e-4) ||
                       rounded_to(style.dtype, greatest / least) > 1000;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(part_of(p, i, part))) continue;
        numeral number = spell_briefly(&style, part_of(p, i, part));
        style.left = (int)tdi_max(style.left, (int64_t)strlen(number.whole));
        style.right = (int)tdi_max(style.right, (int64_t)strlen(number.fraction));
        if (abs(number.exponent) >= 100) style.exponent_digits = 3;
    }
    if (style.scientific) {
        style.precision = style.right;
        style.right += 2 + style.exponent_digits;
    }
    style.left = (int)tdi_max(style.left, special_width - style.right - 1);
    return style;
}

static int write_real(const column *style, double value, const char *suffix, char *word, size_t room) {
    if (!isfinite(value)) {
        char name[8];
        snprintf(name, sizeof name, "%s%s",
                 value < 0              ? "-"
                 : style->always_signed ? "+"
                                        : "",
                 isnan(value) ? "nan" : "inf");
        return snprintf(word, room, "%*s%s", style->left + style->right + 1, name, suffix);
    }
    numeral number =
        style->scientific ? spell(style, value, style->precision, false) : spell_briefly(style, value);
    if (style->scientific)
        return snprintf(word, room, "%*s.%se%+0*d%s", style->left, number.whole, number.fraction,
                        style->exponent_digits + 1, number.exponent, suffix);
    return snprintf(word, room, "%*s.%s%s%*s", style->left, number.whole, number.fraction, suffix,
                    style->right - (int)strlen(number.fraction), "");
}

static int write_element(const printer *p, int64_t index, char word[WORD_BYTES]) {
    if (tdi_is_kind(p->dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX)) {
        int length = write_real(&p->parts[0], part_of(p, index, 0), "", word, WORD_BYTES);
        if (tdi_is_kind(p->dtype, TDI_KIND_FLOAT)) return length;
        return length + write_real(&p->parts[1], part_of(p, index, 1), "j", word + length,
                                   WORD_BYTES - (size_t)length);
    }
    tdi_scalar value = {0};
    memcpy(&value, p->values + (size_t)index * td_dtype_size(p->dtype), td_dtype_size(p->dtype));
    if (p->dtype == TD_BOOL)
        return snprintf(word, WORD_BYTES, "%*s", p->shape.count ? 5 : 0, value.integer ? "True" : "False");
    if (p->dtype == TD_U64)
        return snprintf(word, WORD_BYTES, "%*" PRIu64, p->integer_width, (uint64_t)value.integer);
    return snprintf(word, WORD_BYTES, "%*" PRId64, p->integer_width,
                    tdi_scalar_cast(p->dtype, TD_I64, value).integer);
}

static void break_line(printer *p, int lines, int indent) {
    while (!p->text.failed && p->text.bytes[p->text.length - 1] == ' ') p->text.length--;
    while (lines-- > 0) tdi_append(&p->text, "\n", 1);
    p->line_start = p->text.length;
    tdi_print(&p->text, "%*s", indent, "");
}

static void print_word(printer *p, const char *word, bool first) {
    int rank = p->shape.count;
    if (!first) tdi_append(&p->text, " ", 1);
    // Room stays for the closing brackets.
    if (!first && (int64_t)(p->text.length - p->line_start + strlen(word)) > p->options.line_width - rank)
        break_line(p, 1, rank);
    tdi_print(&p->text, "%s", word);
}

// It recurses once for each axis.
static void print_axis(printer *p, int axis) { // NOLINT(misc-no-recursion)
    int inner_axes = p->shape.count - axis - 1;
    int64_t count = p->shown.values[axis], gap = count < p->shape.values[axis] ? count / 2 : -1;
    char word[WORD_BYTES];
    tdi_append(&p->text, "[", 1);
    for (int64_t i = 0; i < count; i++) {
        if (!inner_axes) {
            if (i == gap) print_word(p, "...", false);
            write_element(p, p->next++, word);
            print_word(p, word, i == 0);
            continue;
        }
        if (i > 0) break_line(p, inner_axes, axis + 1);
        if (i == gap) {
            tdi_print(&p->text, "...");
            break_line(p, inner_axes, axis + 1);
        }
        print_axis(p, axis + 1);
    }
    tdi_append(&p->text, "]", 1);
}

static void print_values(printer *p, int64_t count) {
    char word[WORD_BYTES];
    int width = 0;
    if (tdi_is_kind(p->dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX)) p->parts[0] = measure(p, count, 0);
    if (tdi_is_kind(p->dtype, TDI_KIND_COMPLEX)) p->parts[1] = measure(p, count, 1);
    for (int64_t i = 0; i < count && tdi_is_kind(p->dtype, TDI_KIND_INTEGER); i++)
        width = (int)tdi_max(width, write_element(p, i, word));
    p->integer_width = width;
    if (count == 0)
        tdi_print(&p->text, "[]");
    else if (p->shape.count > 0)
        print_axis(p, 0);
    else
        tdi_append(&p->text, word, (size_t)write_element(p, 0, word));
}

static td_status print_tensor(printer *p, td_tensor *x, td_error *error) {
    const td_allocator *allocator = p->text.allocator;
    int64_t edge = p->options.edge_items;
    bool summarised = td_size(x) > p->options.threshold;
    for (int axis = 0; summarised && axis < p->shape.count; axis++)
        if (p->shape.values[axis] > 2 * edge)
            x = td_concat(TDI_TENSORS(td_slice(x, axis, 0, edge, 1), td_slice(x, axis, -edge, TD_OPEN, 1)),
                          axis);
    TDI_TRY(td_check(x, error));
    p->shown = td_shape(x);
    int64_t bytes = tdi_byte_count(p->dtype, td_size(x));
    void *values = (uint64_t)bytes <= SIZE_MAX ? tdi_resize(allocator, NULL, (size_t)bytes) : NULL;
    if (!values) return tdi_fail_memory(error, "to_string");
    td_status status = td_read(x, values, (size_t)bytes, error);
    p->values = values;
    if (status == TD_OK) print_values(p, td_size(x));
    tdi_free(allocator, values);
    return status;
}

static td_status read_options(td_print_desc *options, const td_print_desc *desc, td_error *error) {
    if (!tdi_read_descriptor(options, sizeof *options, desc))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "to_string: the descriptor's struct_size is wrong");
    if (options->precision > MOST_DIGITS || options->line_width < 0 || options->threshold < 0 ||
        options->edge_items < 0)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "to_string: the precision (%d) may be up to %d, and no other option negative",
                        options->precision, MOST_DIGITS);
    options->precision = options->precision < 0 ? 0 : options->precision ? options->precision : 8;
    if (!options->line_width) options->line_width = 75;
    if (!options->threshold) options->threshold = 1000;
    if (!options->edge_items) options->edge_items = 3;
    return TD_OK;
}

td_text *td_to_string(td_tensor *x, const td_print_desc *desc, td_error *error) {
    if (tdi_tensor_check(x, "to_string", true, error) != TD_OK) return NULL;
    printer p = {.shape = td_shape(x),
                 .dtype = tdi_value_dtype(td_dtype_of(x)),
                 .text.allocator = &x->context->allocator};
    if (read_options(&p.options, desc, error) != TD_OK) return NULL;
    td_scope scope = td_scope_begin(x->context);
    td_status status = print_tensor(&p, x, error);
    td_scope_end(scope, NULL);
    return tdi_text_finish(&p.text, status, "to_string", error);
}
