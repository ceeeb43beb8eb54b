// Atomic saves on POSIX systems: write beside the target, sync, and rename over it. On Linux a draft has
// no name until it is whole, so that a killed process leaves nothing behind.
#ifndef _WIN32
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/system.h"

enum { NAME_ATTEMPTS = 100, EVERYONE = 0666, PERMISSIONS = 0777 };

struct tdi_replacement {
    const td_allocator *allocator;
    int descriptor;
    bool is_named;
    char target[PATH_MAX], name[PATH_MAX + 64], link[32];
};

static td_status write_at(void *user, uint64_t offset, const void *data, size_t size, td_error *error) {
    const tdi_replacement *draft = user;
    for (size_t done = 0; done < size;) {
        ssize_t put =
            pwrite(draft->descriptor, (const char *)data + done, size - done, (off_t)(offset + done));
        if (put > 0)
            done += (size_t)put;
        else if (put == 0 || errno != EINTR)
            return tdi_fail_system(error, "write it", put ? errno : ENOSPC);
    }
    return TD_OK;
}

static int open_folder(tdi_replacement *draft, int flags) {
    char folder[sizeof draft->name];
    snprintf(folder, sizeof folder, "%.*s.", (int)tdi_folder_length(draft->target), draft->target);
    return open(folder, flags | O_CLOEXEC, EVERYONE);
}

static void open_unnamed(tdi_replacement *draft) {
#ifdef O_TMPFILE
    if ((draft->descriptor = open_folder(draft, O_TMPFILE | O_WRONLY)) < 0) return;
    snprintf(draft->link, sizeof draft->link, "/proc/self/fd/%d", draft->descriptor);
    if (access(draft->link, F_OK) == 0) return;
    close(draft->descriptor);
#endif
    draft->descriptor = -1;
}

// Links an unnamed draft under a name that is free, or creates the draft there.
static td_status give_name(tdi_replacement *draft, td_error *error) {
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        snprintf(draft->name, sizeof draft->name, "%.*s.treadle-%ld-%lx-%d.partial",
                 (int)tdi_folder_length(draft->target), draft->target, (long)getpid(),
                 (unsigned long)(uintptr_t)draft, attempt);
        if (draft->descriptor >= 0)
            draft->is_named = linkat(AT_FDCWD, draft->link, AT_FDCWD, draft->name, AT_SYMLINK_FOLLOW) == 0;
        else
            draft->is_named = (draft->descriptor =
                                   open(draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, EVERYONE)) >= 0;
        if (draft->is_named || errno != EEXIST) break;
    }
    return draft->is_named ? TD_OK : tdi_fail_system(error, "create it", errno);
}

static td_status open_draft(tdi_replacement *draft, const char *path, td_error *error) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT) return tdi_fail_system(error, "create it", errno);
    if (exists && !S_ISREG(old.st_mode))
        return tdi_fail(error, TD_ERROR_IO, "it is %s, not a regular file",
                        S_ISDIR(old.st_mode) ? "a folder" : "a device or a pipe");
    // As an ordinary write would, follow a symbolic link and respect a read-only file.
    if (exists && (access(path, W_OK) != 0 || !realpath(path, draft->target)))
        return tdi_fail_system(error, "replace it", errno);
    if (!exists && snprintf(draft->target, sizeof draft->target, "%s", path) >= (int)sizeof draft->target)
        return tdi_fail_system(error, "create it", ENAMETOOLONG);
    open_unnamed(draft);
    if (draft->descriptor < 0) TDI_TRY(give_name(draft, error));
    // Some file systems have no permissions to set.
    if (exists) (void)fchmod(draft->descriptor, old.st_mode & PERMISSIONS);
    return TD_OK;
}

tdi_replacement *tdi_replacement_create(const td_allocator *allocator, const char *path, tdi_sink *sink,
                                        td_error *error) {
    tdi_replacement *draft = tdi_alloc(allocator, sizeof *draft);
    if (!draft) {
        tdi_fail_memory(error, "save");
        return NULL;
    }
    draft->allocator = allocator;
    draft->descriptor = -1;
    *sink = (tdi_sink){write_at, draft, 0};
    if (open_draft(draft, path, error) == TD_OK) return draft;
    tdi_replacement_destroy(draft);
    return NULL;
}

td_status tdi_replacement_finish(tdi_replacement *draft, td_error *error) {
    return fsync(draft->descriptor) == 0 || errno == EINVAL ? TD_OK
                                                            : tdi_fail_system(error, "write it", errno);
}

td_status tdi_replacement_publish(tdi_replacement *draft, td_error *error) {
    if (!draft->is_named) TDI_TRY(give_name(draft, error));
    if (rename(draft->name, draft->target) != 0) return tdi_fail_system(error, "replace it", errno);
    draft->is_named = false;
    // The file is in place either way; this only makes the new name outlast a power cut.
    int folder = open_folder(draft, O_RDONLY);
    if (folder >= 0) {
        (void)fsync(folder);
        close(folder);
    }
    return TD_OK;
}

void tdi_replacement_destroy(tdi_replacement *draft) {
    if (!draft) return;
    if (draft->descriptor >= 0) close(draft->descriptor);
    if (draft->is_named) unlink(draft->name);
    tdi_free(draft->allocator, draft);
}
#endif
