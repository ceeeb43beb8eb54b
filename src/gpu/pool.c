// Buffers: a pool of whole ones in size classes, within a budget.
#include <stdio.h>

#include "gpu/state.h"

enum {
    USUAL_USAGE = TDI_USAGE_STORAGE | TDI_USAGE_COPY_SRC | TDI_USAGE_COPY_DST,
    SMALLEST_CLASS = 256,
    CLASSES_PER_DOUBLING = 8,
    LARGEST_NEVER_EXACT = 4096,
    LONGEST_SEARCH = 32,
    POOL_ALLOWANCE = 256 << 20,
};

static uint64_t class_size(uint64_t size) {
    if (size <= SMALLEST_CLASS) return SMALLEST_CLASS;
    return (uint64_t)tdi_round_up((int64_t)size, tdi_power_below((int64_t)size) / CLASSES_PER_DOUBLING);
}

static tdi_link *class_of(tdi_gpu *gpu, uint64_t size) {
    size = class_size(size);
    int doubling = 63 - __builtin_clzll(size);
    uint64_t step = (size >> (doubling - 3)) % CLASSES_PER_DOUBLING;
    return &gpu->pool.classes[(uint64_t)doubling * CLASSES_PER_DOUBLING + step];
}

void tdi_pool_start(tdi_gpu *gpu) {
    for (size_t i = 0; i < TDI_POOL_CLASSES; i++) tdi_link_clear(&gpu->pool.classes[i]);
    tdi_link_clear(&gpu->pool.by_age);
}

static tdi_block *new_block(tdi_gpu *gpu, td_error *error) {
    tdi_block *block = tdi_alloc(gpu->allocator, sizeof *block);
    if (!block) return tdi_fail_memory(error, "buffer"), NULL;
    block->serial = ++gpu->pool.serial;
    block->references = 1;
    tdi_link_clear(&block->groups);
    return block;
}

static void destroy(tdi_gpu *gpu, tdi_block *block) {
    if (tdi_batch_uses(gpu, block->batch)) tdi_batch_submit(gpu);
    tdi_groups_forget(gpu, block);
    gpu->device->calls->release(gpu->device, TD_OBJECT_BUFFER, block->buffer.handle);
    tdi_free(gpu->allocator, block);
}

static void leave_pool(tdi_gpu *gpu, tdi_block *block) {
    tdi_link_remove(&block->in_class);
    tdi_link_remove(&block->in_pool);
    gpu->stats->bytes_pooled -= block->buffer.size;
}

// Keeping the front of a class in order of creation gives a repeated step the same buffers each time,
// and so the same bind groups.
static void join_pool(tdi_gpu *gpu, tdi_block *block) {
    tdi_link *head = class_of(gpu, block->buffer.size), *place = head->next;
    for (int i = 0; i < LONGEST_SEARCH && place != head; i++, place = place->next)
        if (TDI_OWNER(place, tdi_block, in_class)->serial > block->serial) break;
    tdi_link_before(place, &block->in_class);
    tdi_link_before(&gpu->pool.by_age, &block->in_pool);
    gpu->stats->bytes_pooled += block->buffer.size;
}

static void shrink_pool(tdi_gpu *gpu, uint64_t keep_bytes) {
    while (gpu->stats->bytes_pooled > keep_bytes) {
        tdi_block *oldest = TDI_OWNER(gpu->pool.by_age.next, tdi_block, in_pool);
        leave_pool(gpu, oldest);
        destroy(gpu, oldest);
    }
}

void tdi_gpu_trim(tdi_gpu *gpu, uint64_t keep_bytes) {
    shrink_pool(gpu, keep_bytes);
    if (keep_bytes == 0) tdi_downloads_trim(gpu);
}

static uint64_t room_in_budget(const tdi_gpu *gpu) {
    uint64_t budget = gpu->pool.budget, live = gpu->stats->bytes_live;
    return !budget ? UINT64_MAX : budget > live ? budget - live : 0;
}

void tdi_gpu_set_budget(tdi_gpu *gpu, uint64_t bytes) {
    gpu->pool.budget = bytes;
    shrink_pool(gpu, room_in_budget(gpu));
}

