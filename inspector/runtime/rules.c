// Reads rules from text, and says what is wrong with a line that is no rule.
#include "runtime/rules.h"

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

#define NO_BREAK_SPACE "\xc2\xa0"

struct parser {
    struct rules *rules;
    const char *file;
    int line;
    const char *next;    // in one line, which ends with a NUL
    const char *example; // of the kind of rule at hand
    struct rule rule;    // as far as it has been read
};

void rules_deinit(struct rules *rules)
{
    arena_deinit(&rules->arena);
    vector_deinit(rules);
}

static void skip_spaces(struct parser *parser)
{
    while (isspace((unsigned char)*parser->next) ||
           (*parser->next == NO_BREAK_SPACE[0] && starts_with(parser->next, NO_BREAK_SPACE)))
        parser->next += *parser->next == NO_BREAK_SPACE[0] ? strlen(NO_BREAK_SPACE) : 1;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$';
}

static bool accept(struct parser *parser, const char *token)
{
    skip_spaces(parser);
    if (tolower((unsigned char)*parser->next) != (unsigned char)*token)
        return false;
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
    return error_new("%s:%d: expected %s, but found %s; a rule reads like %s",
                     parser->file ?: "built-in rules", parser->line, what, found.chars,
                     parser->example);
}

static bool is_at_end(struct parser *parser)
{
    skip_spaces(parser);
    return !*parser->next;
}

// Links are compiled to offsets, to be followed in a million frames, so their paths are simpler.
static bool is_for_links(const struct parser *parser)
{
    return parser->rule.kind == RULE_PROMISE || parser->rule.kind == RULE_HANDLER;
}

