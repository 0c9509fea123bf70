// From the name that a user types to a coroutine.
#include <strings.h>

#include "snapshot/inspection.h"

enum {
    ADDRESS_DIGITS = 16,
    MATCHES_SHOWN = 3,
};

static struct error *no_coroutine(struct inspection *inspection, const char *name, uint64_t address)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    uint32_t holder = snapshot_find_holder(snapshot, address);
    if (holder != NO_COROUTINE)
        return error_new("%s is inside the coroutine at %s; use that address", name,
                         address_text(snapshot->coroutines[holder].address).chars);
    bool is_freed = heap_block_at(inspection->heap, address).status == HEAP_FREE;
    return error_new("no live coroutine is at %s%s; `coro list` gives their addresses, and `coro "
                     "explain %s` says why",
                     name, is_freed ? ", which is freed memory" : "", name);
}

struct error *inspection_look_up(struct inspection *inspection, const char *name,
                                 struct coroutine *out, bool *is_found)
{
    *is_found = true;
    const char *digits = strncasecmp(name, "0x", 2) == 0 ? name + 2 : name;
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    unsigned suffix;
    if (length == 0 || length > ADDRESS_DIGITS || !address_parse_suffix(digits + length, &suffix))
        return error_new("'%s' is not a coroutine's address; give one from `coro list`, or the "
                         "last of its hex digits",
                         name);
    uint64_t value = untagged(strtoull(digits, NULL, 16));
    if (suffix)
        value = address_with_suffix(value, suffix);
    if (target_region_at(inspection->target, address_in_memory(value)) &&
        inspection_coroutine_at(inspection, value, out))
        return NULL;

    const struct snapshot *snapshot = inspection_snapshot(inspection);
    uint64_t mask = UINT64_MAX >> 4 * (ADDRESS_DIGITS - length) | UINT64_MAX << SUFFIX_SHIFT;
    SCOPED(text_deinit) struct text examples = {0};
    size_t matches = 0;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if ((snapshot->coroutines[i].address & mask) != value)
            continue;
        *out = snapshot->coroutines[i];
        if (++matches <= MATCHES_SHOWN)
            text_format(&examples, "%s%s", matches > 1 ? ", " : "",
                        address_text(out->address).chars);
    }
    if (matches > 1)
        return error_new("%zu coroutines' addresses end in %s (%s%s); give more digits", matches,
                         digits, examples.chars, matches > MATCHES_SHOWN ? ", ..." : "");
    *is_found = matches == 1;
    if (!*is_found)
        *out = (struct coroutine){.address = value};
    return NULL;
}

struct error *inspection_resolve(struct inspection *inspection, const char *name,
                                 struct coroutine *out)
{
    bool is_found;
    TRY(inspection_look_up(inspection, name, out, &is_found));
    return is_found ? NULL : no_coroutine(inspection, name, out->address);
}
