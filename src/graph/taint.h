// Why the contents of a storage may be wrong. A taint passes from a kernel's inputs to its outputs.
#pragma once

#include "base/error.h"

enum { TDI_FAULT_SLOTS = 4096 };

/// A set of fault slots (run/faults.h). Words from `count` on may hold anything, and the last before is not
/// 0.
typedef struct {
    uint32_t count;
    uint64_t words[TDI_FAULT_SLOTS / 64];
} tdi_checks;

typedef struct {
    tdi_failure *failure; ///< A fault that is known.
    tdi_checks checks;    ///< Those that it depends on, and that nobody has read yet.
} tdi_taint;

static inline bool tdi_checks_have(const tdi_checks *checks, uint32_t slot) {
    return slot / 64 < checks->count && checks->words[slot / 64] >> slot % 64 & 1;
}

static inline void tdi_checks_add(tdi_checks *checks, uint32_t slot) {
    while (checks->count <= slot / 64) checks->words[checks->count++] = 0;
    checks->words[slot / 64] |= 1ull << slot % 64;
}

static inline void tdi_checks_unite(tdi_checks *checks, const tdi_checks *others) {
    while (checks->count < others->count) checks->words[checks->count++] = 0;
    for (uint32_t i = 0; i < others->count; i++) checks->words[i] |= others->words[i];
}

/// Returns whether the two had any in common.
static inline bool tdi_checks_remove(tdi_checks *checks, const tdi_checks *others) {
    uint64_t common = 0;
    for (uint32_t i = 0; i < checks->count && i < others->count; i++) {
        common |= checks->words[i] & others->words[i];
        checks->words[i] &= ~others->words[i];
    }
    while (checks->count && !checks->words[checks->count - 1]) checks->count--;
    return common;
}

/// These two take no reference to a failure.
static inline void tdi_taint_clear(tdi_taint *taint) {
    taint->failure = NULL;
    taint->checks.count = 0;
}

static inline void tdi_taint_merge(tdi_taint *taint, const tdi_taint *other) {
    tdi_checks_unite(&taint->checks, &other->checks);
    if (!taint->failure) taint->failure = other->failure;
}