static struct error *parse_number(struct parser *parser, uint64_t *out)
{
    char *end;
    skip_spaces(parser);
    errno = 0;
    *out = strtoull(parser->next, &end, strncasecmp(parser->next, "0x", 2) ? 10 : 16);
    if (end == parser->next || errno != 0)
        return expected(parser, "a whole number");
    parser->next = end;
    return NULL;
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
    if (!is_first && is_for_links(parser) && accept(parser, "(")) {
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
    out->kind = is_for_links(parser) && accept(parser, "*") ? PATH_LIST : PATH_MEMBER;
    return NULL;
}

static struct error *parse_path(struct parser *parser, struct path *out)
{
    struct path_step steps[PATH_STEP_LIMIT + 1] = {0};
    do {
        if (out->count >= PATH_STEP_LIMIT)
            return expected(parser, "a path of at most 16 members");
        TRY(parse_step(parser, out->count == 0, &steps[out->count]));
        out->count++;
        if (!is_for_links(parser) && accept(parser, "[")) {
            steps[out->count] = (struct path_step){PATH_INDEX, "[]"};
            TRY(parse_number(parser, &steps[out->count++].index));
            if (!accept(parser, "]"))
                return expected(parser, "`]`");
        }
    } while (accept(parser, ".") || accept(parser, "->"));
    out->steps = arena_copy(&parser->rules->arena, steps, out->count, sizeof(*steps));
    return NULL;
}

static struct error *parse_condition(struct parser *parser)
{
    struct rule *rule = &parser->rule;
    TRY(parse_path(parser, &rule->condition));
    if (!is_for_links(parser) && accept(parser, "&"))
        TRY(parse_number(parser, &rule->mask));
    rule->is_negated = accept(parser, "!=");
    if (!rule->is_negated && !accept(parser, "=="))
        return expected(parser, "`==` or `!=`");
    rule->value = accept(parser, "true");
    if (rule->value || accept(parser, "false") || accept(parser, "nullptr"))
        return NULL;
    return parse_number(parser, &rule->value);
}

static struct error *parse_link(struct parser *parser)
{
    parser->rule.path.is_indirect = accept(parser, "*");
    return parse_path(parser, &parser->rule.path);
}

// Whether a word is a keyword here, and not the start of a path.
static bool accept_before_path(struct parser *parser, const char *word)
{
    struct parser ahead = *parser;
    bool is_keyword = accept(&ahead, word) && !is_at_end(&ahead) &&
                      is_name_character(*ahead.next) && !accept(&ahead, "if");
    return is_keyword && accept(parser, word);
}

static struct error *parse_print(struct parser *parser)
{
    struct rule *rule = &parser->rule;
    if (accept_before_path(parser, "text"))
        rule->form = PRINT_TEXT;
    else if (accept_before_path(parser, "descriptor"))
        rule->form = PRINT_DESCRIPTOR;
    TRY(parse_path(parser, &rule->path));
    if (rule->form != PRINT_TEXT)
        return NULL;
    if (accept(parser, "offset"))
        TRY(parse_path(parser, &rule->offset));
    if (accept(parser, "length"))
        TRY(parse_path(parser, &rule->length));
    if (!accept(parser, "width"))
        return NULL;
    rule->width = accept(parser, "1") ? 1 : accept(parser, "2") ? 2 : accept(parser, "4") ? 4 : 0;
    return rule->width ? NULL : expected(parser, "`1`, `2` or `4`");
}

// With no path, an awaiter is itself what is waited for.
static struct error *parse_wait(struct parser *parser)
{
    struct rule *rule = &parser->rule;
    for (enum wait_kind kind = WAIT_JOIN; kind <= WAIT_READY && !rule->wait; kind++)
        if (kind != WAIT_FIRST && accept(parser, wait_kind_name(kind)))
            rule->wait = kind;
    if (!rule->wait && !(rule->kind == RULE_AWAITER && accept(parser, "awaiter")))
        return expected(
            parser,
            "`mutex`, `semaphore`, `event`, `channel`, `descriptor`, `timer`, `join` or `ready`");
    struct parser ahead = *parser;
    if (rule->wait && (is_at_end(&ahead) || accept(&ahead, "if")))
        return NULL;
    return parse_path(parser, &rule->path);
}

static struct error *parse_plain_path(struct parser *parser)
{
    return parse_path(parser, &parser->rule.path);
}

static const struct syntax {
    const char *keyword;
    const char *verb; // that follows the type; NULL in a rule about code
    struct error *(*parse_rest)(struct parser *parser);
    const char *example;
} syntaxes[RULE_KIND_COUNT] = {
    [RULE_PROMISE] = {"promise", "awaited-by", parse_link,
                      "`promise my::task_promise awaited-by state.continuation`"},
    [RULE_HANDLER] = {"handler", "resumes", parse_link, "`handler my::ticket resumes holder`"},
    [RULE_LOCK] = {"lock", "held-by", parse_plain_path, "`lock my::mutex held-by owner`"},
    [RULE_GUARD] = {"guard", "holds", parse_plain_path, "`guard my::lock_guard holds mutex`"},
    [RULE_PRINT] = {"print", "as", parse_print, "`print my::string as text data length size`"},
    [RULE_AWAITER] = {"awaiter", "waits-for", parse_wait,
                      "`awaiter my::sleep waits-for timer deadline`"},
    [RULE_CALL] = {"call", "waits-for", parse_wait, "`call my::mutex::lock waits-for mutex this`"},
    [RULE_LIBRARY] = {"library", .example = "`library acme namespace acme`"},
    [RULE_USER] = {"user", .example = "`user file */third_party/ours/*`"},
    [RULE_SCHEDULER] = {"scheduler", .example = "`scheduler function acme::loop::*`"},
    [RULE_WRAPPER] = {"wrapper", .example = "`wrapper function acme::sleep`"},
    [RULE_EVENT_LOOP] = {"event-loop", .example = "`event-loop symbol acme_loop_run`"},
    [RULE_OPERATION] = {"operation", .example = "`operation read function acme::*::read_op*`"},
};

static struct error *parse_rule_about_type(struct parser *parser, const struct syntax *syntax)
{
    struct rule *rule = &parser->rule;
    TRY(parse_type(parser, &rule->type));
    if (strchr(rule->type, '<')) {
        SCOPED(text_deinit) struct text pattern = {0};
        name_drop_arguments(rule->type, &pattern);
        rule->type = arena_string(&parser->rules->arena, pattern.chars);
    }
    if (!accept(parser, syntax->verb) &&
        !(rule->kind == RULE_PROMISE && accept(parser, "awaited_by")))
        return expected(parser, arena_format(&parser->rules->arena, "`%s`", syntax->verb));
    if (!accept(parser, "nothing")) {
        TRY(syntax->parse_rest(parser));
        if (rule->kind != RULE_CALL && accept(parser, "if"))
            TRY(parse_condition(parser));
    }
    if (!is_at_end(parser))
        return expected(parser, "the end of the rule");
    vector_push(parser->rules, *rule);
    return NULL;
}

// It ends at a space, unless it is in quotes.
static struct error *parse_word(struct parser *parser, const char *what, const char **out)
{
    bool is_quoted = accept(parser, "\"");
    const char *start = parser->next, *end = start + strcspn(start, is_quoted ? "\"" : " \t\v\f");
    const char *space = is_quoted ? NULL : memmem(start, end - start, NO_BREAK_SPACE, 2);
    parser->next = end = space ?: end;
    if (end == start || (is_quoted && !accept(parser, "\"")))
        return expected(parser, end == start ? what : "a closing quote");
    *out = arena_substring(&parser->rules->arena, start, end - start);
    return NULL;
}

static struct error *parse_key(struct parser *parser)
{
    static const char *const keys[] = {
        [BY_NAMESPACE] = "namespace", [BY_FUNCTION] = "function", [BY_FILE] = "file",
        [BY_MODULE] = "module",       [BY_FOLDER] = "folder",
    };
    struct rule *rule = &parser->rule;
    if (rule->kind == RULE_OPERATION) {
        rule->key = BY_FUNCTION;
        return accept(parser, "function") ? NULL : expected(parser, "`function`");
    }
    if (rule->kind == RULE_EVENT_LOOP) {
        rule->key = BY_SYMBOL;
        return accept(parser, "symbol") ? NULL : expected(parser, "`symbol`");
    }
    for (rule->key = 0; rule->key < COUNT_OF(keys); rule->key++)
        if (accept(parser, keys[rule->key]))
            return NULL;
    return expected(parser, "`namespace`, `function`, `file`, `module` or `folder`");
}

// Each of its patterns becomes a rule.
static struct error *parse_rule_about_code(struct parser *parser)
{
    struct rule *rule = &parser->rule;
    if ((rule->kind == RULE_LIBRARY || rule->kind == RULE_OPERATION) && !accept(parser, "*"))
        TRY(parse_word(parser, "a name", &rule->name));
    TRY(parse_key(parser));
    do {
        TRY(parse_word(parser, "a pattern", &rule->pattern));
        vector_push(parser->rules, *rule);
    } while (!is_at_end(parser));
    return NULL;
}

static struct error *parse_rule(struct parser *parser)
{
    for (enum rule_kind kind = 0; kind < RULE_KIND_COUNT; kind++) {
        const struct syntax *syntax = &syntaxes[kind];
        if (!accept(parser, syntax->keyword))
            continue;
        parser->rule =
            (struct rule){kind, .mask = UINT64_MAX, .file = parser->file, .line = parser->line};
        parser->example = syntax->example;
        return syntax->verb ? parse_rule_about_type(parser, syntax) : parse_rule_about_code(parser);
    }
    SCOPED(text_deinit) struct text example = {0};
    text_format(&example, "%s, or begins with one of", syntaxes[RULE_PROMISE].example);
    for (enum rule_kind kind = RULE_HANDLER + 1; kind < RULE_KIND_COUNT; kind++)
        text_format(&example, " `%s`", syntaxes[kind].keyword);
    parser->example = example.chars;
    return expected(parser, "`promise` or `handler`");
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
        if (!is_at_end(&parser))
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

const char *pattern_rest(const char *pattern, const char *text)
{
    for (; *pattern != '*'; pattern++, text++)
        if (*pattern != *text || !*text)
            return *pattern == *text ? text : NULL;
    // Between stars, the first place that fits is as good as any.
    for (const char *star; (star = strchr(++pattern, '*')); pattern = star) {
        if (!(text = memmem(text, strlen(text), pattern, star - pattern)))
            return NULL;
        text += star - pattern;
    }
    return ends_with(text, pattern) ? text : NULL;
}

bool rule_names_type(const struct rule *rule, const char *name)
{
    for (const char *scope; !pattern_matches(rule->type, name); name = scope + strlen("::"))
        if (!(scope = strstr(name, "::")))
            return false;
    return true;
}
