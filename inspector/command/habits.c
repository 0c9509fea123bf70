#include "command/habits.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command/options.h"

enum {
    // Nobody asks for a thousand frames, and fewer digits of an address are seldom unique.
    COUNT_DIGITS = 3
};

static bool is_decimal(const char *word)
{
    return word[0] >= '1' && word[0] <= '9' && !word[strspn(word, "0123456789")];
}

bool is_frame_count(const char *word)
{
    return is_decimal(word) && strlen(word) <= COUNT_DIGITS;
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_program(const char *path)
{
    Elf64_Ehdr header;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_elf = fd >= 0 && read(fd, &header, sizeof(header)) == sizeof(header) &&
                  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    if (fd >= 0)
        close(fd);
    return is_elf && header.e_type != ET_CORE;
}

static void drop_operand(struct call *call, size_t index)
{
    const char **items = call->operands.items;
    memmove(items + index, items + index + 1, (--call->operands.count - index) * sizeof(*items));
}

static bool looks_like_path(const char *word)
{
    return word[0] == '/' || starts_with(word, "./") || starts_with(word, "../") ||
           starts_with(word, "core");
}

struct error *take_target_operands(struct call *call)
{
    const struct verb *verb = call->verb;
    struct target_options *options = &call->target_options;
    if (call->in_debugger || (verb->target == VERB_OPENS_TARGETS && verb->most_operands > 0))
        return NULL;
    for (size_t i = 0; i < call->operands.count;) {
        const char *word = call->operands.items[i];
        bool has_target = options->core || options->pid;
        // Once there is a target, `request` is a variable, even beside a file of that name.
        bool may_be_file = !has_target || strchr(word, '/') || verb->least_operands == 0;
        if (may_be_file && is_file(word) && !options->program && is_program(word))
            options->program = word;
        else if (!has_target && is_file(word))
            options->core = word;
        else if (!has_target && looks_like_path(word))
            return error_new("there is no file %s; give the core's path, as in `coro %s -c CORE`",
                             word, verb->name);
        else {
            i++;
            continue;
        }
        drop_operand(call, i);
    }
    if (options->core || options->pid || call->operands.count == 0)
        return NULL;
    const char *last = *vector_last(&call->operands);
    if (!is_decimal(last))
        return NULL;
    // A process is paused only where the number can mean nothing else.
    if (call->operands.count > 1 || verb->least_operands > 0 ||
        (verb->most_operands > 0 && is_frame_count(last)))
        return error_new("%s needs a target; give -c CORE, or -p %s if that is a process's id",
                         verb->name, last);
    call->operands.count = 0;
    return parse_id("pid", last, &options->pid);
}
