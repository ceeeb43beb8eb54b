#include "ops/texel_formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool skip(const char **at, const char *word) {
    if (strncmp(*at, word, strlen(word)) != 0) return false;
    *at += strlen(word);
    return true;
}

static bool is_signed(const tdi_texel_format *format) {
    return format->kind == TDI_TEXEL_SNORM || format->kind == TDI_TEXEL_SINT;
}

static bool is_even(const tdi_texel_format *format) {
    return format->bits[0] == format->bits[format->channels - 1];
}

static td_dtype integer_dtype(int bits, bool has_sign) {
    return bits <= 8    ? (has_sign ? TD_I8 : TD_U8)
           : bits <= 16 ? (has_sign ? TD_I16 : TD_U16)
           : has_sign   ? TD_I32
                        : TD_U32;
}

// A name is groups of channels and their bits, then a kind: "rgb10a2unorm".
static bool read_name(const char *at, tdi_texel_format *format) {
    static const char *const kinds[] = {"unorm", "snorm", "uint", "sint", "float", "ufloat"};
    format->blue_first = *at == 'b';
    for (size_t letters; (letters = strspn(at, "rgba")) > 0;) {
        char *end;
        long bits = strtol(at + letters, &end, 10);
        if (bits < 1 || bits > 32 || (size_t)format->channels + letters > 4) return false;
        while (letters--) format->bits[format->channels++] = (int)bits;
        at = end;
    }
    for (size_t kind = 0; format->channels && kind < TDI_COUNT(kinds); kind++) {
        format->kind = (tdi_texel_kind)kind;
        if (skip(&at, kinds[kind])) return !*at || strcmp(at, "-srgb") == 0;
    }
    return false;
}

bool tdi_texel_format_of(const char *name, tdi_texel_format *format) {
    const char *rest = name;
    *format = (tdi_texel_format){.is_depth = skip(&rest, "depth")};
    format->is_copyable = !format->is_depth || !skip(&rest, "24");
    if (format->is_depth) name = skip(&rest, "16") ? "r16unorm" : "r32float";
    if (strcmp(name, "stencil8") == 0) name = "r8uint";
    if (!read_name(name, format)) return false;
    int all_bits = format->bits[0] + format->bits[1] + format->bits[2] + format->bits[3];
    // One invocation then owns a whole word.
    bool is_packed = format->channels > 1 && all_bits <= 32 && format->kind != TDI_TEXEL_FLOAT;
    format->lanes = is_packed ? 1 : format->channels;
    format->dtype = format->kind == TDI_TEXEL_FLOAT ? (format->bits[0] == 16 ? TD_F16 : TD_F32)
                    : is_packed                     ? integer_dtype(all_bits, false)
                                                    : integer_dtype(format->bits[0], is_signed(format));
    return true;
}

static td_tensor *word(td_context *context, int64_t value) {
    return tdi_constant_int(context, TD_U32, value);
}
static int64_t mask_of(int bits) { return ((int64_t)1 << bits) - 1; }

static int64_t greatest_code(const tdi_texel_format *format, int channel) {
    return mask_of(format->bits[channel] - is_signed(format));
}

static int64_t shift_of(const tdi_texel_format *format, int channel) {
    int shift = 0;
    for (int i = 0; i < (format->blue_first && channel < 3 ? 2 - channel : channel); i++)
        shift += format->bits[i];
    return shift;
}

// The unsigned floats are float16 without the sign and the last bits.
static int64_t bits_dropped(const tdi_texel_format *format, int channel) {
    return 15 - format->bits[channel];
}

static td_tensor *swap_red_and_blue(td_tensor *texels) {
    td_context *context = texels->context;
    td_tensor *ends = td_bitwise_and(texels, word(context, 0x00ff00ff)), *half = word(context, 16);
    return td_bitwise_or(td_bitwise_xor(texels, ends), td_bitwise_or(td_bitwise_left_shift(ends, half),
                                                                     td_bitwise_right_shift(ends, half)));
}

// A number for each channel, which fuses into its reader and takes no buffer.
static td_tensor *by_channel(td_context *context, const tdi_texel_format *format,
                             int64_t (*of)(const tdi_texel_format *, int)) {
    td_tensor *channel = tdi_positions(context, TD_DIMS(format->channels)),
              *numbers = word(context, of(format, 0));
    for (int i = 1; i < format->channels; i++)
        numbers =
            td_where(td_equal(channel, td_scalar_int(context, i)), word(context, of(format, i)), numbers);
    return numbers;
}

static td_tensor *decode_uneven(td_tensor *texels, const tdi_texel_format *format) {
    td_context *context = texels->context;
    td_tensor *greatest = by_channel(context, format, greatest_code);
    td_tensor *codes =
        td_bitwise_and(td_bitwise_right_shift(texels, by_channel(context, format, shift_of)), greatest);
    if (format->kind == TDI_TEXEL_UNORM)
        return td_divide(td_astype(codes, TD_F32), td_astype(greatest, TD_F32));
    if (format->kind == TDI_TEXEL_UINT) return td_astype(codes, TD_U16);
    return td_bitcast(
        td_astype(td_bitwise_left_shift(codes, by_channel(context, format, bits_dropped)), TD_U16), TD_F16);
}

