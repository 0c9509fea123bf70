#include "debuginfo/files/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/progress.h"
#include "base/warning.h"

// It is loaded late because it brings curl and TLS, which take longer to load than a backtrace.
static struct {
    pthread_mutex_t lock;
    bool tried;
    void *library;
    debuginfod_client *client;
} servers = {.lock = PTHREAD_MUTEX_INITIALIZER};

#define FROM_LIBRARY(function) ((__typeof__(function) *)dlsym(servers.library, #function))

static int show_progress(debuginfod_client *client, long done, long total)
{
    (void)client;
    progress_update("downloading from debuginfod", done > 0 ? done : 0, total > 0 ? total : 0);
    return 0;
}

bool download_is_allowed(void)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    return urls && urls[strspn(urls, " ")] != '\0';
}

static void connect_once(void)
{
    if (servers.tried || !download_is_allowed())
        return;
    servers.tried = true;
    servers.library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
    if (!servers.library) {
        warning_add("DEBUGINFOD_URLS is set, but %s; install libdebuginfod1", dlerror());
        return;
    }
    servers.client = FROM_LIBRARY(debuginfod_begin)();
    if (servers.client)
        FROM_LIBRARY(debuginfod_set_progressfn)(servers.client, show_progress);
}

static char *download(const struct build_id *id, const char *function)
{
    char *path = NULL;
    pthread_mutex_lock(&servers.lock);
    connect_once();
    if (servers.client && id->size > 0) {
        __typeof__(debuginfod_find_debuginfo) *find = dlsym(servers.library, function);
        activity_wait_begin();
        int result = find(servers.client, id->bytes, (int)id->size, &path);
        activity_wait_end();
        progress_clear();
        if (result >= 0)
            close(result);
        else if (result != -ENOENT)
            warning_add("debuginfod: %s; check DEBUGINFOD_URLS", strerror(-result));
        // Each further request to a silent server would wait as long again.
        if (result == -ETIME) {
            FROM_LIBRARY(debuginfod_end)(servers.client);
            servers.client = NULL;
        }
    }
    pthread_mutex_unlock(&servers.lock);
    return path;
}

char *download_debug_file(const struct build_id *id)
{
    return download(id, "debuginfod_find_debuginfo");
}

char *download_program(const struct build_id *id)
{
    return download(id, "debuginfod_find_executable");
}
