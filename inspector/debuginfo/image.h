// What is known of one module, and the state of the whole. Private to this folder.
#pragma once

#include "debuginfo/debuginfo.h"
#include "debuginfo/files/file.h"
#include "debuginfo/spans.h"

struct debuginfo {
    struct target *target;
    const struct code_host *code;
    struct arena arena;
    struct map images;    // by module
    struct map demangled; // by a hash of the request
    struct map sources;   // by a hash of the path
    struct {
        VECTOR_OF(const struct scope *);
    } named; // the functions, inlined or not, whose declaration has been read
};

struct image {
    struct debuginfo *debuginfo;
    struct arena *arena; // the debuginfo's
    struct module *module;
    struct {
        VECTOR_OF(struct debug_file *);
    } files; // owned

    // Each is looked for once, when its function in search.h is first called.
    struct debug_file *own, *debug, *shared, *package;
    bool sought_own, sought_debug, sought_shared, lacks_package, lacks_split_unit;

    struct map frames;  // by address
    struct map imports; // names, by the address of their slots
    bool has_imports, sought_locals, is_stripped;
    struct address_vector function_starts;
    bool has_function_starts;
    struct symbol_table *symbols;
    struct unit_finder *unit_finder;
    struct type_index *type_index;
};

struct image *debuginfo_image(struct debuginfo *debuginfo, struct module *module);
struct image *debuginfo_image_at(struct debuginfo *debuginfo, uint64_t address); // or NULL
