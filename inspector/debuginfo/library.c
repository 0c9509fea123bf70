#include "debuginfo/library.h"

#include <dwarf.h>

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a object_interface;
typedef Dwarf_Obj_Access_Methods_a object_methods;
typedef Dwarf_Obj_Access_Section_a section_header;
typedef Dwarf_Small byte_order;
#if DW_LIBDWARF_VERSION_MAJOR == 0 && DW_LIBDWARF_VERSION_MINOR < 8
typedef Dwarf_Half section_number;
#else
typedef Dwarf_Unsigned section_number;
#endif
#define LITTLE_ENDIAN_ORDER DW_END_little
#define FIELD(prefix, name) prefix##name
#define FINISH(debug) dwarf_object_finish(debug)
#else
typedef Dwarf_Obj_Access_Interface object_interface;
typedef Dwarf_Obj_Access_Methods object_methods;
typedef Dwarf_Obj_Access_Section section_header;
typedef Dwarf_Endianness byte_order;
typedef Dwarf_Half section_number;
#define LITTLE_ENDIAN_ORDER DW_OBJECT_LSB
#define FIELD(prefix, name) name
#define FINISH(debug) dwarf_object_finish(debug, NULL)
#endif

struct shown_section {
    const char *name;
    uint64_t size;
    enum section_kind kind;
};

struct library_handle {
    Dwarf_Debug debug;
    object_interface interface;
    struct unit *unit;
    struct shown_section sections[8]; // the first is empty, as in ELF
    size_t section_count;
};

static int get_section_info(void *object, section_number number, section_header *out, int *error)
{
    (void)error;
    const struct shown_section *section = &((struct library_handle *)object)->sections[number];
    *out = (section_header){
        .FIELD(as_, name) = section->name,
        .FIELD(as_, size) = section->size,
        .FIELD(as_, type) = number > 0 ? SHT_PROGBITS : SHT_NULL,
    };
    return DW_DLV_OK;
}

static int load_section(void *object, section_number number, Dwarf_Small **out, int *error)
{
    (void)error;
    struct library_handle *handle = object;
    struct unit *unit = handle->unit;
    enum section_kind kind = handle->sections[number].kind;
    if (kind == SECTION_INFO || kind == SECTION_TYPES)
        *out = (Dwarf_Small *)unit->bytes;
    else
        *out = (Dwarf_Small *)unit_read(unit, kind, 0).next;
    return *out ? DW_DLV_OK : DW_DLV_NO_ENTRY;
}

static byte_order get_byte_order(void *object)
{
    (void)object;
    return LITTLE_ENDIAN_ORDER;
}

static Dwarf_Small get_length_size(void *object)
{
    return ((struct library_handle *)object)->unit->offset_size;
}

static Dwarf_Small get_pointer_size(void *object)
{
    (void)object;
    return WORD_SIZE;
}

static Dwarf_Unsigned get_section_count(void *object)
{
    return ((struct library_handle *)object)->section_count;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
// It only bounds sizes, which inflated sections may rightly exceed.
static Dwarf_Unsigned get_file_size(void *object)
{
    (void)object;
    return INT64_MAX;
}
#endif

static const object_methods methods = {
    .FIELD(om_, get_section_info) = get_section_info,
    .FIELD(om_, get_byte_order) = get_byte_order,
    .FIELD(om_, get_length_size) = get_length_size,
    .FIELD(om_, get_pointer_size) = get_pointer_size,
    .FIELD(om_, get_section_count) = get_section_count,
    .FIELD(om_, load_section) = load_section,
#ifdef DW_LIBDWARF_VERSION_MAJOR
    .om_get_filesize = get_file_size,
#endif
};

static void show(struct library_handle *handle, enum section_kind kind, uint64_t size)
{
    if (size > 0)
        handle->sections[handle->section_count++] = (struct shown_section){
            section_kind_name(kind, handle->unit->file->is_split), size, kind};
}

// With a handler, libdwarf returns from an error instead of aborting.
static void drop_error(Dwarf_Error error, Dwarf_Ptr context)
{
    struct library_handle *handle = context;
    if (handle->debug)
        dwarf_dealloc_error(handle->debug, error);
}

Dwarf_Debug library_open(struct unit *unit)
{
    static const enum section_kind shared_kinds[] = {
        SECTION_ABBREV, SECTION_STR, SECTION_STR_OFFSETS, SECTION_LINE_STR, SECTION_ADDR,
    };
    if (unit->handle)
        return unit->handle->debug;
    struct library_handle *handle = unit->handle = NEW(struct library_handle);
    *handle = (struct library_handle){
        .interface = {handle, &methods},
        .unit = unit,
        .sections = {{.name = ""}},
        .section_count = 1,
    };
    show(handle, unit->section->holds_types ? SECTION_TYPES : SECTION_INFO, unit->size);
    for (size_t i = 0; i < COUNT_OF(shared_kinds); i++) {
        enum section_kind kind = shared_kinds[i];
        struct range share = unit->shares[kind];
        show(handle, kind,
             share.end > 0 ? share.end - share.start : unit->file->sections[kind].size);
    }
    Dwarf_Debug debug = NULL;
    unsigned group = unit->file->is_split ? DW_GROUPNUMBER_DWO : DW_GROUPNUMBER_BASE;
    if (library_check(
            unit, dwarf_object_init_b(&handle->interface, drop_error, handle, group, &debug, NULL)))
        handle->debug = debug;
    return handle->debug;
}

void library_close(struct unit *unit)
{
    if (unit->handle && unit->handle->debug)
        FINISH(unit->handle->debug);
    free(unit->handle);
    unit->handle = NULL;
}

Dwarf_Die library_die(struct entry entry)
{
    struct unit *unit = entry.unit;
    Dwarf_Debug debug = library_open(unit);
    Dwarf_Die die = NULL;
    if (!debug || entry.offset < unit->root || entry.offset >= unit->size)
        return NULL;
    int status = dwarf_offdie_b(debug, entry.offset, !unit->section->holds_types, &die, NULL);
    return library_check(unit, status) ? die : NULL;
}

bool library_check(struct unit *unit, int status)
{
    if (status == DW_DLV_ERROR)
        unit_warn_damaged(unit);
    return status == DW_DLV_OK;
}