td_tensor *tdi_texels_decode(td_tensor *texels, const tdi_texel_format *format) {
    TDI_ACCEPT("from_texture", texels);
    if (format->is_depth && format->kind == TDI_TEXEL_UNORM)
        return td_divide(td_astype(texels, TD_F32),
                         td_scalar(texels->context, (double)greatest_code(format, 0)));
    if (format->lanes == format->channels) return texels;
    if (!is_even(format)) return decode_uneven(texels, format);
    return td_bitcast(format->blue_first ? swap_red_and_blue(texels) : texels,
                      integer_dtype(format->bits[0], is_signed(format)));
}

// To the nearest, ties to even, as WebGPU's own conversions do; what is negative becomes 0.
static td_tensor *small_float_code(td_tensor *x, int bits) {
    td_context *context = x->context;
    int fraction_bits = bits - 5, dropped = 23 - fraction_bits;
    double largest = ldexp(2 - ldexp(1, -fraction_bits), 15);
    td_tensor *given = td_astype(x, TD_F32), *zero = td_scalar(context, 0),
              *least_normal = td_scalar(context, 0x1p-14);
    td_tensor *value =
        td_where(td_greater(given, zero), td_minimum(given, td_scalar(context, largest)), zero);
    td_tensor *rebased = td_subtract(td_bitcast(value, TD_U32), word(context, (int64_t)(127 - 15) << 23));
    td_tensor *odd =
        td_bitwise_and(td_bitwise_right_shift(rebased, word(context, dropped)), word(context, 1));
    td_tensor *normal = td_bitwise_right_shift(
        td_add(td_add(rebased, odd), word(context, mask_of(dropped - 1))), word(context, dropped));
    td_tensor *subnormal =
        td_astype(td_round(td_multiply(value, td_scalar(context, ldexp(1, 14 + fraction_bits)))), TD_U32);
    td_tensor *finite = td_where(td_less(value, least_normal), subnormal, normal);
    td_tensor *is_infinite = td_logical_and(td_isinf(given), td_greater(given, zero));
    return td_where(td_isnan(given), word(context, mask_of(bits)),
                    td_where(is_infinite, word(context, (int64_t)31 << fraction_bits), finite));
}

// The stored code of each value, in a dtype that holds it.
static td_tensor *code_of(td_tensor *x, const tdi_texel_format *format, int channel) {
    TDI_ACCEPT("to_texture", x);
    td_context *context = x->context;
    if (format->kind == TDI_TEXEL_UFLOAT) return small_float_code(x, format->bits[channel]);
    int64_t greatest = greatest_code(format, channel), least = is_signed(format) ? -greatest - 1 : 0;
    bool is_wide = format->bits[channel] == 32, is_integer = tdi_is_kind(td_dtype_of(x), TDI_KIND_INTEGER);
    td_dtype result = is_signed(format) ? TD_I32 : TD_U32;
    if (td_dtype_of(x) == integer_dtype(format->bits[channel], is_signed(format)) && is_even(format))
        return td_astype(x, result);
    // These hold every code exactly.
    td_tensor *level = td_astype(x, is_wide ? TD_F64 : TD_F32);
    if (!is_integer && (format->kind == TDI_TEXEL_UNORM || format->kind == TDI_TEXEL_SNORM)) {
        level = td_multiply(level, td_scalar(context, (double)greatest));
        if (least) least = -greatest;
    }
    if (!is_integer) level = td_where(td_isnan(level), td_scalar(context, 0), td_round(level));
    return td_astype(td_minimum(td_maximum(level, td_scalar(context, (double)least)),
                                td_scalar(context, (double)greatest)),
                     result);
}

double tdi_texel_opaque(const tdi_texel_format *format) {
    bool is_normalized = format->kind == TDI_TEXEL_UNORM || format->kind == TDI_TEXEL_SNORM;
    return is_normalized ? (double)greatest_code(format, 3) : 1;
}

td_tensor *tdi_texels_encode(td_tensor *x, const tdi_texel_format *format) {
    TDI_ACCEPT("to_texture", x);
    td_context *context = x->context;
    if (format->kind == TDI_TEXEL_FLOAT) return td_astype(x, format->dtype);
    if (format->lanes == format->channels) return td_astype(code_of(x, format, 0), format->dtype);
    int64_t given = td_dim(x, -1);
    bool lacks_alpha = format->channels == 4 && given < 4;
    td_tensor *texels =
        word(context, lacks_alpha ? (int64_t)tdi_texel_opaque(format) << shift_of(format, 3) : 0);
    for (int channel = 0; channel < format->channels - lacks_alpha; channel++) {
        int64_t from = given == 1 ? 0 : channel;
        td_tensor *code = td_astype(code_of(td_slice(x, -1, from, from + 1, 1), format, channel), TD_U32);
        if (is_signed(format)) code = td_bitwise_and(code, word(context, mask_of(format->bits[channel])));
        texels = td_bitwise_or(texels, td_bitwise_left_shift(code, word(context, shift_of(format, channel))));
    }
    return td_astype(texels, format->dtype);
}
