#include "model/cxx/links/rules.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "value/value.h"

enum {
    FILE_LIMIT = 1 * MIB,
    PATH_STEP_LIMIT = 16,
    QUOTED_LIMIT = 40,
};

// A rule whose path is not in the library's version at hand is passed over.
static const char built_in[] =
    "promise *asio::*detail::awaitable_frame_base awaited-by caller_\n"
    "handler *asio::*detail::awaitable_thread resumes bottom_of_stack_.frame_.top_of_stack_\n"

    "promise boost::cobalt::detail::task_promise awaited-by receiver.awaited_from\n"
    "promise boost::cobalt::detail::cobalt_promise awaited-by receiver.awaited_from\n"
    "promise boost::cobalt::detail::generator_promise awaited-by receiver.awaited_from\n"
    "promise boost::cobalt::detail::fork::promise_type awaited-by state.coro\n"
    "handler boost::cobalt::completion_handler resumes self\n"

    "promise folly::coro::detail::TaskPromiseBase awaited-by continuation_.basic_\n"
    "promise folly::coro::detail::AsyncGeneratorPromise awaited-by continuation_.basic_\n"

    "promise unifex::_task::_promise_base awaited-by continuation_.handle_\n"

    "promise tmc::detail::*promise awaited-by customizer.continuation"
    " if customizer.done_count == 0\n"
    "promise tmc::detail::*promise awaited-by *customizer.continuation"
    " if customizer.done_count != 0\n"

    "promise seastar::internal::coroutine_traits_base::promise_type awaited-by _promise._task\n"
    "promise seastar::internal::coroutine_traits_base::promise_type awaited-by"
    " _return_promise._task\n"

    "promise cppcoro::detail::shared_task_promise_base awaited-by"
    " m_waiters.(cppcoro::detail::shared_task_waiter).m_next*.m_continuation\n";

struct parser {
    struct rules *rules;
    const char *file;
    int line;
    const char *next; // in one line, which ends with a NUL
};

void rules_deinit(struct rules *rules)
{
    arena_deinit(&rules->arena);
    vector_deinit(rules);
}

static void skip_spaces(struct parser *parser)
{
    static const char no_break_space[] = "\xc2\xa0";
    while (isspace((unsigned char)*parser->next) || starts_with(parser->next, no_break_space))
        parser->next += *parser->next == no_break_space[0] ? strlen(no_break_space) : 1;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$';
}

static bool accept(struct parser *parser, const char *token)
{
    skip_spaces(parser);
    size_t length = strlen(token);
    if (strncasecmp(parser->next, token, length) != 0 ||
        (is_name_character(token[0]) && is_name_character(parser->next[length])))
        return false;
    parser->next += length;
    return true;
}

static struct error *expected(struct parser *parser, const char *what)
{
    skip_spaces(parser);
    SCOPED(text_deinit) struct text found = {0};
    text_append(&found, *parser->next ? "\"" : "the end of the line");
    text_append_escaped(&found, parser->next, min_u64(strcspn(parser->next, " \t"), QUOTED_LIMIT),
                        '"');
    text_append(&found, *parser->next ? "\"" : "");
    return error_new("%s:%d: expected %s, but found %s; a rule reads like "
                     "`promise my::task_promise awaited-by state.continuation`",
                     parser->file ?: "built-in rules", parser->line, what, found.chars);
}

static struct error *parse_type(struct parser *parser, const char **out)
{
    static const char anonymous[] = "(anonymous namespace)";
    (void)(accept(parser, "struct") || accept(parser, "class"));
    accept(parser, "::");
    const char *start = parser->next, *end = start;
    int depth = 0;
    while (*end && (depth > 0 || is_name_character(*end) || strchr(":*<", *end) ||
                    starts_with(end, anonymous))) {
        depth += (*end == '<') - (*end == '>');
        end += starts_with(end, anonymous) ? strlen(anonymous) : 1;
    }
    parser->next = end;
    if (depth > 0 || end == start || end[-1] == ':')
        return expected(parser, depth > 0 ? "`>`" : "the name of a type");
    *out = arena_substring(&parser->rules->arena, start, end - start);
    return NULL;
}

static struct error *parse_step(struct parser *parser, bool is_first, struct path_step *out)
{
    if (!is_first && accept(parser, "(")) {
        out->kind = PATH_CAST;
        TRY(parse_type(parser, &out->name));
        return accept(parser, ")") ? NULL : expected(parser, "`)`");
    }
    skip_spaces(parser);
    const char *start = parser->next;
    while (is_name_character(*parser->next))
        parser->next++;
    if (parser->next == start)
        return expected(parser, "the name of a member");
    out->name = arena_substring(&parser->rules->arena, start, parser->next - start);
    out->kind = accept(parser, "*") ? PATH_LIST : PATH_MEMBER;
    return NULL;
}

