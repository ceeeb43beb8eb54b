// Error scopes, and wgpu's many-lined reports turned into one message and a line number.
#include <stdlib.h>
#include <string.h>

#include "gpu/webgpu/native.h"

int tdi_string_length(WGPUStringView text) {
    return !text.data ? 0 : (int)(text.length == WGPU_STRLEN ? strlen(text.data) : text.length);
}

size_t tdi_utf8_prefix(const char *text) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text, *at = bytes;
    while (*at) {
        int more = *at < 0x80 ? 0 : *at < 0xc0 ? -1 : *at < 0xe0 ? 1 : *at < 0xf0 ? 2 : *at < 0xf8 ? 3 : -1;
        if (more < 0) break;
        uint32_t code = more ? *at & (0x3fu >> more) : *at;
        int seen = 0;
        while (seen < more && (at[seen + 1] & 0xc0) == 0x80) code = code << 6 | (at[++seen] & 0x3f);
        if (seen < more || code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) break;
        at += more + 1;
    }
    return (size_t)(at - bytes);
}

WGPUStringView tdi_label(const char *text) {
    return text ? (WGPUStringView){text, tdi_utf8_prefix(text)} : (WGPUStringView){NULL, WGPU_STRLEN};
}

typedef struct {
    const char *begin, *end;
} span;

static span trimmed(span text) {
    while (text.begin < text.end && (*text.begin == ' ' || *text.begin == '\t')) text.begin++;
    while (text.begin < text.end && (text.end[-1] == ' ' || text.end[-1] == '\r')) text.end--;
    return text;
}

static const char *find(span text, const char *word) {
    size_t length = strlen(word);
    for (const char *at = text.begin; (size_t)(text.end - at) >= length; at++)
        if (memcmp(at, word, length) == 0) return at;
    return NULL;
}

static bool starts_with(span text, const char *word) { return find(text, word) == text.begin; }

typedef struct {
    WGPUErrorType type;
    uint32_t line;
    size_t length;
    char text[600];
} report;

static void add_sentence(report *into, span text) {
    size_t length = (size_t)(text.end - text.begin), room = sizeof into->text - into->length;
    char sentence[sizeof into->text];
    if (!length || length + 3 > room) return;
    memcpy(sentence, text.begin, length);
    sentence[length] = '\0';
    if (find((span){into->text, into->text + into->length}, sentence)) return;
    if (into->length) memcpy(into->text + into->length, "; ", 2), into->length += 2;
    memcpy(into->text + into->length, sentence, length + 1);
    into->length += length;
}

// naga quotes source as "12 | code", and marks the cause with carets on the next line. Where it marks
// several places, the last is the innermost.
static void read_report(report *into, span text) {
    static const char bar[] = "\xe2\x94\x82", corner[] = "\xe2\x94\x8c", dot[] = "\xc2\xb7";
    uint32_t quoted = 0;
    for (const char *end; text.begin < text.end; text.begin = end < text.end ? end + 1 : end) {
        end = find(text, "\n");
        if (!end) end = text.end;
        span line = trimmed((span){text.begin, end});
        const char *after;
        if (find(line, bar) && *line.begin >= '0' && *line.begin <= '9') {
            quoted = (uint32_t)strtoul(line.begin, NULL, 10);
            if (!into->line) into->line = quoted;
        } else if (starts_with(line, bar)) {
            if (!(after = find(line, "^"))) continue;
            if (!find(line, "\xe2\x95\xb0")) into->line = quoted;
            while (after < line.end && (*after == '^' || *after == '-')) after++;
            if (!find(line, "naga::")) add_sentence(into, trimmed((span){after, line.end}));
        } else if (starts_with(line, "Shader ") && (after = find(line, " error: "))) {
            add_sentence(into, (span){after + strlen(" error: "), line.end});
        } else if (starts_with(line, "= ")) {
            add_sentence(into, (span){line.begin + 2, line.end});
        } else if (!starts_with(line, corner) && !starts_with(line, dot) && !starts_with(line, "In wgpu") &&
                   !starts_with(line, "Validation Error") && !starts_with(line, "Caused by")) {
            add_sentence(into, line);
        }
    }
}

static void keep_report(WGPUPopErrorScopeStatus status, WGPUErrorType type, WGPUStringView message,
                        void *user, void *unused) {
    (void)unused;
    report *into = user;
    if (status != WGPUPopErrorScopeStatus_Success || type == WGPUErrorType_NoError) return;
    if (into->type != WGPUErrorType_NoError) return;
    into->type = type;
    if (message.data) read_report(into, (span){message.data, message.data + tdi_string_length(message)});
}

// Treadle's own calls are all within scopes, so these are the mistakes of an application that borrows the
// device. Without a callback they would end the process.
void tdi_native_on_uncaptured(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                              void *user, void *unused) {
    (void)device;
    const tdi_native *native = user;
    if (!native->error_handler) return;
    report caught = {.type = WGPUErrorType_NoError};
    keep_report(WGPUPopErrorScopeStatus_Success, type, message, &caught, unused);
    td_error error;
    tdi_fail(&error, type == WGPUErrorType_OutOfMemory ? TD_ERROR_MEMORY : TD_ERROR_DEVICE, "device: %s",
             caught.text);
    native->error_handler(native->error_user, &error);
}

static span line_of(const char *text, uint32_t line) {
    while (line-- > 1 && strchr(text, '\n')) text = strchr(text, '\n') + 1;
    return trimmed((span){text, text + strcspn(text, "\n")});
}

void tdi_scope_open(tdi_native *native) {
    if (native->lock) native->lock(native->lock_user, true);
    wgpuDevicePushErrorScope(native->device, WGPUErrorFilter_Validation);
    wgpuDevicePushErrorScope(native->device, WGPUErrorFilter_OutOfMemory);
}

td_status tdi_scope_close(tdi_native *native, const char *op, const char *wgsl, td_error *error) {
    report caught;
    caught.type = WGPUErrorType_NoError;
    caught.line = 0, caught.length = 0, caught.text[0] = '\0';
    // wgpu-native answers before it returns.
    WGPUPopErrorScopeCallbackInfo answer = {
        .mode = WGPUCallbackMode_AllowSpontaneous, .callback = keep_report, .userdata1 = &caught};
    wgpuDevicePopErrorScope(native->device, answer);
    wgpuDevicePopErrorScope(native->device, answer);
    if (native->lock) native->lock(native->lock_user, false);

    // wgpu reports a loss as a validation error, even to a device that has a callback for it.
    if (strstr(caught.text, "device is lost")) {
        td_error loss;
        tdi_fail(&loss, TD_ERROR_DEVICE_LOST, "the device was lost");
        tdi_device_fail(&native->base, &loss);
    }
    TDI_TRY(tdi_device_check(&native->base, error));
    if (caught.type == WGPUErrorType_NoError) return TD_OK;
    if (caught.type == WGPUErrorType_OutOfMemory || strstr(caught.text, "Not enough memory"))
        return tdi_fail(error, TD_ERROR_MEMORY, "%s: out of device memory", op);
    if (!wgsl) return tdi_fail(error, TD_ERROR_DEVICE, "%s: %s", op, caught.text);
    span source = line_of(wgsl, caught.line);
    if (caught.line)
        tdi_fail(error, TD_ERROR_COMPILE, "%s: %s, in `%.*s`", op, caught.text,
                 (int)(source.end - source.begin), source.begin);
    else
        tdi_fail(error, TD_ERROR_COMPILE, "%s: %s", op, caught.text);
    if (error) error->line = caught.line;
    return TD_ERROR_COMPILE;
}
