// What does the incident page's script draw from?
#pragma once

#include "report/page.h"

// Writes the chains, their frames and the tasks as an element of JSON.
void print_page_data(struct output *output, const struct page *page);

// A backtrace with its variables, as text, in a held output that the caller releases.
struct output page_variables(const struct page *page, const struct trace *trace);
