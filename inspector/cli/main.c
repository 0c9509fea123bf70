#include <sys/ioctl.h>
#include <unistd.h>

#include "base/progress.h"
#include "cli/supervisor.h"
#include "command/command.h"
#include "engine/engine.h"

#if defined(__SANITIZE_ADDRESS__)
#define CHECKS_LEAKS true
#else
#define CHECKS_LEAKS false
#endif

struct arguments {
    size_t count;
    char *const *words;
};

static bool is_capable_terminal(int descriptor)
{
    return isatty(descriptor) && !same_string(getenv("TERM"), "dumb");
}

// In a pipe, the reader is most often a pager on the terminal that has our messages.
static size_t find_width(void)
{
    enum {
        WIDTH_WITH_NO_TERMINAL = 100
    };
    const char *columns = getenv("COLUMNS");
    struct winsize size;
    if (columns && *columns)
        return strtoul(columns, NULL, 10);
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
            return size.ws_col;
    return WIDTH_WITH_NO_TERMINAL;
}

static struct output open_output(int descriptor)
{
    struct output output = output_to_descriptor(descriptor);
    const char *no_colour = getenv("NO_COLOR");
    if (is_capable_terminal(descriptor) && !(no_colour && *no_colour))
        output.palette = terminal_palette;
    return output;
}

static int run_command(void *context)
{
    const struct arguments *arguments = context;
    SCOPED(output_deinit) struct output results = open_output(STDOUT_FILENO);
    SCOPED(output_deinit) struct output messages = open_output(STDERR_FILENO);
    results.width = find_width();
    progress_enable(is_capable_terminal(STDERR_FILENO));
    struct front_end shell = {
        .results = &results, .messages = &messages, .exits_afterwards = !CHECKS_LEAKS};
    return command_run(&shell, arguments->count, arguments->words);
}

static int serve_debugger(__attribute__((unused)) void *context)
{
    return engine_serve();
}

static int launch_gdb(const struct arguments *arguments)
{
    struct error *error = engine_launch_gdb(arguments->count - 1, arguments->words + 1);
    SCOPED(output_deinit) struct output messages = open_output(STDERR_FILENO);
    print_message(&messages, "coro: ", error->message);
    error_free(error);
    return EXIT_UNUSABLE;
}

int main(int argc, char **argv)
{
    struct arguments arguments = {argc > 1 ? (size_t)argc - 1 : 0, argv + 1};
    const char *verb = arguments.count > 0 ? arguments.words[0] : NULL;
    if (same_string(verb, "gdb"))
        return launch_gdb(&arguments);
    return supervise(
        &(struct engine){same_string(verb, "engine") ? serve_debugger : run_command, &arguments});
}
