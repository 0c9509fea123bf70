// What does call-frame information say of one address? libdwarf reads it, for any processor.
#pragma once

#include "base/cursor.h"
#include "code/frame_layout.h"

// `section` is a .debug_frame with one description. A register that takes an expression to find
// is left unknown.
enum layout_result debuginfo_frame_row(struct cursor section, uint64_t pc, unsigned return_column,
                                       struct frame_layout *out);
