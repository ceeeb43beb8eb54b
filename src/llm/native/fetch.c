// Models by name, in the cache that huggingface_hub keeps. A model's folder there has:
//   refs/REVISION             the commit that the revision last stood for
//   blobs/HASH                each file's content, once
//   snapshots/COMMIT/FILE     a link to that, or the file itself
//   .no_exist/COMMIT/FILE     an empty mark for a file that the commit lacks
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "download.h"
#include "files.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
#define INDEX_NAME "model.safetensors.index.json"

typedef struct {
    llm_pool pool;
    const char *repository, *revision;
    const char *gguf; ///< The one file that was named, or NULL.
    const char *folder, *commit;
    const char *endpoint, *token;
    td_error offline; ///< Why only the cache is used, if it is.
    td_progress progress;
    void *progress_user;
} fetcher;

static const char *environment(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

// Whether this is one or more names with slashes between them, none of which leads out of a folder.
static bool is_plain_path(const char *path) {
    size_t size = strspn(path, NAME_CHARACTERS);
    return size && path[0] != '.' && (!path[size] || (path[size] == '/' && is_plain_path(path + size + 1)));
}

static bool is_gguf(const char *name) {
    return strlen(name) > 5 && strcmp(name + strlen(name) - 5, ".gguf") == 0;
}

static bool parse_name(fetcher *self, const char *name) {
    const char *slash = strchr(name, '/');
    if (!slash) return false;
    const char *at = slash + 1 + strcspn(slash + 1, "@/"), *file = at + strcspn(at, "/");
    self->repository = tdi_llm_copy(&self->pool, name, at - name);
    self->revision = *at == '@' ? tdi_llm_copy(&self->pool, at + 1, file - at - 1) : "main";
    self->gguf = *file ? file + 1 : NULL;
    return is_plain_path(self->repository) && is_plain_path(self->revision) && !is_gguf(self->repository) &&
           (!self->gguf || (is_plain_path(self->gguf) && is_gguf(self->gguf)));
}

static const char *first_word(llm_pool *pool, const char *path) {
    td_string text = tdi_llm_read_file(pool, path);
    return text.size ? tdi_llm_copy(pool, text.text, strcspn(text.text, " \r\n")) : NULL;
}

static void read_environment(fetcher *self) {
    llm_pool *pool = &self->pool;
    const char *caches =
        environment("XDG_CACHE_HOME",
                    tdi_llm_format(pool, "%s/.cache", environment("HOME", environment("USERPROFILE", "."))));
    const char *home = environment("HF_HOME", tdi_llm_format(pool, "%s/huggingface", caches));
    const char *slash = strchr(self->repository, '/');
    self->folder = tdi_llm_format(pool, "%s/models--%.*s--%s",
                                  environment("HF_HUB_CACHE", tdi_llm_format(pool, "%s/hub", home)),
                                  (int)(slash - self->repository), self->repository, slash + 1);
    const char *endpoint = environment("HF_ENDPOINT", "https://huggingface.co");
    self->endpoint = tdi_llm_copy(pool, endpoint, strlen(endpoint) - (endpoint[strlen(endpoint) - 1] == '/'));
    self->token = environment("HF_TOKEN", NULL);
    if (!self->token)
        self->token = first_word(pool, environment("HF_TOKEN_PATH", tdi_llm_format(pool, "%s/token", home)));
    if (tdi_llm_is_listed(llm_string_of(tdi_llm_text(environment("HF_HUB_OFFLINE", "0"))),
                          "1 ON On on YES Yes yes TRUE True true"))
        tdi_fail(&self->offline, TD_ERROR_IO, "HF_HUB_OFFLINE is set");
}

static void fail_on_disk(fetcher *self, const char *path) {
    tdi_llm_refuse(&self->pool, TD_ERROR_IO, "%s: %s", path, strerror(errno));
}

// A failure shows when the file is made.
static void make_folders_for(fetcher *self, const char *path) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
#ifdef _WIN32
        mkdir(tdi_llm_copy(&self->pool, path, slash - path));
#else
        mkdir(tdi_llm_copy(&self->pool, path, slash - path), 0777);
#endif
    }
}

