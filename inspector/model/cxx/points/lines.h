// On which line is each suspend point? The binary is asked first. Where it leaves a doubt, the
// points are aligned with the keywords of the source.
#pragma once

#include "model/cxx/points/evidence.h"

// Decides the place of each of the type's awaits and yields, and which of the two each is.
void lines_decide(const struct body *body, const struct evidence *evidence);

void lines_explain(const struct cxx_point *point, struct explanation *out);
