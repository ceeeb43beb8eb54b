#include "io/metadata.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/listing.h"

static bool is_signed(td_dtype dtype) { return dtype >= TD_I8 && dtype <= TD_I64; }
static bool is_unsigned(td_dtype dtype) { return dtype >= TD_U8 && dtype <= TD_U64; }
static bool is_float(td_dtype dtype) { return dtype == TD_F32 || dtype == TD_F64; }

static bool holds(const td_metadata *item, td_metadata_kind kind, size_t index) {
    return item && item->kind == kind && index < item->count && item->values;
}

static uint64_t bits_at(const td_metadata *item, size_t index) {
    size_t size = td_dtype_size(item->dtype);
    return tdi_little_endian((const char *)item->values + index * size, size);
}

bool td_metadata_int(const td_metadata *item, size_t index, int64_t *value) {
    if (!holds(item, TD_METADATA_NUMBER, index) || !value) return false;
    uint64_t bits = bits_at(item, index);
    if (is_signed(item->dtype)) {
        uint64_t sign = (uint64_t)1 << (8 * td_dtype_size(item->dtype) - 1);
        *value = (int64_t)((bits ^ sign) - sign);
    } else if (item->dtype == TD_BOOL) {
        *value = bits != 0;
    } else if (is_unsigned(item->dtype) && bits <= INT64_MAX) {
        *value = (int64_t)bits;
    } else {
        return false;
    }
    return true;
}

bool td_metadata_float(const td_metadata *item, size_t index, double *value) {
    if (!holds(item, TD_METADATA_NUMBER, index) || !value) return false;
    int64_t whole;
    if (item->dtype == TD_F32)
        *value = ((const float *)item->values)[index];
    else if (item->dtype == TD_F64)
        *value = ((const double *)item->values)[index];
    else if (item->dtype == TD_U64)
        *value = (double)bits_at(item, index);
    else if (td_metadata_int(item, index, &whole))
        *value = (double)whole;
    else
        return false;
    return true;
}

const char *td_metadata_string(const td_metadata *item, size_t index, size_t *size) {
    if (!holds(item, TD_METADATA_STRING, index)) return NULL;
    const td_string *string = (const td_string *)item->values + index;
    if (size) *size = string->size;
    return string->text;
}

static bool is_valid_at(const td_metadata *item, int depth) {
    if ((item->count > 0 && !item->values) || (!item->is_array && item->count != 1)) return false;
    switch (item->kind) {
    case TD_METADATA_NUMBER:
        return item->dtype == TD_BOOL || is_signed(item->dtype) || is_unsigned(item->dtype) ||
               is_float(item->dtype);
    case TD_METADATA_STRING:
        for (size_t i = 0; i < item->count; i++) {
            const td_string *string = (const td_string *)item->values + i;
            if (string->size > 0 && !string->text) return false;
        }
        return true;
    case TD_METADATA_NESTED:
        if (!item->is_array || depth == TDI_MAX_METADATA_DEPTH) return false;
        for (size_t i = 0; i < item->count; i++) {
            const td_metadata *inner = (const td_metadata *)item->values + i;
            if (!inner->is_array || !is_valid_at(inner, depth + 1)) return false;
        }
        return true;
    }
    return false;
}

bool tdi_metadata_is_valid(const td_metadata *item) { return item && is_valid_at(item, 1); }

// The fewest digits, from the type's usual count up, that read back as the same value.
static void append_float(tdi_text *json, double value, bool single) {
    char digits[32] = "null";
    for (int precision = single ? 6 : 15; isfinite(value) && precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if ((single ? strtof(digits, NULL) : strtod(digits, NULL)) == value) break;
    }
    // The application may have set a locale with a decimal comma.
    char *comma = strchr(digits, ',');
    if (comma) *comma = '.';
    tdi_print(json, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
}

static void append_value(tdi_text *json, const td_metadata *item, size_t index) {
    int64_t whole;
    double real;
    if (item->kind == TD_METADATA_NESTED) {
        tdi_append_metadata_json(json, (const td_metadata *)item->values + index);
    } else if (item->kind == TD_METADATA_STRING) {
        const td_string *string = (const td_string *)item->values + index;
        tdi_append_json_string(json, string->text, string->size);
    } else if (item->dtype == TD_BOOL) {
        tdi_print(json, "%s", bits_at(item, index) ? "true" : "false");
    } else if (td_metadata_int(item, index, &whole)) {
        tdi_print(json, "%" PRId64, whole);
    } else if (item->dtype == TD_U64) {
        tdi_print(json, "%" PRIu64, bits_at(item, index));
    } else if (td_metadata_float(item, index, &real)) {
        append_float(json, real, item->dtype == TD_F32);
    }
}

void tdi_append_metadata_json(tdi_text *json, const td_metadata *item) {
    if (item->is_array) tdi_append(json, "[", 1);
    for (size_t i = 0; i < item->count; i++) {
        if (i > 0) tdi_append(json, ", ", 2);
        append_value(json, item, i);
    }
    if (item->is_array) tdi_append(json, "]", 1);
}

size_t td_metadata_json(const td_metadata *item, char *into, size_t capacity) {
    td_allocator standard = {0};
    tdi_text json = {.allocator = &standard};
    if (tdi_metadata_is_valid(item)) tdi_append_metadata_json(&json, item);
    size_t length = json.failed ? 0 : json.length;
    if (into) snprintf(into, capacity, "%s", length ? json.bytes : "");
    tdi_text_free(&json);
    return length;
}
