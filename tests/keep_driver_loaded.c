// Linked into the tests under a sanitizer. Mesa keeps some memory in globals, which LeakSanitizer would
// report as lost once the Vulkan loader has unloaded the driver.
__attribute__((visibility("default"))) int dlclose(void *library) {
    (void)library;
    return 0;
}
