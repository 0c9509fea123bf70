// The constant records that describe a program's corolib coroutines. They need no debug info.
#pragma once

#include <corolib/format.h>

#include "base/map.h"
#include "model/model.h"

// A pointer in one of corolib's structs, as read from the target.
#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

// Version 1's tasks and scopes are the same, but end before the members that tell of failures.
enum {
    FORMAT_WITH_FAILURES = 2,
    FIRST_TASK_SIZE = 232,
    FIRST_SCOPE_SIZE = offsetof(coro_scope, failure),
};

static inline size_t task_size_in(unsigned version)
{
    return version < FORMAT_WITH_FAILURES ? FIRST_TASK_SIZE : sizeof(coro_task);
}

struct corolib_point {
    struct suspend_point base; // its type is NULL in the library's own records
    uint64_t address;          // of the record; 0 for a gap in the section
    coro_point record;
};

struct corolib_type {
    uint64_t resume; // first, to sort by
    struct coroutine_type base;
    struct corolib_point **points; // by index, so the start comes first
    size_t point_count;
};

// One module's records.
struct record_table {
    struct range section, code;
    struct corolib_point *points; // one for each record's place in the section
    struct {
        VECTOR_OF(struct corolib_type);
    } types; // by resume function
};

struct corolib {
    struct model base;
    struct target *target;
    struct arena arena;
    struct map module_tables; // to NULL for a module without records
    struct {
        VECTOR_OF(struct record_table *);
    } tables;
    bool has_all_tables;
    struct map slot_offsets; // the set of places where any frame keeps a child
    struct map sites;        // spawn sites, to their source_place
};

static inline struct corolib *corolib_of(struct model *model)
{
    return CONTAINER_OF(model, struct corolib, base);
}

static inline const struct corolib_point *corolib_point_of(const struct suspend_point *point)
{
    return CONTAINER_OF(point, struct corolib_point, base);
}

static inline const struct corolib_type *corolib_type_of(const struct coroutine_type *type)
{
    return CONTAINER_OF(type, struct corolib_type, base);
}

static inline const struct corolib_point *record_table_point(const struct record_table *table,
                                                             uint64_t word)
{
    uint64_t offset = word - table->section.start;
    if (offset >= table->section.end - table->section.start || offset % sizeof(coro_point) != 0)
        return NULL;
    const struct corolib_point *point = &table->points[offset / sizeof(coro_point)];
    return point->address ? point : NULL;
}

bool records_in_module(struct corolib *corolib, struct module *module); // accepts NULL
void records_read_all(struct corolib *corolib);
void records_deinit(struct corolib *corolib);

// The point whose record lies at `word`, or NULL. Safe from any thread after records_read_all().
const struct corolib_point *records_point_at(struct corolib *corolib, uint64_t word);
// The type whose resume function holds `pc`, or NULL.
const struct corolib_type *records_type_at(struct corolib *corolib, uint64_t pc);

// A string of the target's, in the arena; NULL if it cannot be read.
const char *corolib_string(struct corolib *corolib, const void *pointer, struct arena *arena);
// The whole path of `file`, as __FILE__ gave it in the function at `pc`; else `file` itself.
const char *corolib_whole_path(struct corolib *corolib, const char *file, uint64_t pc);
