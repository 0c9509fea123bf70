#include "debuginfo/frame_row.h"

#include <dwarf.h>

#include "debuginfo/dwarf/libdwarf_handles.h"

#ifdef DW_LIBDWARF_VERSION_MAJOR
#define OFFSET_OF_RULE(rule) ((int64_t)(rule)->dw_offset)
#define FREE_LISTS dwarf_dealloc_fde_cie_list
#else
#define OFFSET_OF_RULE(rule) ((int64_t)(rule)->dw_offset_or_block_len)
#define FREE_LISTS dwarf_fde_cie_list_dealloc
#endif

enum {
    COLUMN_COUNT = 128 // libdwarf refuses a description that names a higher one, as a vector's
};

static bool is_saved(const Dwarf_Regtable_Entry3 *rule)
{
    return rule->dw_value_type == DW_EXPR_OFFSET && rule->dw_offset_relevant;
}

// The register that a rule names, which may be DW_FRAME_SAME_VAL or DW_FRAME_UNDEFINED_VAL.
static unsigned holder(const Dwarf_Regtable_Entry3 *rule)
{
    return rule->dw_value_type == DW_EXPR_OFFSET ? rule->dw_regnum : NO_REGISTER;
}

static enum layout_result read_row(const Dwarf_Regtable3 *row, unsigned return_column,
                                   struct frame_layout *out)
{
    const Dwarf_Regtable_Entry3 *address = &row->rt3_rules[return_column];
    if (holder(address) == DW_FRAME_UNDEFINED_VAL)
        return LAYOUT_OUTERMOST;
    *out = (struct frame_layout){holder(&row->rt3_cfa_rule), OFFSET_OF_RULE(&row->rt3_cfa_rule)};
    for (unsigned number = 0; number < architecture.register_count; number++) {
        const Dwarf_Regtable_Entry3 *rule =
            number == architecture.pc ? address : &row->rt3_rules[number];
        uint64_t bit = UINT64_C(1) << number;
        if (is_saved(rule)) {
            out->saved |= bit;
            out->slots[number] = (int32_t)OFFSET_OF_RULE(rule);
        } else if (holder(rule) == DW_FRAME_SAME_VAL) {
            out->kept |= bit & architecture.callee_saved;
        }
    }
    out->return_register = holder(address) == DW_FRAME_SAME_VAL ? return_column : holder(address);
    bool is_known = is_saved(address) || out->return_register < architecture.general_count;
    return is_known && out->base < architecture.general_count ? LAYOUT_FOUND : LAYOUT_UNKNOWN;
}

enum layout_result debuginfo_frame_row(struct cursor section, uint64_t pc, unsigned return_column,
                                       struct frame_layout *out)
{
    struct library_handle *handle = library_frames(section);
    Dwarf_Debug debug = handle->debug;
    Dwarf_Cie *commons;
    Dwarf_Fde *descriptions;
    Dwarf_Signed common_count, count;
    enum layout_result result = LAYOUT_UNKNOWN;
    if (debug) {
        dwarf_set_frame_rule_table_size(debug, COLUMN_COUNT);
        dwarf_set_frame_rule_initial_value(debug, DW_FRAME_SAME_VAL);
    }
    if (debug && return_column < COLUMN_COUNT &&
        dwarf_get_fde_list(debug, &commons, &common_count, &descriptions, &count, NULL) ==
            DW_DLV_OK) {
        Dwarf_Regtable_Entry3 rules[COLUMN_COUNT];
        Dwarf_Regtable3 row = {.rt3_reg_table_size = COLUMN_COUNT, .rt3_rules = rules};
        Dwarf_Addr row_start;
        if (count == 1 && dwarf_get_fde_info_for_all_regs3(descriptions[0], pc, &row, &row_start,
                                                           NULL) == DW_DLV_OK)
            result = read_row(&row, return_column, out);
        FREE_LISTS(debug, commons, common_count, descriptions, count);
    }
    library_close(handle);
    return result;
}
