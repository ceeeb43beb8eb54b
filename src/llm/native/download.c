#include "download.h"

#ifdef HAS_CURL
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

enum { CONNECT_SECONDS = 10, STALL_SECONDS = 60, MAX_REDIRECTIONS = 10 };

// These become the names of files, so anything but a hash is left out.
static void read_hash(const char *line, size_t size, const char *header, char into[HASH_SIZE]) {
    char value[2 * HASH_SIZE] = {0};
    size_t start = strlen(header);
    if (*into || size < start || size - start >= sizeof value || !curl_strnequal(line, header, start)) return;
    memcpy(value, line + start, size - start);
    const char *hash = value + strspn(value, " W/\"");
    size_t length = strspn(hash, "0123456789abcdef");
    if ((length == 40 || length == 64) && strchr("\"\r\n", hash[length])) memcpy(into, hash, length);
}

typedef struct {
    llm_request *request;
    char linked_hash[HASH_SIZE], own_hash[HASH_SIZE];
} transfer;

// The hub sends a large file's hash with the redirection to its storage, whose own ETag is another.
static size_t on_header(char *line, size_t one, size_t size, void *user) {
    transfer *self = user;
    if (size > 5 && memcmp(line, "HTTP/", 5) == 0) memset(self->own_hash, 0, HASH_SIZE);
    read_hash(line, size, "x-repo-commit:", self->request->commit);
    read_hash(line, size, "x-linked-etag:", self->linked_hash);
    read_hash(line, size, "etag:", self->own_hash);
    return one * size;
}

static size_t on_body(char *data, size_t one, size_t size, void *file) {
    return fwrite(data, one, size, file);
}

static int on_progress(void *user, curl_off_t total, curl_off_t done, curl_off_t to_send, curl_off_t sent) {
    (void)to_send, (void)sent;
    const llm_request *request = user;
    return request->progress &&
           !request->progress(request->progress_user, request->name, (uint64_t)done, (uint64_t)total);
}

static void configure(CURL *curl, transfer *self) {
    llm_request *request = self->request;
    const char *certificates = getenv("CURL_CA_BUNDLE") ? getenv("CURL_CA_BUNDLE") : getenv("SSL_CERT_FILE");
    if (certificates && *certificates) curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "treadle");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTIONS);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, self);
    curl_easy_setopt(curl, CURLOPT_NOBODY, request->body ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, request->body);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, request->body ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, request);
    if (!request->token) return;
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request->token);
}

td_status tdi_llm_send_request(llm_request *request, td_error *error) {
    CURL *curl = curl_easy_init();
    if (!curl) return tdi_fail(error, TD_ERROR_MEMORY, "libcurl could not start");
    transfer self = {.request = request};
    configure(curl, &self);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &request->status);
    curl_easy_cleanup(curl);
    memcpy(request->hash, *self.linked_hash ? self.linked_hash : self.own_hash, HASH_SIZE);
    if (code == CURLE_OK || code == CURLE_HTTP_RETURNED_ERROR) return TD_OK;
    return tdi_fail(error, code == CURLE_ABORTED_BY_CALLBACK ? TD_ERROR_CANCELLED : TD_ERROR_IO,
                    "%s: the download failed: %s", request->url, curl_easy_strerror(code));
}

#else

td_status tdi_llm_send_request(llm_request *request, td_error *error) {
    return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                    "%s: this build of Treadle has no libcurl; use \"hf download\" first", request->url);
}

#endif
