// Reading on POSIX systems. One thread copies from the page cache no faster than the device takes uploads,
// so a few threads share each large read, and start on it while the caller uploads the one before.
#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arith.h"
#include "io/system.h"

enum { DEFAULT_THREADS = 4, MAX_THREADS = 16, SLICE_BYTES = 512 * 1024, ENDED_EARLY = -1 };

typedef struct {
    int descriptor;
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
    int descriptor;
    tdi_readers *readers;
} handle;

td_status tdi_fail_system(td_error *error, const char *action, int number) {
    char reason[128] = "unknown error";
    (void)strerror_r(number, reason, sizeof reason);
    return tdi_fail(error, TD_ERROR_IO, "cannot %s: %s", action, reason);
}

// Returns 0, errno or ENDED_EARLY.
static int read_fully(request part) {
    for (size_t done = 0; done < part.size;) {
        ssize_t got = pread(part.descriptor, part.into + done, part.size - done, (off_t)(part.offset + done));
        if (got == 0) return ENDED_EARLY;
        if (got < 0 && errno != EINTR) return errno;
        if (got > 0) done += (size_t)got;
    }
    return 0;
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
    int64_t count = threads ? threads : tdi_min(sysconf(_SC_NPROCESSORS_ONLN), DEFAULT_THREADS);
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
    if (failure == ENDED_EARLY)
        return tdi_fail(error, TD_ERROR_IO, "the file was truncated after it was opened");
    return failure ? tdi_fail_system(error, "read it", failure) : TD_OK;
}

static void anticipate(void *user, uint64_t offset, void *into, size_t size) {
    handle *file = user;
    begin_read(file->readers, (request){file->descriptor, offset, into, size});
}

static void close_handle(void *user) { close(((handle *)user)->descriptor); }

td_status tdi_open_path(tdi_arena *arena, tdi_readers *readers, tdi_source *source, td_error *error) {
    handle *file = TDI_NEW(arena, handle, 1);
    if (!file) return tdi_fail_memory(error, "open");
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    *file = (handle){open(source->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK), readers};
    if (file->descriptor < 0) return tdi_fail_system(error, "open it", errno);
    struct stat facts;
    if (fstat(file->descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        close(file->descriptor);
        return tdi_fail(error, TD_ERROR_IO, "not a regular file; save a pipe's content to a file first");
    }
    *source =
        (tdi_source){source->name, (uint64_t)facts.st_size, NULL, read_at, file, close_handle, anticipate};
    return TD_OK;
}

bool tdi_is_folder(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

td_status tdi_list_folder(const char *path, void (*visit)(void *user, const char *name), void *user,
                          td_error *error) {
    DIR *folder = opendir(path);
    if (!folder) return tdi_fail_system(error, "list it", errno);
    for (struct dirent *entry; (entry = readdir(folder));) visit(user, entry->d_name);
    closedir(folder);
    return TD_OK;
}

size_t tdi_folder_length(const char *path) {
    const char *separator = strrchr(path, '/');
    return separator ? (size_t)(separator - path) + 1 : 0;
}
