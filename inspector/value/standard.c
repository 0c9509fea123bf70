#include "value/standard.h"

#include "base/text.h"

bool is_standard(const struct type *type, const char *name)
{
    if (!type)
        return false;
    type = type_strip(type);
    size_t length = strlen(name);
    return type->name && strncmp(type->name, name, length) == 0 &&
           (type->name[length] == '\0' || type->name[length] == '<') &&
           starts_with(type_spelling(type), "std::");
}

uint64_t standard_declared_size(const struct type *type)
{
    if (!is_standard(type, "basic_string"))
        return 0;
    return starts_with(type_spelling(type), "std::__cxx11::") ? 32 : 24;
}
