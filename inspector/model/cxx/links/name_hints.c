#include "model/cxx/links/name_hints.h"

#include <ctype.h>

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

enum name_hint rank_after(enum name_hint rank, const char *member)
{
    static const char downward[] =
        "=self child callee awaitee inner leaf =top =root current active nested =done =own owned "
        "=sub subtask result value yield waitingon waitingfor waitson blockedon =this sibling "
        "cancel cleanup =exit reader writer";
    static const char continuation[] =
        "continu =cont waiter caller consumer precursor resum joiner "
        "awaitedby awaitedfrom awaitingco awaitingh =waiting =then ondone oncomplet onfinish";
    static const char kin[] = "parent prev owner outer =back =up =next awaiting";
    if (rank == RANK_RULED)
        return rank;
    if (name_has_any(member, continuation) && !name_has_any(member, "waitingon waitingfor child"))
        return RANK_CONTINUATION;
    if (name_has_any(member, downward))
        return RANK_DOWNWARD;
    return rank == RANK_NEUTRAL && name_has_any(member, kin) ? RANK_KIN : rank;
}

bool is_named_like_promise(const struct type *type)
{
    const char *name = type_unalias(type)->name;
    return name_has_any(name, "promise awaitableframe") &&
           !name_has_any(name, "receiver state shared");
}

bool is_named_for_joining(const struct type *type)
{
    SCOPED(text_deinit) struct text name = {0};
    name_drop_arguments(type_spelling(type_unalias(type)), &name);
    return name_has_any(name.chars, "latch count when join barrier group =scope nursery gather "
                                    "collect =all =any =race =fork fanout =sync");
}

bool is_named_like_scheduler(const struct type *type)
{
    return name_has_any(
        type_unalias(type)->name,
        "schedul executor loop reactor runtime =pool threadpool iocontext ioservice "
        "dispatcher =engine registry alloc memoryresource");
}