// The driver gets memory back only once the work that uses it has ended.
static void reclaim(tdi_gpu *gpu) {
    td_device *device = gpu->device;
    tdi_batch_submit(gpu);
    tdi_gpu_trim(gpu, 0);
    if (device->calls->wait && tdi_gpu_check(gpu, NULL) == TD_OK) device->calls->wait(device, NULL);
}

tdi_block *tdi_block_create(tdi_gpu *gpu, uint64_t size, uint32_t usage, const char *label, td_error *error) {
    if (tdi_gpu_check(gpu, error) != TD_OK) return NULL;
    tdi_block *block = new_block(gpu, error);
    if (!block) return NULL;
    void *handle = gpu->device->calls->create_buffer(gpu->device, size, usage, label, error);
    if (!handle) return tdi_free(gpu->allocator, block), NULL;
    block->buffer = (tdi_buffer){.handle = handle, .size = size, .usage = usage};
    gpu->stats->buffers_created++;
    return block;
}

static tdi_block *take_pooled(tdi_gpu *gpu, uint64_t least, uint64_t most, bool for_upload) {
    tdi_link *head = class_of(gpu, least), *link = head;
    for (int i = 0; i < LONGEST_SEARCH; i++) {
        // The batch tends to use the front of the class.
        link = for_upload ? link->previous : link->next;
        if (link == head) break;
        tdi_block *block = TDI_OWNER(link, tdi_block, in_class);
        if (block->buffer.size < least || block->buffer.size > most) continue;
        if (for_upload && block->batch == gpu->batch.id) continue;
        leave_pool(gpu, block);
        block->references = 1;
        return block;
    }
    return NULL;
}

static bool drop_near_miss(tdi_gpu *gpu, uint64_t least) {
    tdi_link *head = class_of(gpu, least), *link = head->next;
    for (int i = 0; i < LONGEST_SEARCH && link != head; i++, link = link->next) {
        tdi_block *block = TDI_OWNER(link, tdi_block, in_class);
        if (block->buffer.size >= least || block->batch == gpu->batch.id) continue;
        leave_pool(gpu, block);
        destroy(gpu, block);
        return true;
    }
    return false;
}

// A buffer that fits one binding must still fit after rounding.
static uint64_t rounded_size(const tdi_gpu *gpu, uint64_t size) {
    const td_limits *limits = &gpu->info.limits;
    uint64_t most = size <= limits->binding_bytes ? limits->binding_bytes : limits->buffer_bytes;
    return class_size(size) < most ? class_size(size) : most;
}

static tdi_block *create_counted(tdi_gpu *gpu, const tdi_buffer_request *request, uint64_t least,
                                 uint64_t size, td_error *error) {
    td_stats *stats = gpu->stats;
    uint64_t room = room_in_budget(gpu);
    if (size > room) size = least;
    if (size > room) {
        tdi_fail(error, TD_ERROR_MEMORY,
                 "a buffer of %" PRIu64 " bytes would pass the memory budget of %" PRIu64
                 ", of which %" PRIu64 " are in use",
                 size, gpu->pool.budget, stats->bytes_live);
        return NULL;
    }
    // Sizes that keep changing would otherwise leave buffers behind in every class.
    uint64_t allowance = gpu->pool.most_live > POOL_ALLOWANCE ? gpu->pool.most_live : POOL_ALLOWANCE;
    shrink_pool(gpu, allowance < room - size ? allowance : room - size);

    td_error cause;
    uint32_t usage = USUAL_USAGE | request->usage;
    tdi_block *block = tdi_block_create(gpu, size, usage, request->label, &cause);
    if (!block && cause.status == TD_ERROR_MEMORY) {
        reclaim(gpu);
        block = tdi_block_create(gpu, least, usage, request->label, &cause);
    }
    if (!block) return tdi_pass(error, &cause), NULL;
    block->counted = true;
    return block;
}

static td_status check_size(const tdi_gpu *gpu, uint64_t size, td_error *error) {
    if (size <= gpu->info.limits.buffer_bytes) return TD_OK;
    return tdi_fail(error, TD_ERROR_LIMIT,
                    "a buffer of %" PRIu64 " bytes is past the limit buffer_bytes, %" PRIu64, size,
                    gpu->info.limits.buffer_bytes);
}

