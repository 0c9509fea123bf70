// Thrown objects, by the Itanium ABI's headers and run-time types. No debug info is needed.

#include <inttypes.h>

#include "base/cursor.h"
#include "value/dynamic.h"
#include "value/printer.h"
#include "value/thrown.h"

#include "code/getter.h"

enum {
    // From a thrown object, back into its header. libstdc++ and libc++abi agree on these.
    TO_TYPE = -112,
    TO_DESTRUCTOR = -104,
    TO_CLASS = -EXCEPTION_CLASS_DISTANCE,

    TYPE_NAME_LIMIT = 4096,
    BASE_LIMIT = 256,
    CAUSE_LIMIT = 8,
    WHAT_SLOT = 2, // after the two destructors
};

static uint64_t word_at(struct target *target, uint64_t address)
{
    uint64_t word;
    return target_read_word(target, address, &word) ? word : 0;
}

static bool is_thrown(struct target *target, uint64_t object)
{
    uint64_t class = word_at(target, object + TO_CLASS);
    return class == GNU_EXCEPTION_CLASS || class == LLVM_EXCEPTION_CLASS;
}

uint64_t thrown_behind_header(struct target *target, uint64_t end)
{
    uint64_t class = word_at(target, end + TO_CLASS);
    uint64_t object = class == GNU_EXCEPTION_CLASS + 1 ? word_at(target, end + TO_TYPE)
                      : class == LLVM_EXCEPTION_CLASS + 1
                          ? word_at(target, end + TO_TYPE - WORD_SIZE)
                          : end;
    return is_thrown(target, object) ? object : 0;
}

// The mangled name in a std::type_info. GCC puts a star before one that is local to its file.
static bool read_type_name(struct target *target, uint64_t type, struct text *out)
{
    uint64_t name = word_at(target, type + WORD_SIZE);
    text_truncate(out, 0);
    name += (word_at(target, name) & UINT8_MAX) == '*';
    return reader_string(target->reader, name, TYPE_NAME_LIMIT, out) == STRING_WHOLE && out->length;
}

struct base_search {
    struct target *target;
    const char *wanted; // a mangled name
    unsigned visits;
};

// The address of that base of an object, or 0.
static uint64_t find_base(struct base_search *search, uint64_t type, uint64_t object)
{
    enum {
        IS_VIRTUAL = 1,
        OFFSET_SHIFT = 8,
    };
    struct target *target = search->target;
    SCOPED(text_deinit) struct text name = {0};
    if (++search->visits > BASE_LIMIT || !read_type_name(target, type, &name))
        return 0;
    if (same_string(name.chars, search->wanted))
        return object;
    // A type_info's own dynamic type says how it lists the bases.
    if (!read_type_name(target, word_at(target, word_at(target, type) - WORD_SIZE), &name))
        return 0;
    uint64_t rest = type + 2 * WORD_SIZE, found = 0;
    if (strstr(name.chars, "__si_class_type_info"))
        return find_base(search, word_at(target, rest), object);
    uint64_t count = strstr(name.chars, "__vmi_class_type_info") ? word_at(target, rest) >> 32 : 0;
    for (uint64_t i = 0; i < min_u64(count, BASE_LIMIT) && !found; i++) {
        uint64_t entry = rest + (1 + 2 * i) * WORD_SIZE, flags = word_at(target, entry + WORD_SIZE);
        uint64_t offset = (int64_t)flags >> OFFSET_SHIFT;
        if (flags & IS_VIRTUAL)
            offset = word_at(target, word_at(target, object) + offset);
        found = find_base(search, word_at(target, entry), object + offset);
    }
    return found;
}

static uint64_t base_of(struct target *target, uint64_t object, const char *mangled)
{
    return find_base(&(struct base_search){target, mangled}, word_at(target, object + TO_TYPE),
                     object);
}

// What what() returns. If that cannot be worked out, the text that the standard's errors keep.
static uint64_t find_message(const struct value_context *context, uint64_t object)
{
    struct target *target = context->target;
    uint64_t base = base_of(target, object, "St9exception"), message;
    uint64_t what = word_at(target, word_at(target, base) + WHAT_SLOT * WORD_SIZE);
    const struct symbol *symbol = base ? debuginfo_symbol_at(context->debuginfo, what) : NULL;
    if (!base || (symbol && same_string(symbol->name, "_ZNKSt9exception4whatEv")))
        return 0;
    if (getter_result(debuginfo_code(context->debuginfo), what, base, &message))
        return message;
    base =
        base_of(target, object, "St13runtime_error") ?: base_of(target, object, "St11logic_error");
    return base ? word_at(target, base + WORD_SIZE) : 0;
}