static struct error *parse_path(struct parser *parser, struct path *out)
{
    struct path_step steps[PATH_STEP_LIMIT];
    do {
        if (out->count == PATH_STEP_LIMIT)
            return expected(parser, "a path of at most 16 members");
        TRY(parse_step(parser, out->count == 0, &steps[out->count]));
        out->count++;
    } while (accept(parser, ".") || accept(parser, "->"));
    out->steps = arena_copy(&parser->rules->arena, steps, out->count, sizeof(*steps));
    return NULL;
}

static struct error *parse_condition(struct parser *parser, struct rule *rule)
{
    TRY(parse_path(parser, &rule->condition));
    rule->is_negated = accept(parser, "!=");
    if (!rule->is_negated && !accept(parser, "=="))
        return expected(parser, "`==` or `!=`");
    rule->value = accept(parser, "true");
    if (rule->value || accept(parser, "false") || accept(parser, "nullptr"))
        return NULL;
    char *end;
    errno = 0;
    rule->value = strtoull(parser->next, &end, strncasecmp(parser->next, "0x", 2) ? 10 : 16);
    if (end == parser->next || errno != 0)
        return expected(parser, "a whole number");
    parser->next = end;
    return NULL;
}

static struct error *parse_rule(struct parser *parser)
{
    struct rule rule = {.file = parser->file, .line = parser->line};
    if (accept(parser, "handler"))
        rule.kind = RULE_HANDLER;
    else if (!accept(parser, "promise"))
        return expected(parser, "`promise` or `handler`");

    TRY(parse_type(parser, &rule.type));
    SCOPED(text_deinit) struct text pattern = {0};
    name_drop_arguments(rule.type, &pattern);
    rule.type = arena_string(&parser->rules->arena, pattern.chars);

    if (rule.kind == RULE_HANDLER && !accept(parser, "resumes"))
        return expected(parser, "`resumes`");
    if (rule.kind == RULE_PROMISE && !accept(parser, "awaited-by") && !accept(parser, "awaited_by"))
        return expected(parser, "`awaited-by`");
    if (!accept(parser, "nothing")) {
        rule.path.is_indirect = accept(parser, "*");
        TRY(parse_path(parser, &rule.path));
        if (accept(parser, "if"))
            TRY(parse_condition(parser, &rule));
    }
    skip_spaces(parser);
    if (*parser->next)
        return expected(parser, "the end of the rule");
    vector_push(parser->rules, rule);
    return NULL;
}

struct error *rules_parse(struct rules *rules, const char *file, const char *bytes, size_t size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (size > 0 && memchr(bytes, '\0', size))
        return error_new("%s is not UTF-8 text (it may be UTF-16); save it as UTF-8", file);
    SCOPED(text_deinit) struct text copy = {0};
    text_append_bytes(&copy, bytes, size);
    struct parser parser = {rules, file};
    for (char *line = copy.chars, *next; *line; line = next) {
        char *end = line + strcspn(line, "\r\n");
        next = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        line[strcspn(line, "#")] = '\0';
        parser.line++;
        parser.next = line;
        accept(&parser, byte_order_mark);
        skip_spaces(&parser);
        if (*parser.next)
            TRY(parse_rule(&parser));
    }
    return NULL;
}

struct error *rules_load(struct rules *rules, const char *file)
{
    SCOPED(text_deinit) struct text text = {0};
    int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    ssize_t count = descriptor;
    char block[4096];
    while (descriptor >= 0 && text.length <= FILE_LIMIT &&
           (count = read(descriptor, block, sizeof(block))) > 0)
        text_append_bytes(&text, block, count);
    int cause = errno;
    if (descriptor >= 0)
        close(descriptor);
    if (count < 0)
        return error_new("cannot read the rules in %s: %s; check the name given to --rules", file,
                         strerror(cause));
    if (text.length > FILE_LIMIT)
        return error_new("%s is over 1 MiB, too large for rules; check the name given to --rules",
                         file);
    return rules_parse(rules, file, text.chars, text.length);
}

struct error *rules_load_built_in(struct rules *rules)
{
    return rules_parse(rules, NULL, built_in, sizeof(built_in) - 1);
}