// Writes the body of `request`, or else `text`. Nobody ever sees a part of the file at `path`.
static void store(fetcher *self, const char *path, llm_request *request, const char *text) {
    make_folders_for(self, path);
    const char *draft =
        tdi_llm_format(&self->pool, "%s.%ld-%p.incomplete", path, (long)getpid(), (void *)self);
    FILE *file = self->pool.error.status ? NULL : fopen(draft, "wb");
    if (!file) {
        fail_on_disk(self, path);
        return;
    }
    td_error cause = {0};
    if (request) {
        request->body = file;
        if (!tdi_llm_send_request(request, &cause) && request->status >= 300)
            tdi_fail(&cause, TD_ERROR_IO, "%s: the server answered %ld", request->url, request->status);
    } else {
        fputs(text, file);
    }
    bool is_damaged = ferror(file);
    if (fclose(file) != 0 || is_damaged) fail_on_disk(self, path);
    if (cause.status) tdi_llm_refuse(&self->pool, cause.status, "%s", cause.message);
#ifdef _WIN32
    if (!self->pool.error.status) remove(path);
#endif
    if (!self->pool.error.status && rename(draft, path) != 0) fail_on_disk(self, path);
    if (self->pool.error.status) remove(draft);
}

static llm_request request_for(fetcher *self, const char *revision, const char *file) {
    return (llm_request){
        tdi_llm_format(&self->pool, "%s/%s/resolve/%s/%s", self->endpoint, self->repository, revision, file),
        self->token, .name = file, .progress = self->progress, .progress_user = self->progress_user};
}

static void refuse_answer(fetcher *self, const llm_request *request) {
    long status = request->status;
    const char *advice = status == 401 || status == 403 ? "; if the model is gated or private, set HF_TOKEN"
                         : status == 404 && !self->gguf
                             ? "; for a GGUF file, name it as OWNER/MODEL/FILE.gguf"
                             : "";
    tdi_llm_refuse(&self->pool, TD_ERROR_IO, "no such path, and the hub answered %ld for %s%s", status,
                   request->url, advice);
}

// A plain file server names no commits, so there the revision stands for itself.
static void find_commit(fetcher *self) {
    const char *reference = tdi_llm_format(&self->pool, "%s/refs/%s", self->folder, self->revision);
    const char *known = first_word(&self->pool, reference);
    self->commit = known && is_plain_path(known) ? known : self->revision;
    llm_request request = request_for(self, self->revision, self->gguf ? self->gguf : "config.json");
    if (self->offline.status || tdi_llm_send_request(&request, &self->offline)) return;
    if (request.status >= 300) tdi_fail(&self->offline, TD_ERROR_IO, "the hub answered %ld", request.status);
    if (request.status >= 300 && !known) refuse_answer(self, &request);
    if (request.status >= 300) return;
    const char *commit = *request.commit ? tdi_llm_format(&self->pool, "%s", request.commit) : self->revision;
    if (strcmp(commit, self->commit) != 0) store(self, reference, NULL, commit);
    self->commit = commit;
}

static void download(fetcher *self, const char *path, llm_request *request) {
#ifndef _WIN32
    if (*request->hash) {
        llm_buffer link = {0};
        for (const char *slash = request->name; slash; slash = strchr(slash + 1, '/'))
            tdi_llm_append(&self->pool, &link, "../", 3);
        const char *blob = tdi_llm_format(&self->pool, "blobs/%s", request->hash),
                   *stored = tdi_llm_format(&self->pool, "%s/%s", self->folder, blob);
        if (!tdi_llm_path_exists(stored)) store(self, stored, request, NULL);
        make_folders_for(self, path);
        if (self->pool.error.status) return;
        // Some file systems have no links.
        if (symlink(tdi_llm_format(&self->pool, "../%s%s", link.data, blob), path) != 0 &&
            !tdi_llm_path_exists(path) && rename(stored, path) != 0)
            fail_on_disk(self, path);
        return;
    }
#endif
    store(self, path, request, NULL);
}

