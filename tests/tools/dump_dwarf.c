// Prints all that the inspector reads of a program's DWARF, in words that llvm-dwarfdump uses too,
// for tests/e2e/test_dwarf_reading.py to compare.
#include <inttypes.h>
#include <stdio.h>

#include "debuginfo/dwarf/libdwarf_handles.h"
#include "debuginfo/dwarf/lines.h"
#include "debuginfo/dwarf/lists.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/files/search.h"

static const char *word_for(int (*look_up)(unsigned, const char **), unsigned number)
{
    const char *word = "?";
    look_up(number, &word);
    return word;
}

static void print_operation(const uint8_t *expression, size_t size)
{
    printf(" %s", size > 0 ? word_for(dwarf_get_OP_name, expression[0]) : "<empty>");
}

static void print_range(struct unit *unit, struct range range)
{
    uint64_t bias = unit_image(unit)->module->bias;
    printf(" %" PRIu64 "-%" PRIu64, range.start - bias, range.end - bias);
}

static void print_list(const struct attribute *attribute)
{
    if (attribute->name == DW_AT_ranges) {
        SCOPED(vector_deinit) struct range_vector ranges = {0};
        ranges_read(NULL, NULL, attribute, &ranges);
        vector_each (range, &ranges)
            print_range(attribute->unit, *range);
        return;
    }
    for (struct list_reader list = location_list_open(attribute); list_reader_next(&list);) {
        print_range(attribute->unit, list.range);
        print_operation(list.expression.next, list.expression.left);
    }
}

static void print_value(const struct die *die, const struct attribute *attribute)
{
    unsigned name = attribute->name;
    uint64_t number = attribute->number;
    struct entry entry = attribute_entry(attribute);
    if (attribute_string(attribute))
        printf(" %s", attribute_string(attribute));
    else if (entry.unit)
        printf(" %" PRIu64, entry.unit->offset + entry.offset);
    else if (attribute->form == DW_FORM_exprloc)
        print_operation(attribute->block, number);
    else if (attribute->block)
        for (size_t i = 0; i < number; i++)
            printf(" %02x", attribute->block[i]);
    else if (name == DW_AT_ranges || name == DW_AT_location)
        print_list(attribute);
    else if (name == DW_AT_decl_file || name == DW_AT_call_file)
        printf(" %s", (name == DW_AT_decl_file ? die_declared_place : die_call_place)(die).file);
    else if (name == DW_AT_encoding || name == DW_AT_virtuality)
        printf(" %s",
               word_for(name == DW_AT_encoding ? dwarf_get_ATE_name : dwarf_get_VIRTUALITY_name,
                        number));
    else if (form_is_address(attribute->form))
        printf(" %" PRIu64, attribute_address(attribute));
    else
        printf(" %" PRIu64, number);
}

static void print_rows(struct unit *unit, const struct die *function)
{
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    ranges_read(die_attribute(function, DW_AT_low_pc), die_attribute(function, DW_AT_high_pc),
                die_attribute(function, DW_AT_ranges), &ranges);
    vector_each (range, &ranges) {
        const struct line_row *rows;
        for (size_t i = 0, count = unit_lines_in(unit, *range, &rows); i < count; i++)
            if (!rows[i].ends_sequence)
                printf("row %" PRIu64 " %d %d %s %d\n",
                       rows[i].address - unit_image(unit)->module->bias, rows[i].place.line,
                       rows[i].place.column, path_name(rows[i].place.file), rows[i].is_statement);
    }
}

static void print_unit(struct unit *unit)
{
    struct stepper stepper = stepper_at(unit, unit->root);
    struct die die;
    for (struct raw_entry raw; stepper_next(&stepper, &raw);) {
        if (!raw.tag || !die_read((struct entry){unit, raw.offset}, &die))
            continue;
        printf("entry %" PRIu64 " %s\n", unit->offset + raw.offset,
               word_for(dwarf_get_TAG_name, die.tag));
        for (size_t i = 0; i < die.count; i++) {
            printf("%s", word_for(dwarf_get_AT_name, die.attributes[i].name));
            print_value(&die, &die.attributes[i]);
            putchar('\n');
        }
        if (die.tag == DW_TAG_subprogram)
            print_rows(unit, &die);
    }
}

int main(int count, char **arguments)
{
    struct target *target;
    if (count != 2 || target_open(&(struct target_options){.program = arguments[1]}, &target))
        return 1;
    struct debuginfo *debuginfo = debuginfo_create(target);
    SCOPED(vector_deinit) struct unit_vector units = {0};
    debug_file_units(image_debug_file(debuginfo_image(debuginfo, target->program)), &units);
    vector_each (unit, &units)
        print_unit(*unit);
    debuginfo_destroy(debuginfo);
    target_close(target);
    return 0;
}
