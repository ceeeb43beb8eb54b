// A file as a source. One thread copies from the page cache no faster than the device takes uploads, so a few
// threads share each large read, and start on it while the caller uploads the one before.
#include <pthread.h>

#include "base/arith.h"
#include "io/system.h"

enum { DEFAULT_THREADS = 4, MAX_THREADS = 16, SLICE_BYTES = 512 * 1024 };

typedef struct {
    tdi_descriptor descriptor;
    uint64_t offset;
    char *into;
    size_t size;
} request;

struct tdi_readers {
    uint32_t wanted, running; ///< Threads beside the caller's.
    pthread_t threads[MAX_THREADS];
    pthread_mutex_t lock; ///< This and the conditions exist only while threads run.
    pthread_cond_t posted, finished;
    request begun, unclaimed; ///< `begun` has no size once it is finished.
    size_t unfinished;
    int failure;
    bool stopping;
};

typedef struct {
    tdi_descriptor descriptor;
    tdi_readers *readers;
} handle;

static int read_fully(request part) {
    return tdi_descriptor_read(part.descriptor, part.offset, part.into, part.size);
}

// Called, and returns, with the lock held.
static void read_slices(tdi_readers *readers) {
    while (readers->unclaimed.size > 0) {
        request slice = readers->unclaimed;
        if (slice.size > SLICE_BYTES) slice.size = SLICE_BYTES;
        readers->unclaimed.offset += slice.size;
        readers->unclaimed.into += slice.size;
        readers->unclaimed.size -= slice.size;
        pthread_mutex_unlock(&readers->lock);
        int failure = read_fully(slice);
        pthread_mutex_lock(&readers->lock);
        if (failure) readers->failure = failure;
        if ((readers->unfinished -= slice.size) == 0) pthread_cond_signal(&readers->finished);
    }
}

static void *work(void *user) {
    tdi_readers *readers = user;
    pthread_mutex_lock(&readers->lock);
    for (read_slices(readers); !readers->stopping; read_slices(readers))
        pthread_cond_wait(&readers->posted, &readers->lock);
    pthread_mutex_unlock(&readers->lock);
    return NULL;
}

// Threads that cannot be had cost only speed.
static bool start_threads(tdi_readers *readers) {
    if (readers->running > 0) return true;
    *readers = (tdi_readers){.wanted = readers->wanted,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .posted = PTHREAD_COND_INITIALIZER,
                             .finished = PTHREAD_COND_INITIALIZER};
    while (readers->running < readers->wanted &&
           pthread_create(&readers->threads[readers->running], NULL, work, readers) == 0)
        readers->running++;
    return readers->running > 0;
}

// Helps with the read that was begun, and returns its outcome.
static int finish_read(tdi_readers *readers) {
    if (!readers->begun.size) return 0;
    pthread_mutex_lock(&readers->lock);
    read_slices(readers);
    while (readers->unfinished > 0) pthread_cond_wait(&readers->finished, &readers->lock);
    int failure = readers->failure;
    pthread_mutex_unlock(&readers->lock);
    readers->begun.size = 0;
    return failure;
}

// Whether the threads have taken it up, now or before.
static bool begin_read(tdi_readers *readers, request whole) {
    request begun = readers->begun;
    if (begun.descriptor == whole.descriptor && begun.offset == whole.offset && begun.into == whole.into &&
        begun.size == whole.size)
        return true;
    finish_read(readers);
    if (whole.size < (size_t)(readers->running ? 1 : 4) * SLICE_BYTES || !start_threads(readers))
        return false;
    pthread_mutex_lock(&readers->lock);
    readers->begun = readers->unclaimed = whole;
    readers->unfinished = whole.size;
    readers->failure = 0;
    pthread_cond_broadcast(&readers->posted);
    pthread_mutex_unlock(&readers->lock);
    return true;
}

tdi_readers *tdi_readers_create(tdi_arena *arena, uint32_t threads) {
    tdi_readers *readers = TDI_NEW(arena, tdi_readers, 1);
    int64_t count = threads ? threads : tdi_min(tdi_processor_count(), DEFAULT_THREADS);
    if (readers) readers->wanted = (uint32_t)(tdi_min(tdi_max(count, 1), MAX_THREADS) - 1);
    return readers;
}

void tdi_readers_rest(tdi_readers *readers) {
    if (!readers || readers->running == 0) return;
    finish_read(readers);
    pthread_mutex_lock(&readers->lock);
    readers->stopping = true;
    pthread_cond_broadcast(&readers->posted);
    pthread_mutex_unlock(&readers->lock);
    while (readers->running > 0) pthread_join(readers->threads[--readers->running], NULL);
    pthread_cond_destroy(&readers->posted);
    pthread_cond_destroy(&readers->finished);
    pthread_mutex_destroy(&readers->lock);
}

static td_status read_at(void *user, uint64_t offset, void *into, size_t size, td_error *error) {
    handle *file = user;
    request whole = {file->descriptor, offset, into, size};
    int failure = begin_read(file->readers, whole) ? finish_read(file->readers) : read_fully(whole);
    if (failure == TDI_ENDED_EARLY)
        return tdi_fail(error, TD_ERROR_IO, "the file was truncated after it was opened");
    return failure ? tdi_fail_system(error, "read it", failure) : TD_OK;
}

static void anticipate(void *user, uint64_t offset, void *into, size_t size) {
    handle *file = user;
    begin_read(file->readers, (request){file->descriptor, offset, into, size});
}

static void close_handle(void *user) { tdi_descriptor_close(((handle *)user)->descriptor); }

td_status tdi_open_path(tdi_arena *arena, tdi_readers *readers, tdi_source *source, td_error *error) {
    handle *file = TDI_NEW(arena, handle, 1);
    if (!file) return tdi_fail_memory(error, "open");
    file->readers = readers;
    uint64_t size;
    int failure = tdi_descriptor_open(source->name, &file->descriptor, &size);
    if (failure == TDI_NOT_REGULAR)
        return tdi_fail(error, TD_ERROR_IO, "not a regular file; save a pipe's content to a file first");
    if (failure) return tdi_fail_system(error, "open it", failure);
    *source = (tdi_source){source->name, size, NULL, read_at, file, close_handle, anticipate};
    return TD_OK;
}
