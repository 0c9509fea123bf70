#include "debuginfo/symbols/symbols.h"

#include "base/activity.h"
#include "debuginfo/files/search.h"

enum {
    SCANS_WORTH_A_HASH = 16,
    ALIAS_LIMIT = 16,
};

// Read in place: most commands need a few symbols out of very many.
struct symbol_table {
    struct image *image;
    const uint8_t *entries;
    size_t count;
    const char *names; // ends with a NUL
    size_t names_size;

    struct map made; // by index
    struct spans by_address;
    bool has_addresses;
    struct map by_name; // an index, by a hash of the name
    size_t scans;
    size_t leading_c_count; // known not to be C++
    struct {
        VECTOR_OF(struct symbol);
    } sorted;
};

void symbol_table_destroy(struct symbol_table *table)
{
    if (!table)
        return;
    map_deinit(&table->made);
    spans_deinit(&table->by_address);
    map_deinit(&table->by_name);
    vector_deinit(&table->sorted);
    free(table);
}

static bool load(struct symbol_table *table, struct debug_file *file, bool dynamic)
{
    Elf_Scn *section = !file ? NULL : dynamic ? file->dynsym : file->symtab;
    if (!section)
        return false;
    ACTIVITY(ACTIVITY_DEBUG_INFO, file->path);
    const Elf_Data *entries = elf_rawdata(section, NULL);
    GElf_Shdr header = {0};
    gelf_getshdr(section, &header);
    const Elf_Data *names = elf_rawdata(elf_getscn(file->elf, header.sh_link), NULL);
    if (!entries || !entries->d_buf || !names || !names->d_buf || names->d_size == 0 ||
        ((const char *)names->d_buf)[names->d_size - 1] != '\0')
        return false;
    table->entries = entries->d_buf;
    table->count = entries->d_size / sizeof(Elf64_Sym);
    table->names = names->d_buf;
    table->names_size = names->d_size;
    return true;
}

static struct symbol_table *table_of(struct image *image)
{
    if (!image->symbols) {
        struct symbol_table *table = image->symbols = NEW(struct symbol_table);
        table->image = image;
        // A program that has no DWARF may have lost its local symbols too.
        if (!load(table, image_debug_file(image), false) &&
            !load(table, image_own_file(image), false))
            load(table, image_own_file(image), true);
    }
    return image->symbols;
}

static inline Elf64_Sym entry_at(const struct symbol_table *table, size_t index)
{
    Elf64_Sym entry;
    memcpy(&entry, table->entries + index * sizeof(entry), sizeof(entry));
    return entry;
}

// False unless it names an address in the module.
static inline bool read_symbol(const struct symbol_table *table, size_t index, struct symbol *out)
{
    Elf64_Sym entry = entry_at(table, index);
    unsigned type = ELF64_ST_TYPE(entry.st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS || entry.st_name == 0 ||
        entry.st_name >= table->names_size ||
        !(is_function || type == STT_OBJECT || type == STT_NOTYPE))
        return false;
    *out = (struct symbol){entry.st_value + table->image->module->bias, entry.st_size,
                           table->names + entry.st_name, is_function};
    return true;
}

static const struct symbol *lasting_symbol(struct symbol_table *table, size_t index)
{
    struct map_entry *made = map_insert(&table->made, index);
    if (!made->pointer) {
        struct symbol *symbol = made->pointer = ARENA_NEW(table->image->arena, struct symbol);
        read_symbol(table, index, symbol);
        const char *version = symbol->name ? strchr(symbol->name, '@') : NULL;
        if (version)
            symbol->name =
                arena_substring(table->image->arena, symbol->name, version - symbol->name);
    }
    return made->pointer;
}

size_t debuginfo_symbols(struct debuginfo *debuginfo, struct module *module,
                         const struct symbol **out)
{
    struct symbol_table *table = table_of(debuginfo_image(debuginfo, module));
    if (table->sorted.count == 0) {
        struct symbol symbol;
        for (size_t i = 0; i < table->count; i++)
            if (read_symbol(table, i, &symbol))
                vector_push(&table->sorted, symbol);
        vector_sort(&table->sorted, compare_leading_u64);
    }
    *out = table->sorted.items;
    return table->sorted.count;
}

void debuginfo_visit_symbols(struct debuginfo *debuginfo, struct module *module,
                             bool (*wanted)(const char *name),
                             void (*visit)(void *context, const struct symbol *symbol),
                             void *context)
{
    struct symbol_table *table = table_of(debuginfo_image(debuginfo, module));
    struct symbol symbol;
    for (size_t i = 0; i < table->count; i++)
        if (read_symbol(table, i, &symbol) && wanted(symbol.name))
            visit(context, lasting_symbol(table, i));
}

bool image_has_cxx_symbols(struct image *image)
{
    struct symbol_table *table = table_of(image);
    for (struct symbol symbol; table->leading_c_count < table->count; table->leading_c_count++)
        if (read_symbol(table, table->leading_c_count, &symbol) && starts_with(symbol.name, "_Z"))
            return true;
    return false;
}

bool image_has_local_functions(struct image *image)
{
    const struct symbol_table *table = table_of(image);
    for (size_t i = 0; i < table->count && ELF64_ST_BIND(entry_at(table, i).st_info) == STB_LOCAL;
         i++)
        if (ELF64_ST_TYPE(entry_at(table, i).st_info) == STT_FUNC)
            return true;
    return false;
}

