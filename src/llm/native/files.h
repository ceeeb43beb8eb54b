// A model's files on disk.
#pragma once

#include "../llm.h"

typedef struct llm_files {
    const char *path;
    td_file *file;
    td_progress progress; ///< Of the load that is under way, as are the next two.
    void *progress_user;
    uint64_t bytes_loaded, bytes_total;
} llm_files;

/// The whole of a text file. Its text is NULL if there is no such file, or on failure.
td_string tdi_llm_read_file(llm_pool *pool, const char *path);

bool tdi_llm_path_exists(const char *path);