static void print_message(struct printer *printer, uint64_t address)
{
    print_string(printer, &(struct content){CONTENT_STRING, object_at(NULL, address), .width = 1,
                                            .extent = STRING_TERMINATED});
}

static bool print_fundamental(struct printer *printer, const char *mangled, uint64_t object)
{
    static const char letters[] = "ahstijlmxy";
    static const uint8_t sizes[] = {1, 2, 4, 8, 8};
    uint64_t word = word_at(printer->target, object);
    const char *letter = mangled[1] ? NULL : strchr(letters, mangled[0]);
    if (letter) {
        unsigned index = letter - letters, bits = sizes[index / 2] * 8;
        if (index % 2 == 0)
            text_format(printer->out, ": %" PRId64, sign_extend(word, bits));
        else
            text_format(printer->out, ": %" PRIu64, word << (64 - bits) >> (64 - bits));
        return true;
    }
    bool is_pointer = same_string(mangled, "PKc") || same_string(mangled, "Pc");
    bool is_gnu_string = starts_with(mangled, "NSt7__cxx1112basic_stringIc");
    if (!is_pointer && !is_gnu_string && !starts_with(mangled, "NSt3__112basic_stringIc"))
        return false;
    text_append(printer->out, ": ");
    if (is_pointer) {
        print_message(printer, word);
    } else {
        struct content string = standard_string_at(printer->context, object_at(NULL, object),
                                                   is_gnu_string ? STRING_GNU : STRING_LLVM, 1);
        print_content(printer, &string);
    }
    return true;
}

static void print_members_of(struct printer *printer, const char *name, uint64_t object)
{
    struct debuginfo *debuginfo = printer->context->debuginfo;
    uint64_t destructor = word_at(printer->target, object + TO_DESTRUCTOR);
    const struct type *type = object_by_vtable(printer->context, object).type;
    for (size_t i = 0; !type && i <= printer->place_count; i++)
        type = debuginfo_find_type(debuginfo, i ? printer->places[i - 1] : destructor, name);
    size_t before = printer->out->length;
    if (type) {
        text_append(printer->out, ": ");
        print_object(printer, object_at(type, object));
    }
    if (same_string(printer->out->chars + before, ": {}"))
        text_truncate(printer->out, before);
}

// std::throw_with_nested() throws a type of the library's that wraps the user's.
static void append_type_name(struct debuginfo *debuginfo, const char *mangled, struct text *out)
{
    static const char prefix[] = "typeinfo name for ";
    SCOPED_FREE char *symbol = must_format("_ZTS%s", mangled);
    const char *name = debuginfo_demangle(debuginfo, symbol, true);
    name = starts_with(name, prefix) ? name + strlen(prefix) : mangled;
    bool is_wrapped = starts_with(name, "std::_Nested_exception<") ||
                      starts_with(name, "std::__nested<") ||
                      starts_with(name, "std::__1::__nested<");
    text_append(out, is_wrapped ? strchr(name, '<') + 1 : name);
    if (is_wrapped)
        text_truncate(out, out->length - (ends_with(name, " >") ? 2 : 1));
}

void print_thrown(struct printer *printer, uint64_t object)
{
    struct target *target = printer->target;
    for (int causes = 0; object; causes++) {
        SCOPED(text_deinit) struct text mangled = {0}, name = {0};
        text_append(printer->out, causes > 0 ? ", caused by " : "");
        if (causes == CAUSE_LIMIT || !is_thrown(target, object) ||
            !read_type_name(target, word_at(target, object + TO_TYPE), &mangled)) {
            text_append(printer->out, causes == CAUSE_LIMIT ? "..." : "<invalid exception>");
            return;
        }
        append_type_name(printer->context->debuginfo, mangled.chars, &name);
        print_name(printer, name.chars);
        uint64_t message = find_message(printer->context, object);
        if (message) {
            text_append(printer->out, ": ");
            print_message(printer, message);
        } else if (!print_fundamental(printer, mangled.chars, object)) {
            print_members_of(printer, name.chars, object);
        }
        uint64_t nested = base_of(target, object, "St16nested_exception");
        object = nested ? word_at(target, nested + WORD_SIZE) : 0;
    }
}

void thrown_format(const struct value_context *context, uint64_t object,
                   const struct address_vector *places, struct text *out)
{
    struct value_context without_heap = *context;
    without_heap.heap = NULL;
    struct printer printer = printer_start(&without_heap, out);
    printer.places = places->items;
    printer.place_count = places->count;
    print_thrown(&printer, object);
}
