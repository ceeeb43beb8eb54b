// treadle convert --as-model: a whole language model as GGUF.
#include "command.h"

#ifdef HAS_LLM
#include "treadle_llm.h"

enum { PATH_SIZE = 4096 };

int convert_model(const char *name, const td_save_desc *save, td_dtype dtype) {
    char path[PATH_SIZE];
    td_error error;
    td_llm *model = td_llm_fetch(name, path, sizeof path, show_progress, "downloading", &error)
                        ? NULL
                        : td_llm_open(path, &error);
    td_context *context = model ? open_context(&error) : NULL;
    td_llm_save_desc desc = {sizeof desc,       save->path,     dtype,
                             save->shard_bytes, save->progress, save->progress_user};
    int status = context && td_llm_save(model, context, &desc, &error) == TD_OK ? 0 : refuse(&error);
    td_llm_close(model);
    if (context) td_context_destroy(context);
    return status;
}

#else

int convert_model(const char *name, const td_save_desc *save, td_dtype dtype) {
    (void)name, (void)save, (void)dtype;
    return complain(EXIT_REFUSED, "this build has no libtreadle_llm; docs/building.md lists what that needs");
}

#endif
