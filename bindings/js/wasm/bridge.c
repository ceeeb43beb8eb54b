// What JavaScript cannot do for itself when it calls the C API: make a function pointer, and be an
// environment.
#include <stdlib.h>

#define IMPORT(name) __attribute__((import_module("binding"), import_name(#name)))
#define EXPORT(name) __attribute__((export_name(#name)))

// WebAssembly checks the type of an indirect call, so each C callback has the import of its own shape.
// Each calls the JavaScript function that `user` stands for.
IMPORT(callback) void read_callback(void *user, const void *error);
IMPORT(profileCallback) void profile_callback(void *user, void *profile, const void *error);
IMPORT(resultsCallback) void results_callback(void *user, void *results, size_t count, const void *error);
IMPORT(reader) int reader(void *user, void *into, size_t size, void *error);
IMPORT(step) int step(void *context, void *user, void *error);
IMPORT(getenv) char *environment_value(const char *name);

typedef void (*function)(void);
EXPORT(address_of_read_callback) function address_of_read_callback(void) { return (function)read_callback; }
EXPORT(address_of_profile_callback) function address_of_profile_callback(void) {
    return (function)profile_callback;
}
EXPORT(address_of_results_callback) function address_of_results_callback(void) {
    return (function)results_callback;
}
EXPORT(address_of_reader) function address_of_reader(void) { return (function)reader; }
EXPORT(address_of_step) function address_of_step(void) { return (function)step; }

char *getenv(const char *name) { return environment_value(name); }
