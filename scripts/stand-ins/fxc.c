// fxc FILE...
//
// A Windows program that compiles each HLSL file with FXC, as wgpu does on DX12. It prints each file's seconds of CPU
// time and its name, and fails if any file does not compile.

#include <d3dcompiler.h>
#include <stdio.h>

static double cpu_seconds(void) {
    FILETIME created, exited, system, user;
    GetProcessTimes(GetCurrentProcess(), &created, &exited, &system, &user);
    return (user.dwHighDateTime * 4294967296.0 + user.dwLowDateTime) * 1e-7;
}

int wmain(int argc, wchar_t **argv) {
    int failed = 0;
    for (int at = 1; at < argc; at++) {
        ID3DBlob *code = NULL, *errors = NULL;
        double start = cpu_seconds();
        HRESULT result =
            D3DCompileFromFile(argv[at], NULL, NULL, "main", "cs_5_1", D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, &errors);
        printf("%.1f %ls\n", cpu_seconds() - start, argv[at]);
        if (FAILED(result)) {
            fprintf(stderr, "%ls: %s\n", argv[at], errors ? (char *)errors->lpVtbl->GetBufferPointer(errors) : "failed");
            failed = 1;
        }
    }
    return failed;
}
