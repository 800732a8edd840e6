/* Compiles a program's text for the host, with build-kernels. */
#include <nvrtc.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulator.h"

static const int architectures[] = {75, 80, 86, 90};
static const char failure[] = "build-kernels failed";

struct _nvrtcProgram { /* NOLINT(bugprone-reserved-identifier): nvrtc.h names it. */
    int text, library;
    bool is_ptx;
};

nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = 13;
    *minor = (int)setting("NVRTC", 99);
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
    return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "another error";
}

nvrtcResult nvrtcGetNumSupportedArchs(int *numArchs) {
    *numArchs = sizeof architectures / sizeof *architectures;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *supportedArchs) {
    memcpy(supportedArchs, architectures, sizeof architectures);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name,
                               int numHeaders, const char *const *headers,
                               const char *const *includeNames) {
    RULE(name && !numHeaders && !headers && !includeNames && (*prog = malloc(sizeof **prog)));
    (*prog)->text = memfd_create("text", MFD_CLOEXEC);
    (*prog)->library = memfd_create("library", MFD_CLOEXEC);
    RULE(pwrite((*prog)->text, src, strlen(src), 0) > 0);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog) {
    close((*prog)->text);
    close((*prog)->library);
    free(*prog);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options) {
    RULE(numOptions > 1 && strcmp(options[1], "--fmad=false") == 0);
    prog->is_ptx = strstr(options[0], "=compute_");
    char *words[] = {SOURCES "/build-kernels", NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, prog->text, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, prog->library, STDOUT_FILENO);
    pid_t child;
    int status =
        setting("COMPILES", 1) ? posix_spawn(&child, words[0], &files, NULL, words, environ) : 1;
    posix_spawn_file_actions_destroy(&files);
    return status == 0 && waitpid(child, &status, 0) == child && status == 0
               ? NVRTC_SUCCESS
               : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet) {
    *logSizeRet = lseek(prog->library, 0, SEEK_END) ? 1 : sizeof failure;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log) {
    snprintf(log, lseek(prog->library, 0, SEEK_END) ? 1 : sizeof failure, "%s", failure);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram prog, size_t *ptxSizeRet) {
    *ptxSizeRet = sizeof(size_t) + (size_t)lseek(prog->library, 0, SEEK_END);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram prog, char *ptx) {
    size_t bytes = (size_t)lseek(prog->library, 0, SEEK_END);
    memcpy(ptx, &bytes, sizeof bytes);
    RULE(pread(prog->library, ptx + sizeof bytes, bytes, 0) == (ssize_t)bytes);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet) {
    RULE(!prog->is_ptx);
    return nvrtcGetPTXSize(prog, cubinSizeRet);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin) {
    return nvrtcGetPTX(prog, cubin);
}
