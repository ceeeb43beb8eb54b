// A Windows program that compiles HLSL files as wgpu does, but without optimising, which takes most of the
// time. It prints what the compiler refuses.
//   compile_hlsl d3dcompiler_47.dll FILE...     FXC
//   compile_hlsl dxcompiler.dll FILE...         DXC
#define COBJMACROS
#include <d3dcompiler.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

// MinGW has no dxcapi.h. These are the leading methods of IDxcCompiler3 and IDxcOperationResult.
typedef struct {
    const void *bytes;
    SIZE_T size;
    UINT encoding;
} dxc_buffer;

typedef struct dxc_result {
    const struct {
        IUnknownVtbl unknown;
        HRESULT (*status)(struct dxc_result *, HRESULT *);
        HRESULT (*code)(struct dxc_result *, ID3DBlob **);
        HRESULT (*errors)(struct dxc_result *, ID3DBlob **);
    } * calls;
} dxc_result;

typedef struct dxc_compiler {
    const struct {
        IUnknownVtbl unknown;
        HRESULT(*compile)
        (struct dxc_compiler *, const dxc_buffer *, LPCWSTR *, UINT32, void *, REFIID, dxc_result **);
    } * calls;
} dxc_compiler;

static HRESULT run_dxc(FARPROC entry, const char *source, size_t size, ID3DBlob **errors) {
    static const GUID compiler_class = {
        0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
    static const GUID compiler_id = {
        0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
    static const GUID result_id = {
        0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};
    LPCWSTR options[] = {L"-T",           L"cs_6_2", L"-HV", L"2018", L"-Ges", L"-enable-16bit-types",
                         L"-no-warnings", L"-Od"};
    HRESULT (*create)(REFCLSID, REFIID, dxc_compiler **) = (void *)entry;
    dxc_compiler *compiler;
    dxc_result *result;
    HRESULT status = create(&compiler_class, &compiler_id, &compiler);
    if (SUCCEEDED(status))
        status = compiler->calls->compile(compiler, &(dxc_buffer){source, size, CP_UTF8}, options,
                                          ARRAYSIZE(options), NULL, &result_id, &result);
    if (FAILED(status)) return status;
    result->calls->status(result, &status);
    result->calls->errors(result, errors);
    return status;
}

static HRESULT run_fxc(FARPROC entry, const char *source, size_t size, ID3DBlob **errors) {
    pD3DCompile compile = (void *)entry;
    ID3DBlob *code;
    return compile(source, size, "kernel", NULL, NULL, "main", "cs_5_1",
                   D3DCOMPILE_ENABLE_STRICTNESS | D3DCOMPILE_SKIP_OPTIMIZATION, 0, &code, errors);
}

int main(int count, char **words) {
    static char source[1 << 22];
    HMODULE library = count > 1 ? LoadLibraryA(words[1]) : NULL;
    if (!library) return puts("the compiler's library did not load"), 2;
    FARPROC dxc = GetProcAddress(library, "DxcCreateInstance"), fxc = GetProcAddress(library, "D3DCompile");
    bool failed = false;
    for (int i = 2; i < count; i++) {
        FILE *file = fopen(words[i], "rb");
        if (!file) return printf("%s cannot be read\n", words[i]), 2;
        size_t size = fread(source, 1, sizeof source, file);
        fclose(file);
        ID3DBlob *errors = NULL;
        HRESULT status = dxc ? run_dxc(dxc, source, size, &errors) : run_fxc(fxc, source, size, &errors);
        if (SUCCEEDED(status)) continue;
        failed = true;
        printf("%s: 0x%lx\n%.*s\n", words[i], status, errors ? (int)ID3D10Blob_GetBufferSize(errors) : 0,
               errors ? (const char *)ID3D10Blob_GetBufferPointer(errors) : "");
    }
    return failed;
}
