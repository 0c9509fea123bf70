#include "command/help.h"

#include "command/options.h"

enum {
    OPTION_WIDTH = 24
};

static void print_section(struct output *output, const char *title)
{
    output_string(output, "\n");
    output_styled(output, STYLE_HEADING, title);
    output_string(output, "\n");
}

static void print_indented(struct output *output, const char *lines, size_t indent)
{
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        output_spaces(output, length > 0 ? indent : 0);
        output_bytes(output, lines, length);
        output_string(output, "\n");
        lines += length + (lines[length] != '\0');
    }
}

void print_overview(struct output *output, bool in_debugger)
{
    output_string(output,
                  "Usage: coro VERB [OPTION]...\n"
                  "Find the coroutines in a core file or a live process, and explain them.\n");
    print_section(output, "Verbs:");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        output_format(output, "  %-8s%s\n", (*verb)->name, (*verb)->summary);
    if (!in_debugger) {
        output_format(output, "  %-8s%s\n", "gdb", "run GDB with these verbs, and more, loaded");
        print_section(output, "Examples:");
        print_indented(output,
                       "coro bt -c core              how did it come to crash?\n"
                       "coro bt --all -p 4211        what is this process waiting for?\n"
                       "coro show 8a0 -c core        one coroutine's variables\n"
                       "coro gdb ./server core       the same, in GDB\n",
                       2);
    }
    output_string(output,
                  "\n`coro VERB --help` gives a verb's options. The exit status is 0 for an "
                  "answer,\n1 if doctor found something, and 2 for wrong usage or unusable "
                  "input.\n");
}

void print_verb_help(struct output *output, const struct verb *verb, bool in_debugger)
{
    output_format(output, "Usage: coro %s [OPTION]...%s%s\n%s\n", verb->name,
                  verb->operands ? " " : "", verb->operands ? verb->operands : "", verb->summary);
    if (verb->details) {
        output_string(output, "\n");
        print_indented(output, verb->details, 0);
    }
    print_section(output, "Options:");
    SCOPED(vector_deinit) struct option_specs specs = {0};
    SCOPED(text_deinit) struct text usage = {0};
    verb_options(verb, in_debugger, &specs);
    for (size_t i = 0; i < specs.count; i++) {
        const struct option_spec *spec = specs.items[i];
        text_truncate(&usage, 0);
        if (spec->letter)
            text_format(&usage, "  -%c, --%s", spec->letter, spec->name);
        else
            text_format(&usage, "      --%s", spec->name);
        if (spec->argument)
            text_format(&usage, " %s", spec->argument);
        output_column(output, STYLE_PLAIN, usage.chars, OPTION_WIDTH);
        output_format(output, "%s\n", spec->help);
    }
    if (verb->examples) {
        print_section(output,
                      in_debugger ? "Examples (in GDB, leave out -c, -p and -e):" : "Examples:");
        print_indented(output, verb->examples, 2);
    }
}