tdi_buffer *tdi_buffer_acquire(tdi_gpu *gpu, const tdi_buffer_request *request, td_error *error) {
    if (check_size(gpu, request->size, error) != TD_OK) return NULL;
    uint64_t least = (uint64_t)tdi_round_up(tdi_max((int64_t)request->size, 1), 16);
    uint64_t size = rounded_size(gpu, least);
    bool reusable = gpu->reuse && !request->label && !(request->usage & ~(uint32_t)USUAL_USAGE);
    tdi_block *block = reusable ? take_pooled(gpu, least, size, request->for_upload) : NULL;
    // Saving a submit is not worth a large buffer more, or passing the budget.
    if (!block && reusable && request->for_upload && (size > POOL_ALLOWANCE / 256 || gpu->pool.budget))
        block = take_pooled(gpu, least, size, false);
    if (!block) {
        // A pooled buffer that is nearly large enough shows that sizes vary here, so exact ones would pile
        // up.
        bool sizes_vary = reusable && drop_near_miss(gpu, least);
        bool exact = request->exact && least > LARGEST_NEVER_EXACT && !sizes_vary;
        block = create_counted(gpu, request, least, exact ? least : size, error);
    }
    if (!block) return NULL;

    td_stats *stats = gpu->stats;
    block->reusable = reusable;
    stats->bytes_live += block->buffer.size;
    if (stats->bytes_live > gpu->pool.most_live) gpu->pool.most_live = stats->bytes_live;
    if (stats->bytes_live + stats->bytes_pooled > stats->bytes_peak)
        stats->bytes_peak = stats->bytes_live + stats->bytes_pooled;
    return &block->buffer;
}

tdi_buffer *tdi_buffer_import(tdi_gpu *gpu, void *handle, td_error *error) {
    tdi_block *block = new_block(gpu, error);
    if (!block) return NULL;
    block->buffer = (tdi_buffer){.handle = handle, .shared = true};
    gpu->device->calls->adopt_buffer(gpu->device, handle, &block->buffer.size, &block->buffer.usage);
    return &block->buffer;
}

tdi_buffer *tdi_buffer_create_shared(tdi_gpu *gpu, uint64_t size, uint32_t usage, const char *label,
                                     td_error *error) {
    if (check_size(gpu, size, error) != TD_OK) return NULL;
    tdi_block *block = tdi_block_create(gpu, size, usage, label, error);
    if (!block) return NULL;
    block->buffer.shared = true;
    return &block->buffer;
}

void *tdi_buffer_give(tdi_gpu *gpu, tdi_buffer *buffer) {
    gpu->device->calls->adopt_buffer(gpu->device, buffer->handle, &buffer->size, &buffer->usage);
    return buffer->handle;
}

void tdi_block_release(tdi_gpu *gpu, tdi_block *block) {
    if (!block || --block->references > 0) return;
    if (block->held_writes) (block->buffer.shared ? tdi_held_apply : tdi_held_drop)(gpu, block);
    if (block->encoded) tdi_encoded_forget(gpu, block, 0, UINT64_MAX);
    if (block->counted) gpu->stats->bytes_live -= block->buffer.size;
    bool fits = block->buffer.size + gpu->stats->bytes_pooled <= room_in_budget(gpu);
    if (block->reusable && !block->buffer.shared && !block->encoded && fits)
        join_pool(gpu, block);
    else
        destroy(gpu, block);
}

void tdi_buffer_release(tdi_gpu *gpu, tdi_buffer *buffer) { tdi_block_release(gpu, tdi_block_of(buffer)); }

tdi_shown tdi_show_usage(uint32_t usage) {
    static const char *const names[] = {"map_read", "map_write", "copy_src", "copy_dst", "index",
                                        "vertex",   "uniform",   "storage",  "indirect", "query_resolve"};
    tdi_shown shown = {"none"};
    size_t used = 0;
    for (size_t bit = 0; bit < TDI_COUNT(names); bit++)
        if (usage >> bit & 1)
            used += (size_t)snprintf(shown.text + used, sizeof shown.text - used, "%s%s", used ? " | " : "",
                                     names[bit]);
    return shown;
}

td_status tdi_buffer_check_usage(const tdi_buffer *buffer, uint32_t needed, const char *op, td_error *error) {
    if ((buffer->usage & needed) == needed) return TD_OK;
    return tdi_fail(error, TD_ERROR_USAGE, "%s: the buffer has the usages %s, and needs %s", op,
                    tdi_show_usage(buffer->usage).text, tdi_show_usage(needed & ~buffer->usage).text);
}
