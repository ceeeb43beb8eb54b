#include "wgsl/quant.h"

#include <stdio.h>
#include <string.h>

#include "wgsl/library.h"

static void instantiate(tdi_text *kernel, const char *file, const char *name) {
    static const char placeholder[] = "SOURCE";
    char path[32];
    snprintf(path, sizeof path, "quant/%s.wgsl", file);
    const char *text = tdi_wgsl_source(path);
    for (const char *next; (next = strstr(text, placeholder)); text = next + strlen(placeholder))
        tdi_print(kernel, "%.*s%s", (int)(next - text), text, name);
    tdi_print(kernel, "%s\n", text);
}

void tdi_wgsl_quant_loads(tdi_text *kernel, td_dtype dtype, bool wide, const char *name) {
    size_t size = td_dtype_size(dtype) | 16;
    tdi_print(kernel, "const %s_ALIGNMENT = %zuu;\n", name, size & -size);
    instantiate(kernel, td_dtype_name(dtype), name);
    instantiate(kernel, "common", name);
    instantiate(kernel, wide ? "wide" : "narrow", name);
}
