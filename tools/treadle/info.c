// treadle info
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "command.h"

static const char *const backends[] = {[TD_BACKEND_WEBGPU] = "webgpu", [TD_BACKEND_CPU] = "cpu"};
static const char *const graphics_apis[] = {
    [TD_GRAPHICS_API_VULKAN] = "vulkan",
    [TD_GRAPHICS_API_METAL] = "metal",
    [TD_GRAPHICS_API_D3D12] = "d3d12",
    [TD_GRAPHICS_API_BROWSER] = "browser",
};
static const struct {
    td_feature bit;
    const char *name;
} features[] = {
    {TD_FEATURE_F16, "f16"},
    {TD_FEATURE_F64, "f64"},
    {TD_FEATURE_SUBGROUPS, "subgroups"},
    {TD_FEATURE_TIMESTAMPS, "timestamps"},
    {TD_FEATURE_SUBGROUP_MATRIX, "subgroup_matrix"},
};

#define WORD(table, index) ((size_t)(index) < COUNT(table) && (table)[index] ? (table)[index] : "")

enum { KEY_COLUMNS = 23 };

typedef struct {
    bool json, has_fields, failed;
} report;

static void begin_field(report *out, const char *key) {
    if (out->json)
        printf("%s\n  \"%s\": ", out->has_fields ? "," : "{", key);
    else
        printf("%s%-*s", out->has_fields ? "\n" : "", KEY_COLUMNS, key);
    out->has_fields = true;
}

static void print_text(report *out, const char *key, const char *value) {
    if (!out->json && !value[0]) return;
    begin_field(out, key);
    if (out->json)
        out->failed |= !print_json_string(value);
    else
        fputs(escaped(value).text, stdout);
}

static void print_limit(report *out, const char *key, uint64_t value) {
    begin_field(out, key);
    printf("%" PRIu64, value);
    if (!out->json && strstr(key, "_bytes")) printf(" (%s)", shown_bytes(value).text);
}

static void print_features(report *out, uint32_t bits) {
    const char *quote = out->json ? "\"" : "", *separator = "";
    begin_field(out, "features");
    fputs(out->json ? "[" : bits ? "" : "none", stdout);
    for (size_t i = 0; i < COUNT(features); i++) {
        if (!(bits & features[i].bit)) continue;
        printf("%s%s%s%s", separator, quote, features[i].name, quote);
        separator = ", ";
    }
    fputs(out->json ? "]" : "", stdout);
}

int run_info(const arguments *given) {
    td_error error;
    td_context *context = open_context(&error);
    if (!context) return refuse(&error);
    td_device_info info = {.struct_size = sizeof info};
    td_context_info(context, &info);
    td_context_destroy(context);

    report out = {.json = given->options[OPTION_JSON]};
    print_text(&out, "version", td_version());
    print_text(&out, "backend", WORD(backends, info.backend));
    print_text(&out, "fallback_reason", info.fallback_reason);
    print_text(&out, "implementation", info.implementation);
    print_text(&out, "missing_driver", info.missing_driver);
    print_text(&out, "name", info.name);
    print_text(&out, "driver", info.driver);
    print_text(&out, "graphics_api", WORD(graphics_apis, info.graphics_api));
    begin_field(&out, "is_software");
    fputs(info.is_software ? "true" : "false", stdout);
    print_features(&out, info.features);
    print_limit(&out, "buffer_bytes", info.limits.buffer_bytes);
    print_limit(&out, "binding_bytes", info.limits.binding_bytes);
    print_limit(&out, "storage_buffers", info.limits.storage_buffers);
    print_limit(&out, "workgroup_bytes", info.limits.workgroup_bytes);
    print_limit(&out, "workgroup_invocations", info.limits.workgroup_invocations);
    print_limit(&out, "workgroups_per_axis", info.limits.workgroups_per_axis);
    puts(out.json ? "\n}" : "");
    return out.failed ? complain(EXIT_REFUSED, "out of memory") : 0;
}
