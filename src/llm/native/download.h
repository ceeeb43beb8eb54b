// Requests to the Hugging Face hub.
#pragma once

#include <stdio.h>

#include "../support/pool.h"

enum { HASH_SIZE = 72 };

typedef struct {
    const char *url;
    const char *token; ///< Or NULL. It is not passed on to another host.
    FILE *body;        ///< NULL asks for the headers alone.
    const char *name;  ///< For `progress`, which may be NULL.
    td_progress progress;
    void *progress_user;

    long status; ///< HTTP's, after any redirection; 0 if the server is out of reach.
    /// Hexadecimal, or empty if the server does not say: the revision's commit, and the file's hash.
    char commit[HASH_SIZE], hash[HASH_SIZE];
} llm_request;

/// A status of 400 or more is no error here, and writes no body.
td_status tdi_llm_send_request(llm_request *request, td_error *error);
