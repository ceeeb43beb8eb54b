// Each format's comment lists the fields of its block, with their sizes in bytes.
#include "cpu/quant.h"

#include <math.h>
#include <string.h>

static float half_at(const uint8_t *bytes) {
    uint32_t magnitude = bytes[0] | (uint32_t)(bytes[1] & 0x7f) << 8;
    uint32_t bits = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000u : 0x38000000u);
    float value;
    memcpy(&value, &bits, sizeof value);
    if (magnitude < 0x400) value = (float)magnitude * 0x1p-24f;
    return bytes[1] & 0x80 ? -value : value;
}

// Field `index`, of `bits` bits. Each run of `span` bytes holds `span` fields in its lowest bits, the
// next `span` fields in the bits above them, and so on.
static inline int field(const uint8_t *bytes, unsigned bits, unsigned span, unsigned index) {
    unsigned planes = 8 / bits, plane = index / span;
    return bytes[plane / planes * span + index % span] >> (plane % planes * bits) & ((1 << bits) - 1);
}

// scale 2, codes 16
static void dequantize_q4_0(const uint8_t *block, float *values) {
    float scale = half_at(block);
    for (unsigned i = 0; i < 32; i++) values[i] = scale * (float)(field(block + 2, 4, 16, i) - 8);
}

// scale 2, minimum 2, codes 16
static void dequantize_q4_1(const uint8_t *block, float *values) {
    float scale = half_at(block), minimum = half_at(block + 2);
    for (unsigned i = 0; i < 32; i++) values[i] = scale * (float)field(block + 4, 4, 16, i) + minimum;
}

// top bits 4, low bits 16
static inline int five_bit_code(const uint8_t *codes, unsigned index) {
    return field(codes, 1, 1, index) << 4 | field(codes + 4, 4, 16, index);
}

// scale 2, codes 20
static void dequantize_q5_0(const uint8_t *block, float *values) {
    float scale = half_at(block);
    for (unsigned i = 0; i < 32; i++) values[i] = scale * (float)(five_bit_code(block + 2, i) - 16);
}

// scale 2, minimum 2, codes 20
static void dequantize_q5_1(const uint8_t *block, float *values) {
    float scale = half_at(block), minimum = half_at(block + 2);
    for (unsigned i = 0; i < 32; i++) values[i] = scale * (float)five_bit_code(block + 4, i) + minimum;
}

// scale 2, signed codes 32
static void dequantize_q8_0(const uint8_t *block, float *values) {
    float scale = half_at(block);
    for (unsigned i = 0; i < 32; i++) values[i] = scale * (float)(int8_t)block[2 + i];
}

// group scales and depths 16, codes 64, scale 2, depth 2
static void dequantize_q2_k(const uint8_t *block, float *values) {
    for (unsigned group = 0; group < 16; group++) {
        float scale = half_at(block + 80) * (float)(block[group] & 15);
        float depth = half_at(block + 82) * (float)(block[group] >> 4);
        for (unsigned i = 16 * group; i < 16 * group + 16; i++)
            values[i] = scale * (float)field(block + 16, 2, 32, i) - depth;
    }
}

// top bits 32, low bits 64, group scales' low bits 8 and top bits 4, scale 2
static void dequantize_q3_k(const uint8_t *block, float *values) {
    for (unsigned group = 0; group < 16; group++) {
        int factor = field(block + 104, 2, 4, group) << 4 | field(block + 96, 4, 8, group);
        float scale = half_at(block + 108) * (float)(factor - 32);
        for (unsigned i = 16 * group; i < 16 * group + 16; i++)
            values[i] = scale * (float)((field(block, 1, 32, i) << 2 | field(block + 32, 2, 32, i)) - 4);
    }
}

// The first four groups have six bits of a byte each. The others have a nibble of the last four bytes,
// below the two bits that those leave free. `which` is 0 for a scale and 1 for a depth.
static float six_bit_factor(const uint8_t *factors, unsigned group, unsigned which) {
    int byte = factors[4 * which + group % 4];
    return (float)(group < 4 ? byte & 63 : byte >> 6 << 4 | field(factors + 8, 4, 4, 4 * which + group % 4));
}

// scale 2, depth 2, group scales and depths 12, top bits 32 (Q5_K only), low bits 128
static inline void dequantize_q4_k_or_q5_k(const uint8_t *block, bool has_top_bits, float *values) {
    const uint8_t *top = block + 16, *low = top + (has_top_bits ? 32 : 0);
    for (unsigned group = 0; group < 8; group++) {
        float scale = half_at(block) * six_bit_factor(block + 4, group, 0);
        float depth = half_at(block + 2) * six_bit_factor(block + 4, group, 1);
        for (unsigned i = 32 * group; i < 32 * group + 32; i++) {
            int code = (has_top_bits ? field(top, 1, 32, i) << 4 : 0) | field(low, 4, 32, i);
            values[i] = scale * (float)code - depth;
        }
    }
}

// low bits 128, top bits 64, signed group scales 16, scale 2
static void dequantize_q6_k(const uint8_t *block, float *values) {
    for (unsigned group = 0; group < 16; group++) {
        float scale = half_at(block + 208) * (float)(int8_t)block[192 + group];
        for (unsigned i = 16 * group; i < 16 * group + 16; i++)
            values[i] = scale * (float)((field(block + 128, 2, 32, i) << 4 | field(block, 4, 64, i)) - 32);
    }
}

static const int8_t iq4_table[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static void look_up(const uint8_t *indices, const int8_t *table, float scale, float *values) {
    for (unsigned i = 0; i < 32; i++) values[i] = scale * (float)table[field(indices, 4, 16, i)];
}

// scale 2, indices 16
static void dequantize_iq4_nl(const uint8_t *block, float *values) {
    look_up(block + 2, iq4_table, half_at(block), values);
}

// scale 2, group scales' top bits 2 and low bits 4, indices 128
static void dequantize_iq4_xs(const uint8_t *block, float *values) {
    for (unsigned group = 0; group < 8; group++) {
        int factor = field(block + 2, 2, 1, group) << 4 | field(block + 4, 4, 1, group);
        look_up(block + 8 + 16 * group, iq4_table, half_at(block) * (float)(factor - 32),
                values + 32 * group);
    }
}

// exponent 1, four-bit floats 16
static void dequantize_mxfp4(const uint8_t *block, float *values) {
    static const int8_t doubled[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    look_up(block + 1, doubled, ldexpf(1, block[0] - 128), values);
}

void tdi_cpu_dequantize(td_dtype dtype, const void *block, float *values) {
    switch (dtype) {
    case TD_Q4_0: dequantize_q4_0(block, values); break;
    case TD_Q4_1: dequantize_q4_1(block, values); break;
    case TD_Q5_0: dequantize_q5_0(block, values); break;
    case TD_Q5_1: dequantize_q5_1(block, values); break;
    case TD_Q8_0: dequantize_q8_0(block, values); break;
    case TD_Q2_K: dequantize_q2_k(block, values); break;
    case TD_Q3_K: dequantize_q3_k(block, values); break;
    case TD_Q4_K: dequantize_q4_k_or_q5_k(block, false, values); break;
    case TD_Q5_K: dequantize_q4_k_or_q5_k(block, true, values); break;
    case TD_Q6_K: dequantize_q6_k(block, values); break;
    case TD_IQ4_NL: dequantize_iq4_nl(block, values); break;
    case TD_IQ4_XS: dequantize_iq4_xs(block, values); break;
    case TD_MXFP4: dequantize_mxfp4(block, values); break;
    default: break;
    }
}
