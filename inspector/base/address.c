#include "base/address.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int compare_leading_address(const void *a, const void *b)
{
    return compare_u64(address_order(*(const uint64_t *)a), address_order(*(const uint64_t *)b));
}

struct address_text address_text(uint64_t address)
{
    struct address_text text;
    if (address_suffix(address))
        snprintf(text.chars, sizeof(text.chars), "0x%" PRIx64 "/%u", address_in_memory(address),
                 address_suffix(address));
    else
        snprintf(text.chars, sizeof(text.chars), "0x%" PRIx64, address);
    return text;
}

bool address_parse_suffix(const char *text, unsigned *suffix)
{
    *suffix = 0;
    if (text[0] != '/' || !isdigit((unsigned char)text[1]))
        return text[0] == '\0';
    char *end;
    unsigned long number = strtoul(text + 1, &end, 10);
    if (*end || number < 1 || number > SUFFIX_LIMIT)
        return false;
    *suffix = number == 1 ? 0 : (unsigned)number;
    return true;
}
