#include "debuginfo/dwarf/libdwarf_handles.h"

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

// What libdwarf takes for an object file.
struct object {
    struct library_handle handle;
    object_interface interface;
    struct {
        const char *name;
        struct cursor bytes;
    } sections[8]; // the first is empty, as in ELF
    size_t section_count;
};

static int get_section_info(void *context, section_number number, section_header *out, int *error)
{
    (void)error;
    const struct object *object = context;
    *out = (section_header){
        .FIELD(as_, name) = object->sections[number].name,
        .FIELD(as_, size) = object->sections[number].bytes.left,
        .FIELD(as_, type) = number > 0 ? SHT_PROGBITS : SHT_NULL,
    };
    return DW_DLV_OK;
}

static int load_section(void *object, section_number number, Dwarf_Small **out, int *error)
{
    (void)error;
    *out = (Dwarf_Small *)((struct object *)object)->sections[number].bytes.next;
    return DW_DLV_OK;
}

static byte_order get_byte_order(void *object)
{
    (void)object;
    return LITTLE_ENDIAN_ORDER;
}

static Dwarf_Small get_length_size(void *object)
{
    (void)object;
    return 4; // each unit and table states its own
}

static Dwarf_Small get_pointer_size(void *object)
{
    (void)object;
    return WORD_SIZE;
}

