// A td_onnx_reader that calls the JavaScript function that `user` stands for, as those of bridge.c do.
#include "treadle_onnx.h"

__attribute__((import_module("binding"), import_name("callback"))) td_status
onnx_reader(void *user, const char *file, uint64_t offset, void *into, size_t size, td_error *error);

__attribute__((export_name("address_of_onnx_reader"))) td_onnx_reader address_of_onnx_reader(void) {
    return onnx_reader;
}
