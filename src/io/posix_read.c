// Reading files and folders on POSIX systems.
#ifndef _WIN32
#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/system.h"

td_status tdi_fail_system(td_error *error, const char *action, int number) {
    char reason[128] = "unknown error";
    (void)strerror_r(number, reason, sizeof reason);
    return tdi_fail(error, TD_ERROR_IO, "cannot %s: %s", action, reason);
}

int64_t tdi_processor_count(void) { return sysconf(_SC_NPROCESSORS_ONLN); }

int tdi_descriptor_open(const char *path, tdi_descriptor *descriptor, uint64_t *size) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    int opened = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (opened < 0) return errno;
    struct stat facts;
    if (fstat(opened, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        close(opened);
        return TDI_NOT_REGULAR;
    }
    *descriptor = opened;
    *size = (uint64_t)facts.st_size;
    return 0;
}

int tdi_descriptor_read(tdi_descriptor descriptor, uint64_t offset, char *into, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread((int)descriptor, into + done, size - done, (off_t)(offset + done));
        if (got == 0) return TDI_ENDED_EARLY;
        if (got < 0 && errno != EINTR) return errno;
        if (got > 0) done += (size_t)got;
    }
    return 0;
}

void tdi_descriptor_close(tdi_descriptor descriptor) { close((int)descriptor); }

td_status tdi_list_folder(const char *path, void (*visit)(void *user, const char *name), void *user,
                          td_error *error) {
    DIR *folder = opendir(path);
    if (!folder) return tdi_fail_system(error, "list it", errno);
    for (struct dirent *entry; (entry = readdir(folder));) visit(user, entry->d_name);
    closedir(folder);
    return TD_OK;
}
#endif
