#include "command/command.h"

#include <unistd.h>

#include "base/progress.h"
#include "base/verbose.h"
#include "base/warning.h"
#include "command/help.h"
#include "command/options.h"

bool never_scans(__attribute__((unused)) const struct call *call)
{
    return true;
}

void call_release_target(struct call *call)
{
    if (call->inspection && call->output->is_held)
        inspection_resume(call->inspection);
    call->output->is_held = false;
}

static struct error *run_paused(struct call *call, bool is_paused)
{
    if (!is_paused || !inspection_uses_rules(call->inspection, call->rule_files))
        TRY(inspection_pause(call->inspection, call->rule_files));
    call->output->is_held = call->inspection->target->kind == TARGET_PROCESS;
    struct error *error = call->verb->run(call);
    call_release_target(call);
    return error;
}

static bool discard(__attribute__((unused)) struct output *output,
                    __attribute__((unused)) const char *bytes, __attribute__((unused)) size_t size)
{
    return true;
}

static void rehearse(void *context)
{
    struct output nowhere = {.deliver = discard};
    struct call call = *(const struct call *)context;
    call.output = &nowhere;
    call.arena = (struct arena){0};
    error_free(call.verb->run(&call));
    output_deinit(&nowhere);
    arena_deinit(&call.arena);
}

static struct error *run_on_own_target(const struct front_end *front_end, struct call *call)
{
    const struct target_options *options = &call->target_options;
    bool takes_program = call->verb->target == VERB_TAKES_PROGRAM;
    if (!options->core && !options->pid && !(options->program && takes_program))
        return error_new("%s needs a target; give -c CORE or -p PID%s", call->verb->name,
                         takes_program ? ", or -e PROGRAM" : "");
    struct target *target;
    TRY(target_open(options, &target));
    call->inspection = inspection_create(target);
    bool skips_scan = call->verb->skips_scan && call->verb->skips_scan(call);
    inspection_rehearse(call->inspection, call->rule_files, !skips_scan, rehearse, call);
    struct error *error = run_paused(call, false);
    if (!front_end->exits_afterwards)
        inspection_destroy(call->inspection);
    return error;
}

static struct error *run_call(const struct front_end *front_end, struct call *call)
{
    if (call_option(call, "help")) {
        print_verb_help(call->output, call->verb, call->in_debugger);
        return NULL;
    }
    verbose_enable(call_option(call, "verbose"));
    verbose("version %s", CORO_VERSION);
    if (call->verb->target == VERB_OPENS_TARGETS)
        return call->verb->run(call);
    return call->inspection ? run_paused(call, front_end->is_paused)
                            : run_on_own_target(front_end, call);
}

void print_message(struct output *messages, const char *prefix, const char *message)
{
    output_styled(messages, STYLE_ALERT, prefix);
    output_styled(messages, STYLE_PLAIN, message);
    output_string(messages, "\n");
    output_flush(messages);
}

struct warning_printer {
    struct output *messages;
    size_t printed;
};

static void print_new_warnings(void *context)
{
    struct warning_printer *printer = context;
    for (; printer->printed < warning_count(); printer->printed++)
        print_message(printer->messages, "coro: warning: ", warning_at(printer->printed));
}

// Delivers the answer, the warnings and any error, and returns the exit status.
static int conclude(const struct front_end *front_end, struct warning_printer *warnings,
                    struct error *error, int status)
{
    output_flush(front_end->results);
    progress_clear();
    if (!error && front_end->results->failed)
        error = error_new("cannot write the answer: %s", strerror(front_end->results->failure));
    SCOPED(text_deinit) struct text account = {0};
    verbose_take(&account);
    output_string(front_end->messages, text_string(&account));
    output_flush(front_end->messages);
    front_end->results->preface = NULL;
    print_new_warnings(warnings);
    warnings_clear();
    if (!error)
        return status;
    print_message(front_end->messages, "coro: ", error->message);
    if (error->excerpt) {
        print_message(front_end->messages, "  ", error->excerpt);
        print_message(front_end->messages, "  ", error->pointer);
    }
    error_free(error);
    return EXIT_UNUSABLE;
}

int command_run_verb(const struct front_end *front_end, const struct verb *verb, size_t count,
                     char *const *words)
{
    struct call call = {
        .verb = verb,
        .in_debugger = front_end->inspection != NULL,
        .inspection = front_end->inspection,
        .output = front_end->results,
    };
    // What limits an answer comes before it.
    struct warning_printer warnings = {front_end->messages};
    call.output->preface = print_new_warnings;
    call.output->preface_context = &warnings;
    struct error *error = call_parse(&call, count, words);
    if (!error)
        error = run_call(front_end, &call);
    int status = conclude(front_end, &warnings, error, call.status);
    call_deinit(&call);
    return status;
}

const struct verb *find_verb(const char *name)
{
    const struct verb *const *verb = verbs;
    while (*verb && strcmp((*verb)->name, name) != 0)
        verb++;
    return *verb;
}

// For words that do not start with a verb.
static struct error *give_help(const struct front_end *front_end, size_t count, char *const *words)
{
    if (count == 0)
        return error_new("give a verb, as in `coro bt -c core`; `coro --help` lists them");
    bool in_debugger = front_end->inspection != NULL;
    bool wants_help = strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 ||
                      strcmp(words[0], "-h") == 0;
    const char *name = words[wants_help && count > 1];
    if (strcmp(words[0], "--version") == 0)
        output_string(front_end->results, "coro (coroscope) " CORO_VERSION "\n");
    else if (wants_help && count == 1)
        print_overview(front_end->results, in_debugger);
    else if (find_verb(name))
        print_verb_help(front_end->results, find_verb(name), in_debugger);
    else if (!in_debugger && access(name, F_OK) == 0)
        return error_new(
            "'%s' is a file, and a verb comes first, as in `coro bt %s`; `coro --help` "
            "lists them",
            name, name);
    else if (same_string(name, "backtrace") || same_string(name, "where"))
        return error_new("'%s' is not a verb; use `coro bt`", name);
    else
        return error_new("'%s' is not a verb%s; `coro --help` lists them", name,
                         name[0] == '-' ? ", and the verb comes first" : "");
    return NULL;
}

int command_run(const struct front_end *front_end, size_t count, char *const *words)
{
    const struct verb *verb = count > 0 ? find_verb(words[0]) : NULL;
    return verb ? command_run_verb(front_end, verb, count, words)
                : conclude(front_end, &(struct warning_printer){front_end->messages},
                           give_help(front_end, count, words), EXIT_ANSWERED);
}
