#include "command/command.h"

#include "base/warning.h"
#include "command/help.h"
#include "command/options.h"

void call_release_target(struct call *call)
{
    if (call->inspection && call->output->is_held)
        inspection_resume(call->inspection);
    call->output->is_held = false;
}

static struct error *open_inspection(struct call *call)
{
    const struct target_options *options = &call->target_options;
    bool takes_program = call->verb->target == VERB_TAKES_PROGRAM;
    if (!options->core && !options->pid && !(options->program && takes_program))
        return error_new("%s needs a target; give -c CORE or -p PID%s", call->verb->name,
                         takes_program ? ", or -e PROGRAM" : "");
    struct target *target;
    TRY(target_open(options, &target));
    call->inspection = inspection_create(target);
    return NULL;
}

static struct error *run_paused(struct call *call)
{
    struct target *target = call->inspection->target;
    TRY(inspection_pause(call->inspection, call->rule_files));
    call->output->is_held = target->kind == TARGET_PROCESS;
    struct error *error = call->verb->run(call);
    call_release_target(call);
    return error;
}

static struct error *run_verb(const struct front_end *front_end, struct call *call)
{
    if (call->verb->target == VERB_OPENS_TARGETS)
        return call->verb->run(call);
    call->inspection = front_end->inspection;
    if (call->inspection)
        return run_paused(call);
    TRY(open_inspection(call));
    struct error *error = run_paused(call);
    if (!front_end->exits_afterwards)
        inspection_destroy(call->inspection);
    return error;
}

const struct verb *find_verb(const char *name)
{
    const struct verb *const *verb = verbs;
    while (*verb && strcmp((*verb)->name, name) != 0)
        verb++;
    return *verb;
}

static struct error *dispatch(const struct front_end *front_end, struct call *call, size_t count,
                              char *const *words)
{
    if (count == 0)
        return error_new("give a verb, as in `coro bt -c core`; `coro --help` lists them");
    if (strcmp(words[0], "--version") == 0) {
        output_string(call->output, "coro (coroscope) " CORO_VERSION "\n");
        return NULL;
    }
    bool wants_help = strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 ||
                      strcmp(words[0], "-h") == 0;
    if (wants_help && count == 1) {
        print_overview(call->output, call->in_debugger);
        return NULL;
    }
    const char *name = words[wants_help];
    call->verb = find_verb(name);
    if (!call->verb)
        return error_new("'%s' is not a verb%s; `coro --help` lists them", name,
                         name[0] == '-' ? ", and the verb comes first" : "");
    if (!wants_help)
        TRY(call_parse(call, count, words));
    if (!wants_help && !call_option(call, "help"))
        return run_verb(front_end, call);
    print_verb_help(call->output, call->verb, call->in_debugger);
    return NULL;
}

void print_message(struct output *messages, const char *prefix, const char *message)
{
    output_styled(messages, STYLE_ALERT, prefix);
    output_styled(messages, STYLE_PLAIN, message);
    output_string(messages, "\n");
    output_flush(messages);
}

int command_run(const struct front_end *front_end, size_t count, char *const *words)
{
    SCOPED(call_deinit)
    struct call call = {.in_debugger = front_end->inspection != NULL, .output = front_end->results};
    struct error *error = dispatch(front_end, &call, count, words);
    output_flush(front_end->results);
    if (!error && front_end->results->failure)
        error = error_new("cannot write the answer: %s", strerror(front_end->results->failure));

    for (size_t i = 0; i < warning_count(); i++)
        print_message(front_end->messages, "coro: warning: ", warning_at(i));
    warnings_clear();
    if (!error)
        return call.status;
    print_message(front_end->messages, "coro: ", error->message);
    error_free(error);
    return EXIT_UNUSABLE;
}
