#include "command/options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>

#include "command/habits.h"

static const struct option_spec target_specs[] = {
    {"core", 'c', "FILE", "a core file, plain or compressed"},
    {"pid", 'p', "PID", "a live process, which is paused briefly"},
    {"exe", 'e', "FILE", "the program, if it has moved"},
    {"sysroot", 0, "DIR", "where another machine's files are"},
    {"debug-dir", 0, "DIR", "where separate debug files are; may be repeated"},
    {"full-pause", 0, NULL, "stop a large process until all its memory is read, to miss nothing"},
    {"no-stop", 0, NULL, "read a live process without pausing it"},
    {"no-copy", 0, NULL, "pause a live process for longer, and spare the memory for a copy"},
    {0},
};

static const struct option_spec common_specs[] = {
    {"rules", 0, "FILE", "what to know of a library: its links, waits and code; may be repeated"},
    {"json", 0, NULL, "answer in JSON"},
    {"verbose", 0, NULL, "say which files were tried, and what was recognised"},
    {"help", 'h', NULL, "show this help"},
    {0},
};

enum {
    OPERAND = 1, // what getopt gives for a word that is no option
    FIRST_LONG_OPTION = 256,
};

static void add_specs(const struct option_spec *specs, struct option_specs *out)
{
    for (; specs && specs->name; specs++)
        vector_push(out, specs);
}

void verb_options(const struct verb *verb, bool in_debugger, struct option_specs *out)
{
    add_specs(verb->options, out);
    if (!in_debugger)
        add_specs(target_specs, out);
    add_specs(common_specs, out);
}

const char *call_option(const struct call *call, const char *name)
{
    const char *value = NULL;
    vector_each (option, &call->options)
        if (strcmp(option->spec->name, name) == 0)
            value = option->value;
    return value;
}

const char *const *call_option_values(struct call *call, const char *name)
{
    const char **values = arena_allocate(&call->arena, call->options.count + 1, sizeof(*values));
    size_t count = 0;
    vector_each (option, &call->options)
        if (strcmp(option->spec->name, name) == 0)
            values[count++] = option->value;
    return values;
}

struct error *parse_id(const char *option, const char *text, int *out)
{
    char *end;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (errno || *end || number < 1 || number > INT_MAX)
        return error_new("--%s takes a number from 1 up, not '%s'", option, text);
    *out = (int)number;
    return NULL;
}

static const struct option_spec *spec_for(const struct option_specs *specs, int code)
{
    for (size_t i = 0; i < specs->count; i++)
        if (code == FIRST_LONG_OPTION + (int)i || (code && code == specs->items[i]->letter))
            return specs->items[i];
    return NULL;
}

static struct error *misused_option(const struct call *call, const struct option_specs *specs,
                                    const char *word)
{
    const char *verb = call->verb->name;
    const struct option_spec *spec = spec_for(specs, optopt);
    if (spec && spec->argument)
        return error_new("--%s needs its %s; see `coro %s --help`", spec->name, spec->argument,
                         verb);
    if (spec)
        return error_new("--%s takes no value; see `coro %s --help`", spec->name, verb);
    if (optopt)
        return error_new("%s has no option -%c; see `coro %s --help`", verb, optopt, verb);
    return error_new("%s has no option %s; see `coro %s --help`", verb, word, verb);
}

static struct error *read_words(struct call *call, size_t count, char *const *words)
{
    SCOPED(vector_deinit) struct option_specs specs = {0};
    // The target's options are read in GDB too, to be refused with a reason.
    verb_options(call->verb, false, &specs);
    struct option *longs = arena_allocate(&call->arena, specs.count + 1, sizeof(*longs));
    SCOPED(text_deinit) struct text letters = {0};
    text_append(&letters, "-:");
    for (size_t i = 0; i < specs.count; i++) {
        const struct option_spec *spec = specs.items[i];
        longs[i] = (struct option){spec->name, spec->argument ? required_argument : no_argument,
                                   NULL, FIRST_LONG_OPTION + (int)i};
        if (spec->letter)
            text_format(&letters, "%c%s", spec->letter, spec->argument ? ":" : "");
    }

    optind = 0;
    for (int code; (code = getopt_long((int)count, words, letters.chars, longs, NULL)) != -1;) {
        const struct option_spec *spec = spec_for(&specs, code);
        if (code == OPERAND)
            vector_push(&call->operands, optarg);
        else if (spec)
            vector_push(&call->options, (struct given_option){spec, optarg ? optarg : ""});
        else
            return misused_option(call, &specs, words[optind - 1]);
    }
    for (size_t i = (size_t)optind; i < count; i++)
        vector_push(&call->operands, words[i]);
    return NULL;
}

static struct error *read_target_options(struct call *call)
{
    for (const struct option_spec *spec = target_specs; call->in_debugger && spec->name; spec++)
        if (call_option(call, spec->name))
            return error_new("in GDB the target is the current inferior; leave out --%s",
                             spec->name);
    struct target_options *options = &call->target_options;
    *options = (struct target_options){
        .core = call_option(call, "core"),
        .program = call_option(call, "exe"),
        .sysroot = call_option(call, "sysroot"),
        .debug_directories = call_option_values(call, "debug-dir"),
        .no_stop = call_option(call, "no-stop") != NULL,
        .full_pause = call_option(call, "full-pause") != NULL,
        .no_copy = call_option(call, "no-copy") != NULL,
    };
    const char *pid = call_option(call, "pid");
    if (pid && options->core)
        return error_new("-c and -p both name a target; give one of them");
    return pid ? parse_id("pid", pid, &options->pid) : NULL;
}

struct error *call_parse(struct call *call, size_t count, char *const *words)
{
    TRY(read_words(call, count, words));
    if (call_option(call, "help"))
        return NULL;
    const struct verb *verb = call->verb;
    TRY(read_target_options(call));
    TRY(take_target_operands(call));
    if (call->operands.count < verb->least_operands)
        return error_new("%s needs %s; see `coro %s --help`", verb->name, verb->operands,
                         verb->name);
    if (call->operands.count > verb->most_operands)
        return error_new("%s does not expect '%s'; see `coro %s --help`", verb->name,
                         call->operands.items[verb->most_operands], verb->name);
    call->json = call_option(call, "json") != NULL;
    call->rule_files = call_option_values(call, "rules");
    const char *depth = call_option(call, "depth");
    int levels = 0;
    TRY(depth ? parse_id("depth", depth, &levels) : NULL);
    call->output->value_depth = (unsigned)levels;
    return NULL;
}

void call_deinit(struct call *call)
{
    vector_deinit(&call->options);
    vector_deinit(&call->operands);
    arena_deinit(&call->arena);
}
