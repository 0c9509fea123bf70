// Finding the frame that a resume function is working on.
#pragma once

#include "model/model.h"

struct claim corolib_claim(struct model *model, const struct native_frame *frame);
