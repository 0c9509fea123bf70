// All the models of one target, and the calls that pick the right one.
#pragma once

#include "model/model.h"
#include "runtime/operations.h"

struct models {
    VECTOR_OF(struct model *);
};

// The context must outlive the models. Deinitialise them even if this fails.
MUST_CHECK struct error *models_init(struct models *models, const struct model_context *context);
void models_deinit(struct models *models);
void models_forget(struct models *models);
void models_review(struct models *models);

void models_markers(struct models *models, struct marker_vector *out);
void models_on_stacks(struct models *models, struct coroutine_vector *out);

// The live coroutine at an address, with no scan. One that runs is given as last suspended.
bool models_decode_at(struct models *models, uint64_t address, struct coroutine *out);
void models_explain_absence(struct models *models, uint64_t address, struct explanation *out);
struct claim models_claim(struct models *models, const struct native_frame *frame);
bool models_exception(struct models *models, const struct thread *thread, struct text *out);

struct coroutine_type_vector {
    VECTOR_OF(const struct coroutine_type *);
};

void models_types(struct models *models, struct coroutine_type_vector *out);

// The library that a point's function belongs to; NULL if it is the user's own. Quick.
const char *point_library(const struct suspend_point *point);
struct library_operation point_operation(const struct suspend_point *point);

// The calls of model.h, with an empty answer where the model has no such function.
bool coroutine_confirm(struct coroutine *coroutine);
const char *coroutine_awaiters(struct coroutine *coroutine, struct address_vector *out);
bool coroutine_wait(const struct coroutine *coroutine, bool describe, struct arena *arena,
                    struct wait *out);
bool coroutine_task(const struct coroutine *coroutine, struct arena *arena, struct task_info *out);
const char *coroutine_variables(const struct coroutine *coroutine,
                                const struct native_frame *running, struct arena *arena,
                                struct variable_vector *out);
struct coroutine_layout coroutine_type_layout(const struct coroutine_type *type,
                                              struct arena *arena);

// The frame at the end of its chain of first awaiters, with no scan.
struct coroutine coroutine_outermost(struct coroutine coroutine);
