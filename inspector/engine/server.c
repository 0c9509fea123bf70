// A request is: how much to read anew, GDB's directory, "verb" or "query", the screen's width, a
// style for each colour, and the command's words. The engine replies with any number of "results",
// "messages" and "ask", and then "done" with the exit status. It starts with "hello", so if the
// supervisor starts it again, GDB knows to repeat the request.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/activity.h"
#include "command/command.h"
#include "engine/engine.h"
#include "engine/queries.h"
#include "target/debugger/debugger.h"

struct server {
    struct channel channel;
    struct arena arena;
    struct inspection *inspection; // NULL until a command needs it
    bool is_paused;
    bool is_current; // it is paused, and the last command had nothing to warn of
};

struct stream {
    struct output output;
    struct channel *channel;
    const char *name;
    bool was_used;
};

static const struct verb *const queries[] = {
    &frames_query,    &print_frame_query, &describe_query, &verbs_query,
    &variables_query, &frame_type_query,  &follow_query,   &rest_query,
    &start_query,     &held_query,        &points_query,   &instance_query,
    &functions_query, &entrances_query,   &endings_query,  &caught_query,
};

static const struct verb *find_query(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        if (strcmp(queries[i]->name, name) == 0)
            return queries[i];
    return NULL;
}

static bool deliver(struct output *output, const char *bytes, size_t size)
{
    struct stream *stream = CONTAINER_OF(output, struct stream, output);
    channel_send(stream->channel, 2, (struct word[]){word_of(stream->name), {bytes, size}});
    stream->was_used = true;
    return true;
}

static struct error *open_inspection(struct server *server, const struct verb *verb)
{
    if (!server->inspection) {
        struct target *target;
        TRY(debugger_open(&server->channel, &server->arena, &target));
        server->inspection = inspection_create(target);
    }
    if (verb->target == VERB_NEEDS_PROCESS && server->inspection->target->kind == TARGET_PROGRAM)
        return error_new("the program is not running; use `run`, `attach` or `core-file` first");
    return NULL;
}

static int run(struct server *server, struct front_end *front_end, const struct verb *verb,
               size_t count, char *const *words)
{
    struct error *error = verb == &verbs_query ? NULL : open_inspection(server, verb);
    if (error && verb->target != VERB_OPENS_TARGETS) {
        print_message(front_end->messages, "coro: ", error->message);
        error_free(error);
        return EXIT_UNUSABLE;
    }
    error_free(error);
    front_end->inspection = server->inspection;
    return command_run_verb(front_end, verb, count, words);
}

// Several queries may come at once, to spare round trips. An ASCII record separator stands between
// them, and between their answers, in which it is otherwise escaped.
static int run_queries(struct server *server, struct front_end *front_end, size_t count,
                       char *const *words)
{
    static const char separator[] = "\036";
    int status = EXIT_ANSWERED;
    for (size_t start = 0, end = 0; start < count && status == EXIT_ANSWERED; start = ++end) {
        while (end < count && strcmp(words[end], separator) != 0)
            end++;
        const struct verb *query = find_query(words[start]);
        status = query ? run(server, front_end, query, end - start, words + start) : EXIT_UNUSABLE;
        output_string(front_end->results, end < count ? separator : "");
        front_end->is_paused = true;
    }
    return status;
}

static int answer(struct server *server, struct message *request)
{
    // "hold" comes amid one long command, which has had its warnings; "keep" starts another.
    const char *freshness = message_take(request);
    bool may_keep = strcmp(freshness, "keep") == 0 && server->is_current;
    may_keep |= strcmp(freshness, "hold") == 0 && server->is_paused;
    if (chdir(message_take(request)) != 0 && chdir("/") != 0)
        return EXIT_UNUSABLE;
    bool is_query = strcmp(message_take(request), "query") == 0;
    size_t width = strtoul(message_take(request), NULL, 10);
    const char *palette[STYLE_COUNT];
    for (size_t i = 0; i < STYLE_COUNT; i++) {
        const char *sequence = message_take(request);
        palette[i] = *sequence ? sequence : NULL;
    }
    size_t first = request->next;
    const struct verb *verb = (is_query ? find_query : find_verb)(message_take(request));
    if (!verb)
        return EXIT_UNUSABLE;

    struct stream results = {
        {.deliver = deliver, .palette = palette, .width = width}, &server->channel, "results"};
    struct stream messages = {{.deliver = deliver}, &server->channel, "messages"};
    struct front_end gdb = {
        .results = &results.output, .messages = &messages.output, .is_paused = may_keep};
    int status = is_query
                     ? run_queries(server, &gdb, request->count - first, request->words + first)
                     : run(server, &gdb, verb, request->count - first, request->words + first);
    output_deinit(&results.output);
    output_deinit(&messages.output);
    // Warnings arise while the target is read, and the next command must give them too.
    server->is_paused = verb->target != VERB_OPENS_TARGETS && status == EXIT_ANSWERED;
    server->is_current = verb->target != VERB_OPENS_TARGETS && !messages.was_used;
    return status;
}

int engine_serve(void)
{
    if (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO)) {
        fputs("coro: `engine` is for GDB's use only; run `coro gdb`\n", stderr);
        return EXIT_UNUSABLE;
    }
    // Whatever a library prints must not pass for a message.
    struct server server = {
        .channel = {.input = STDIN_FILENO,
                    .output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                    .lock = PTHREAD_MUTEX_INITIALIZER}};
    dup2(STDERR_FILENO, STDOUT_FILENO);

    channel_send(&server.channel, 2, (struct word[]){word_of("hello"), word_of(CORO_VERSION)});
    for (struct message request; channel_receive(&server.channel, &request);) {
        char status[] = {'0' + answer(&server, &request), '\0'};
        message_deinit(&request);
        channel_send(&server.channel, 2, (struct word[]){word_of("done"), word_of(status)});
        activity_forbid_retry(false);
    }
    if (server.inspection)
        inspection_destroy(server.inspection);
    arena_deinit(&server.arena);
    return EXIT_ANSWERED;
}
