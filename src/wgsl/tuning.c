#include "wgsl/tuning.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/arith.h"

enum { SOFTWARE, GENERIC, NVIDIA, COLUMN_COUNT };

static const char *const column_names[COLUMN_COUNT] = {"software", "generic", "nvidia"};

static const tdi_tuning columns[COLUMN_COUNT] = {
#define TUNE(name, least, most, software, generic, nvidia)                                                   \
    [SOFTWARE].name = (software), [GENERIC].name = (generic), [NVIDIA].name = (nvidia),
#include "wgsl/tuning.def"
#undef TUNE
};

static const struct {
    const char *name;
    size_t offset;
    int32_t least, most;
} knobs[] = {
#define TUNE(name, least, most, software, generic, nvidia) {#name, offsetof(tdi_tuning, name), least, most},
#include "wgsl/tuning.def"
#undef TUNE
};

// Settings that a release knew by another name.
static const struct {
    const char *former, *name;
} renamed[] = {
#define TUNE(...)
#undef RENAMED
#define RENAMED(former, name) {#former, #name},
#include "wgsl/tuning.def"
#undef TUNE
};

static bool is_named(const char *entry, const char *name) {
    size_t length = strcspn(entry, "=,");
    return strncmp(entry, name, length) == 0 && !name[length];
}

static bool names_knob(const char *entry, const char *name) {
    for (size_t i = 0; i < TDI_COUNT(renamed); i++)
        if (is_named(entry, renamed[i].former)) entry = renamed[i].name;
    return is_named(entry, name);
}

static void apply(tdi_tuning *tuning, const char *entry) {
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (is_named(entry, column_names[column])) *tuning = columns[column];
    const char *equals = entry + strcspn(entry, "=,");
    for (size_t knob = 0; *equals == '=' && knob < TDI_COUNT(knobs); knob++) {
        if (!names_knob(entry, knobs[knob].name)) continue;
        int64_t asked = tdi_min(tdi_max(strtol(equals + 1, NULL, 10), knobs[knob].least), knobs[knob].most);
        int32_t value = asked ? (int32_t)tdi_power_below(asked) : 0;
        memcpy((char *)tuning + knobs[knob].offset, &value, sizeof value);
    }
}

tdi_tuning tdi_tuning_for(const td_device_info *device) {
    tdi_tuning tuning = columns[device->is_software                      ? SOFTWARE
                                : device->vendor_id == TDI_NVIDIA_VENDOR ? NVIDIA
                                                                         : GENERIC];
    for (const char *entry = getenv("TREADLE_TUNING"); entry && *entry;) {
        apply(&tuning, entry);
        entry += strcspn(entry, ",");
        entry += *entry == ',';
    }
    return tuning;
}
