#include "model/cxx/links/name_hints.h"

#include <ctype.h>
#include <string.h>

static bool is_boundary(const char *name, size_t at)
{
    unsigned char before = at > 0 ? name[at - 1] : 0, after = name[at];
    return !isalpha(before) || !isalpha(after) || (islower(before) && isupper(after));
}

// Underscores in the name are passed over, so that "whenall" is in "when_all" and "WhenAll".
static bool has_word_at(const char *name, size_t start, const char *word, size_t length)
{
    bool is_whole = word[0] == '=';
    size_t at = start;
    for (size_t i = is_whole; i < length; i++, at++) {
        at += at > start && name[at] == '_';
        if (tolower((unsigned char)name[at]) != word[i])
            return false;
    }
    return !is_whole || (is_boundary(name, start) && is_boundary(name, at));
}

bool name_has_any(const char *name, const char *words)
{
    size_t name_length = name ? strcspn(name, "<") : 0;
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        for (size_t start = 0; start < name_length; start++)
            if (has_word_at(name, start, words, length))
                return true;
    }
    return false;
}

bool is_named_like_promise(const struct type *type)
{
    const char *name = type_unalias(type)->name;
    return name_has_any(name, "promise awaitableframe") &&
           !name_has_any(name, "receiver state shared");
}

bool is_named_like_scheduler(const struct type *type)
{
    return name_has_any(
        type_unalias(type)->name,
        "schedul executor loop reactor runtime =pool threadpool iocontext ioservice "
        "dispatcher =engine registry alloc memoryresource");
}