static Dwarf_Unsigned get_section_count(void *object)
{
    return ((struct object *)object)->section_count;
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

static void show(struct object *object, enum section_kind kind, bool is_split, struct cursor bytes)
{
    if (bytes.left > 0) {
        object->sections[object->section_count].name = section_kind_name(kind, is_split);
        object->sections[object->section_count++].bytes = bytes;
    }
}

// With a handler, libdwarf returns from an error instead of aborting.
static void drop_error(Dwarf_Error error, Dwarf_Ptr context)
{
    dwarf_dealloc_error(((struct object *)context)->handle.debug, error);
}

static struct object *new_object(void)
{
    struct object *object = NEW(struct object);
    *object =
        (struct object){.interface = {object, &methods}, .sections = {{""}}, .section_count = 1};
    return object;
}

static struct object *object_with_strings(struct unit *unit)
{
    struct object *object = new_object();
    show(object, SECTION_STR, unit->file->is_split, unit_read(unit, SECTION_STR, 0));
    show(object, SECTION_LINE_STR, unit->file->is_split, unit_read(unit, SECTION_LINE_STR, 0));
    return object;
}

static struct library_handle *open_object(struct object *object, struct unit *unit)
{
    // We release all that we are given; libdwarf's record of it would treble the time.
    dwarf_set_de_alloc_flag(false);
    Dwarf_Debug debug = NULL;
    unsigned group = unit->file->is_split ? DW_GROUPNUMBER_DWO : DW_GROUPNUMBER_BASE;
    if (library_check(
            unit, dwarf_object_init_b(&object->interface, drop_error, object, group, &debug, NULL)))
        object->handle.debug = debug;
    return &object->handle;
}

// The abbreviations, with each index of three bytes split as AT_THIRD_BYTE says.
static struct cursor abbreviations_for_library(struct unit *unit)
{
    SCOPED(text_deinit) struct text table = {0};
    struct cursor cursor = unit_read(unit, SECTION_ABBREV, unit->abbreviations_offset);
    const uint8_t *copied = cursor.next;
    while (cursor_uleb128(&cursor) != 0) {
        cursor_uleb128(&cursor); // the tag
        cursor_take(&cursor, 1); // whether it has children
        for (uint64_t name = 1, form = 1, count = 0; name != 0 || form != 0;) {
            name = cursor_uleb128(&cursor);
            form = cursor_uleb128(&cursor);
            if (form == DW_FORM_implicit_const)
                cursor_sleb128(&cursor);
            if (form != DW_FORM_strx3 && form != DW_FORM_addrx3)
                continue;
            // The middle two bytes are the attribute's number, as a LEB128.
            const uint8_t split[] = {form == DW_FORM_strx3 ? DW_FORM_strx2 : DW_FORM_addrx2,
                                     0x80 | count++ % THIRD_BYTE_NUMBERS, AT_THIRD_BYTE >> 7,
                                     DW_FORM_data1};
            text_append_bytes(&table, copied, cursor.next - 1 - copied);
            text_append_bytes(&table, split, sizeof(split));
            copied = cursor.next;
        }
    }
    if (table.length == 0 || cursor.failed)
        return unit_read(unit, SECTION_ABBREV, 0);
    text_append_bytes(&table, copied, cursor.next - copied);
    size_t size = unit->abbreviations_offset + table.length;
    uint8_t *section = arena_allocate(unit_image(unit)->arena, size, 1);
    memcpy(section + unit->abbreviations_offset, table.chars, table.length);
    return cursor_over(section, size);
}

struct library_handle *library_unit(struct unit *unit)
{
    if (!unit->handle) {
        struct object *object = object_with_strings(unit);
        bool is_split = unit->file->is_split;
        show(object, unit->section->holds_types ? SECTION_TYPES : SECTION_INFO, is_split,
             cursor_over(unit->bytes, unit->size));
        show(object, SECTION_ABBREV, is_split, abbreviations_for_library(unit));
        show(object, SECTION_STR_OFFSETS, is_split, unit_read(unit, SECTION_STR_OFFSETS, 0));
        show(object, SECTION_ADDR, is_split, unit_read(unit, SECTION_ADDR, 0));
        unit->handle = open_object(object, unit);
    }
    return unit->handle;
}

static Dwarf_Die die_at(struct library_handle *handle, struct unit *unit, uint64_t offset,
                        bool is_info)
{
    Dwarf_Die die = NULL;
    return handle->debug &&
                   library_check(unit, dwarf_offdie_b(handle->debug, offset, is_info, &die, NULL))
               ? die
               : NULL;
}

struct library_handle *library_line_table(struct unit *unit, struct cursor table, Dwarf_Die *root)
{
    // The least unit that has a line table: a DWARF 4 header, and a root with one attribute.
    static const uint8_t info[] = {12, 0, 0, 0, 4, 0, 0, 0, 0, 0, WORD_SIZE, 1, 0, 0, 0, 0};
    static const uint8_t abbreviations[] = {
        1, DW_TAG_compile_unit, DW_CHILDREN_no, DW_AT_stmt_list, DW_FORM_sec_offset, 0, 0, 0};
    const uint64_t root_offset = 11;
    struct object *object = object_with_strings(unit);
    show(object, SECTION_INFO, false, cursor_over(info, sizeof(info)));
    show(object, SECTION_ABBREV, false, cursor_over(abbreviations, sizeof(abbreviations)));
    show(object, SECTION_LINE, false, table);
    *root = die_at(open_object(object, unit), unit, root_offset, true);
    return &object->handle;
}

struct library_handle *library_frames(struct cursor section)
{
    struct object *object = new_object();
    show(object, SECTION_FRAME, false, section);
    dwarf_set_de_alloc_flag(false);
    Dwarf_Debug debug = NULL;
    if (dwarf_object_init_b(&object->interface, drop_error, object, DW_GROUPNUMBER_BASE, &debug,
                            NULL) == DW_DLV_OK)
        object->handle.debug = debug;
    return &object->handle;
}

void library_close(struct library_handle *handle)
{
    if (handle && handle->debug)
        FINISH(handle->debug);
    free(handle);
}

Dwarf_Die library_die(struct entry entry)
{
    struct unit *unit = entry.unit;
    if (entry.offset < unit->root || entry.offset >= unit->size)
        return NULL;
    return die_at(library_unit(unit), unit, entry.offset, !unit->section->holds_types);
}

bool library_check(struct unit *unit, int status)
{
    if (status == DW_DLV_ERROR)
        unit_warn_damaged(unit);
    return status == DW_DLV_OK;
}