// The file's path in the cache; NULL if the model has no such file, or on failure.
static const char *fetch_file(fetcher *self, const char *file, bool is_required) {
    llm_pool *pool = &self->pool;
    const char *path = tdi_llm_format(pool, "%s/snapshots/%s/%s", self->folder, self->commit, file);
    const char *mark = tdi_llm_format(pool, "%s/.no_exist/%s/%s", self->folder, self->commit, file);
    if (pool->error.status) return NULL;
    if (tdi_llm_path_exists(path)) return path;
    if (!is_required && (self->offline.status || tdi_llm_path_exists(mark))) return NULL;
    if (self->offline.status) {
        tdi_llm_refuse(pool, self->offline.status, "no such path, the cache lacks its %s, and %s", file,
                       self->offline.message);
        return NULL;
    }
    llm_request request = request_for(self, self->commit, file);
    if (tdi_llm_send_request(&request, &pool->error)) return NULL;
    // Object stores answer 403 for what is absent.
    if (!is_required && (request.status == 404 || request.status == 403)) {
        if (request.status == 404 && *request.commit) store(self, mark, NULL, "");
        return NULL;
    }
    if (request.status >= 300)
        tdi_llm_refuse(pool, TD_ERROR_IO, "the hub answered %ld for %s", request.status, request.url);
    else
        download(self, path, &request);
    return pool->error.status ? NULL : path;
}

static void fetch_shards(fetcher *self, const char *index) {
    td_string text = tdi_llm_read_file(&self->pool, index);
    llm_value files =
        tdi_llm_get(tdi_llm_parse_json(&self->pool, text.text ? text.text : "", text.size), "weight_map");
    tdi_llm_within(index, self->pool.error.status, &self->pool.error);
    for (size_t i = 0; files.kind == LLM_DICT && i < files.count; i++) {
        llm_value file = files.items[2 * i + 1];
        if (file.kind != LLM_STRING || !is_plain_path(file.text))
            tdi_llm_refuse(&self->pool, TD_ERROR_FORMAT, "%s: a shard's name is not that of a file beside it",
                           index);
        else if (i == 0 || !tdi_llm_equal(file, files.items[2 * i - 1]))
            fetch_file(self, file.text, true);
    }
}

static const char *fetch_folder(fetcher *self) {
    const char *name;
    for (size_t i = 0; (name = td_llm_document_name(i)); i++)
        fetch_file(self, name,
                   tdi_llm_is_listed(llm_string_of(tdi_llm_text(name)), "config.json tokenizer.json"));
    const char *index =
        fetch_file(self, "model.safetensors", false) ? NULL : fetch_file(self, INDEX_NAME, false);
    if (index)
        fetch_shards(self, index);
    else
        fetch_file(self, "model.safetensors", true);
    return tdi_llm_format(&self->pool, "%s/snapshots/%s", self->folder, self->commit);
}

// One part of a split file brings the others.
static const char *fetch_gguf(fetcher *self) {
    size_t size = strlen(self->gguf), ending = strlen("-00001-of-00002.gguf");
    const char *tail = self->gguf + (size > ending ? size - ending : size);
    unsigned number = 0, parts = 0;
    if (sscanf(tail, "-%5u-of-%5u.gguf", &number, &parts) != 2) parts = 0;
    for (number = 1; number <= parts; number++)
        fetch_file(self,
                   tdi_llm_format(&self->pool, "%.*s-%05u-of-%05u.gguf", (int)(tail - self->gguf), self->gguf,
                                  number, parts),
                   true);
    return fetch_file(self, self->gguf, true);
}

td_status td_llm_fetch(const char *name, char *path, size_t capacity, td_progress progress,
                       void *progress_user, td_error *error) {
    if (!name || !path)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "the name or the place for the path is NULL");
    fetcher self = {.progress = progress, .progress_user = progress_user};
    const char *found = name;
    if (!tdi_llm_path_exists(name)) {
        int cause = errno;
        if (parse_name(&self, name)) {
            read_environment(&self);
            find_commit(&self);
            found = self.gguf ? fetch_gguf(&self) : fetch_folder(&self);
        } else {
            tdi_llm_refuse(&self.pool, TD_ERROR_IO,
                           "%s; a model is a folder, a GGUF file, or OWNER/MODEL on the Hugging Face hub",
                           strerror(cause));
        }
    }
    if (!self.pool.error.status && (size_t)snprintf(path, capacity, "%s", found) >= capacity)
        tdi_llm_refuse(&self.pool, TD_ERROR_LIMIT, "its path needs room for %zu bytes", strlen(found) + 1);
    return tdi_llm_within(name, tdi_llm_pool_end(&self.pool, error), error);
}
