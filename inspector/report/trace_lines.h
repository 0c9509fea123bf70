// Which lines a backtrace has for people: one for each frame of the user's, and one for each run
// of library frames.
#pragma once

#include "runtime/operations.h"
#include "snapshot/inspection.h"

struct trace_line {
    size_t first, last;                 // the numbers of its frames
    struct library_operation operation; // with no library, unless the frames are folded
    const char *link; // the words that go before it, such as "awaited by"; or NULL
};

struct trace_lines {
    VECTOR_OF(struct trace_line);
};

// Appends them. With library frames, each frame has a line of its own.
void trace_lines_read(struct inspection *inspection, const struct trace *trace,
                      bool with_library_frames, struct trace_lines *out);

// Appends "#3" or "#3-7".
void trace_line_format_number(const struct trace_line *line, struct text *out);
// Appends "asio: async_read (3 frames)", for a line that is folded.
void trace_line_format_run(const struct trace_line *line, struct text *out);
