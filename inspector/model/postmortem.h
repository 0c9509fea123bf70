// What went wrong around a frame? The part of a model that `doctor` asks about frames that are
// gone, and about the code that resumes and suspends them. None of it needs a scan.
#pragma once

#include "model/models.h"

// What a native frame is doing to a coroutine.
enum duty {
    DUTY_NONE,
    DUTY_RESUMES,  // it resumes the one that its first argument leads to
    DUTY_REFUSES,  // the library ends the program, since it was told to resume what it cannot
    DUTY_SUSPENDS, // it hands one over to whatever will resume it, which may have done so already
    // These three are of the coroutine that the frame runs.
    DUTY_CREATES,  // its caller has yet to get it back, so the frame may be half built
    DUTY_STARTS,   // it has not suspended since it began
    DUTY_DESTROYS, // it runs only to clean up
};

enum {
    REMAINS_TYPE_LIMIT = 16
};

// What the bytes tell of a frame that was destroyed, or that rests at its end.
struct remains {
    uint64_t address;
    size_t type_count; // how many types fit, the likeliest first; it may be more than are listed
    const struct coroutine_type *types[REMAINS_TYPE_LIMIT];
    bool is_any_instance; // several instances of one template fit, and the first stands for all
    bool is_point_inferred;
    bool is_certain; // more than the size of its block says so
    const struct suspend_point
        *point; // where it suspended last, if one type fits and that is known
};

// How an exception came to the coroutine that did not catch it.
struct exception_path {
    const struct suspend_point *rethrown_at; // in that coroutine; NULL if it is not known
    bool is_inferred;                        // that point
    struct {
        VECTOR_OF(struct remains); // outermost first; a point is where each awaited the next
    } frames;
};

// Any function may be NULL.
struct postmortem_ops {
    // `running` is the coroutine that the native frame runs, or NULL.
    enum duty (*duty)(struct model *model, const struct native_frame *frame,
                      const struct coroutine *running);
    // For an address at which no live frame starts. False if no type of frame fits the bytes.
    bool (*remains)(struct model *model, uint64_t address, struct remains *out);
    // For a thread that is dying of an exception, and the innermost coroutine that it runs, or
    // NULL. False unless the exception has left a coroutine. `native` is the innermost frame of the
    // program's own. The caller releases `out->frames`.
    bool (*exception_path)(struct model *model, const struct native_frame *native,
                           const struct coroutine *running, bool may_scan,
                           struct exception_path *out);
    // Appends the address of each call that the code makes as it suspends at a point.
    void (*suspending_calls)(struct model *model, const struct suspend_point *point,
                             struct address_vector *out);
};

// These ask each model in turn.
enum duty models_duty(struct models *models, const struct native_frame *frame,
                      const struct coroutine *running);
bool models_remains(struct models *models, uint64_t address, struct remains *out);
bool models_exception_path(struct models *models, const struct native_frame *native,
                           const struct coroutine *running, bool may_scan,
                           struct exception_path *out);