bool image_has_cxx_imports(struct image *image)
{
    const struct symbol_table *table = table_of(image);
    for (size_t i = 0; i < table->count; i++) {
        Elf64_Sym entry = entry_at(table, i);
        if (entry.st_shndx == SHN_UNDEF && entry.st_name < table->names_size &&
            starts_with(table->names + entry.st_name, "_Z"))
            return true;
    }
    return false;
}

// Among those that hold an address: the innermost, then the name that a programmer would use.
static bool is_better(const struct symbol_table *table, size_t a, size_t b)
{
    Elf64_Sym first = entry_at(table, a), second = entry_at(table, b);
    if ((first.st_size == 0) != (second.st_size == 0))
        return first.st_size > 0;
    if (first.st_value != second.st_value)
        return first.st_value > second.st_value;
    bool is_local = ELF64_ST_BIND(first.st_info) == STB_LOCAL;
    if (is_local != (ELF64_ST_BIND(second.st_info) == STB_LOCAL))
        return !is_local;
    return strspn(table->names + first.st_name, "_") < strspn(table->names + second.st_name, "_");
}

// The indexes of the symbols that hold an address, the best first. Returns their count.
static size_t symbols_at(struct symbol_table *table, uint64_t address,
                         uint64_t indexes[ALIAS_LIMIT])
{
    if (!table->has_addresses) {
        table->has_addresses = true;
        vector_reserve(&table->by_address, table->count);
        struct symbol symbol;
        for (size_t i = 0; i < table->count; i++)
            if (read_symbol(table, i, &symbol))
                spans_add(&table->by_address,
                          (struct range){symbol.address, symbol.address + max_u64(symbol.size, 1)},
                          i);
    }
    size_t count = spans_find(&table->by_address, address, indexes, ALIAS_LIMIT);
    for (size_t i = 1; i < count; i++) {
        uint64_t index = indexes[i];
        if (is_better(table, index, indexes[0])) {
            indexes[i] = indexes[0];
            indexes[0] = index;
        }
    }
    return count;
}

const struct symbol *debuginfo_symbol_at(struct debuginfo *debuginfo, uint64_t address)
{
    struct image *image = debuginfo_image_at(debuginfo, address);
    uint64_t indexes[ALIAS_LIMIT];
    return image && symbols_at(table_of(image), address, indexes) > 0
               ? lasting_symbol(table_of(image), indexes[0])
               : NULL;
}

bool image_has_twins_at(struct image *image, uint64_t address)
{
    struct symbol_table *table = table_of(image);
    uint64_t indexes[ALIAS_LIMIT];
    size_t count = symbols_at(table, address, indexes);
    for (size_t i = 1; i < count; i++) {
        const struct symbol *best = lasting_symbol(table, indexes[0]);
        const struct symbol *other = lasting_symbol(table, indexes[i]);
        // A constructor or a destructor has several symbols, with one name in the source.
        if (other->is_function && other->address == best->address && other->size == best->size &&
            !same_string(debuginfo_source_name(image->debuginfo, best->name),
                         debuginfo_source_name(image->debuginfo, other->name)))
            return true;
    }
    return false;
}

// A versioned name, such as "memcpy@@GLIBC_2.14", counts as the plain one.
static uint64_t hash_name(const char *name)
{
    uint64_t hash = 0;
    for (size_t left = strcspn(name, "@"), size; left > 0; left -= size, name += size) {
        uint64_t word = 0;
        size = min_u64(left, sizeof(word));
        memcpy(&word, name, size);
        hash = hash_mix(hash, word);
    }
    return hash;
}

static bool is_named(const struct symbol_table *table, size_t index, const char *name,
                     size_t length)
{
    struct symbol symbol;
    return read_symbol(table, index, &symbol) && symbol.name[0] == name[0] &&
           strncmp(symbol.name, name, length) == 0 &&
           (symbol.name[length] == '\0' || symbol.name[length] == '@');
}

// Globals come last in a table, and win.
static const struct symbol *find_named(struct symbol_table *table, const char *name)
{
    size_t length = strlen(name);
    if (table->scans++ == SCANS_WORTH_A_HASH) {
        struct symbol symbol;
        for (size_t i = 0; i < table->count; i++)
            if (read_symbol(table, i, &symbol))
                map_insert(&table->by_name, hash_name(symbol.name))->number = i;
    }
    if (table->scans > SCANS_WORTH_A_HASH) {
        const struct map_entry *index = map_find(&table->by_name, hash_name(name));
        if (!index)
            return NULL;
        if (is_named(table, index->number, name, length))
            return lasting_symbol(table, index->number);
    }
    for (size_t i = table->count; i-- > 0;)
        if (is_named(table, i, name, length))
            return lasting_symbol(table, i);
    return NULL;
}

const struct symbol *debuginfo_find_symbol(struct debuginfo *debuginfo, struct module *module,
                                           const char *name)
{
    if (module)
        return find_named(table_of(debuginfo_image(debuginfo, module)), name);
    // As in linking, the program comes first.
    struct target *target = debuginfo->target;
    const struct symbol *found =
        target->program ? find_named(table_of(debuginfo_image(debuginfo, target->program)), name)
                        : NULL;
    for (size_t i = 0; !found && i < target->modules.count; i++)
        if (target->modules.items[i] != target->program)
            found =
                find_named(table_of(debuginfo_image(debuginfo, target->modules.items[i])), name);
    return found;
}
