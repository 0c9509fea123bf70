// One kind of coroutine, behind one table of functions. A model says which words mark its frames,
// decodes or rejects a candidate, gives a frame's links, and claims the native frame that runs
// it. It never scans, unwinds or prints.
#pragma once

#include <pthread.h>

#include "heap/heap.h"
#include "model/coroutine.h"
#include "model/explanation.h"
#include "runtime/code.h"

// The way for a model to ask after other frames, of any model, with or without a scan.
struct frame_finder {
    // The live coroutine at exactly this address. Quick when there is none.
    bool (*at)(struct frame_finder *finder, uint64_t address, struct coroutine *out);
    // The innermost whose frame holds an address. NULL until there has been a scan.
    bool (*around)(struct frame_finder *finder, uint64_t address, struct coroutine *out);
    // Every live frame of a type, or with NULL of any. A last resort, since it may start the scan.
    void (*all_of_type)(struct frame_finder *finder, const struct coroutine_type *type,
                        struct coroutine_vector *out);
    // Appends, in any order, the address of each aligned word whose value is one of `values`,
    // which are sorted. A last resort too: it is a scan of its own.
    void (*holders)(struct frame_finder *finder, const struct address_vector *values,
                    struct address_vector *out);
    struct walker *walker; // the tracer's, for a model whose frames only a whole stack explains
    // The tracer's too: model_ops.wait for a coroutine with a stack, from the frames on that.
    bool (*stack_wait)(struct frame_finder *finder, const struct coroutine *coroutine,
                       bool describe, struct arena *arena, struct wait *out);
};

// What a model works with. It all outlives the model.
struct model_context {
    struct target *target;
    struct debuginfo *debuginfo;
    struct libc *libc;
    struct heap *heap;
    struct frame_finder *finder;
    const struct value_context *values;
    struct runtimes *runtimes;
};

// A model embeds this in its own state.
struct model {
    const struct model_ops *ops;
    const struct model_context *context;
};

// Values of an aligned word that may betray a frame. Markers do not overlap, but for broad ones.
struct marker {
    uint64_t first, last;
    struct model *model;
    void *data;    // the model's own
    bool is_broad; // it stands for the values in its range that no other marker has
};

struct marker_vector {
    VECTOR_OF(struct marker);
};

// A native frame as the source has it: an inlined function counts as one.
struct native_frame {
    const struct source_frame *source;
    const struct activation *activation;
    const struct symbol *symbol;        // of the function that is not inlined; may be NULL
    const struct thread *thread;        // NULL in a suspended stack
    const struct native_frame *opening; // the part of this call that GCC split off, or NULL
};

enum claim_kind {
    CLAIM_NONE,
    CLAIM_RUNNING,   // it runs `coroutine`
    CLAIM_ANONYMOUS, // it runs a coroutine of `type`, whose frame was not found
    CLAIM_PLUMBING,  // it is left over from, or only serves, a transfer: not worth showing
};

struct claim {
    enum claim_kind kind;
    struct coroutine coroutine;
    const struct coroutine_type *type;
    int line; // where it runs, if the debug info has that wrong; else 0
};

// What a debugger needs to stop when a coroutine resumes or is destroyed.
struct resume_site {
    uint64_t entry;              // every resumption of this type passes here, unless it was inlined
    uint64_t destroy_entries[2]; // functions that destroy a suspended frame; 0 for none
    // At each of these, the frame's address is in this register.
    unsigned frame_register;
    // For a model that destroys through `entry`: the low 32 bits of this register then hold this.
    bool destroys_through_entry;
    unsigned mode_register;
    uint32_t destroy_mode;
    const struct type *frame_type; // the frame as DWARF describes it; NULL if it does not
};

// The bytes that tell, in a frame, at which point it rests. A size of 0: the type has only one.
struct point_mark {
    uint64_t offset, size, value;
};

// The reason for a link whose continuation is a destroyed frame. Compared by address.
extern const char LINK_DESTROYED[];

// During a scan, the thread that holds this may use all that the main thread may.
extern pthread_mutex_t model_preparation;

// Any function but the first two may be NULL. They run on the main thread, unless noted.
struct model_ops {
    const char *name; // as in JSON
    // Must be quick: a crash backtrace waits for it.
    struct error *(*create)(const struct model_context *context, struct model **out);
    void (*destroy)(struct model *model);

    // Drops whatever was read from writable memory, since the target has run.
    void (*forget)(struct model *model);

    // Finding frames.

    void (*markers)(struct model *model, struct marker_vector *out);
    // Before the first decode() of a marker that was seen: read debug info here. It runs on any
    // thread, but alone, and may use all that the main thread may.
    void (*prepare)(struct model *model, struct marker *marker);
    // `word`, a value of the marker, lies at `address`. Runs on many threads at once, so it
    // uses only prepared data and the reader, which holds the memory around the address.
    bool (*decode)(const struct marker *marker, uint64_t address, uint64_t word,
                   struct reader *reader, struct coroutine *out);
    // Like decode(), for a frame at a given address and with no scan.
    bool (*decode_at)(struct model *model, uint64_t address, struct coroutine *out);
    // Whether a frame decoded as COROUTINE_UNCONFIRMED is alive. It may amend the frame. After a
    // scan the calls come in rising order, and the finder knows only the frames confirmed so far
    // and those that need no confirming.
    bool (*confirm)(struct model *model, struct coroutine *coroutine);
    // A shortcut, on decode()'s threads: whether confirm() would accept the frame as it is, since
    // it lies in this allocated block. `is_alone`: no other frame was decoded there.
    bool (*is_plainly_alive)(const struct coroutine *coroutine, const struct heap_block *block,
                             bool is_alone);

    // For a model in which one frame owns others that have no marker. Appends them, at any depth,
    // each after its parent, and with what awaiters() needs to name that parent. Like decode(), it
    // runs on many threads at once; it holds `model_preparation` to read more debug info. They are
    // confirmed one by one, if they ask for it.
    void (*children)(struct model *model, const struct coroutine *parent, struct reader *reader,
                     struct coroutine_vector *out);
    // Appends the frames that only the threads' stacks lead to, and their children.
    void (*on_stacks)(struct model *model, struct coroutine_vector *out);

    // Links.

    // Appends the addresses of the coroutines that wait for this one to finish or yield, the one
    // that will resume first. It may set COROUTINE_LINKS_INFERRED. Returns NULL, or a constant
    // text that says why a link is broken. Called for every frame, so it works from the memo.
    const char *(*awaiters)(struct model *model, struct coroutine *coroutine,
                            struct address_vector *out);
    // A shortcut: whether awaiters() would give just `parent`, the frame at the child's memo[0].
    // Both are this model's, and suspended. It sets the flags that awaiters() would. It runs on
    // many threads at once, as does the next.
    bool (*is_plain_link)(struct model *model, struct coroutine *child,
                          const struct coroutine *parent);
    // Likewise: whether awaiters() would give nothing, and no reason.
    bool (*is_plain_root)(struct model *model, const struct coroutine *coroutine);
    // After all frames are linked: warns of whatever the user has set up in vain.
    void (*review)(struct model *model);
    // These two put strings and arrays in the arena. A task is asked of a chain's outermost frame.
    // A wait needs no description unless `describe` is set: it may be asked of a million frames.
    bool (*wait)(struct model *model, const struct coroutine *coroutine, bool describe,
                 struct arena *arena, struct wait *out);
    bool (*task)(struct model *model, const struct coroutine *coroutine, struct arena *arena,
                 struct task_info *out);

    // Native stacks.

    // Called for every native frame, so it must be quick to say CLAIM_NONE.
    struct claim (*claim)(struct model *model, const struct native_frame *frame);
    // Only if its coroutines have stacks of their own: see model/stackful.h.
    const struct stackful_ops *stackful;
    // Appends the exception or error that a thread is dying of, such as `std::range_error: "x"`.
    bool (*exception)(struct model *model, const struct thread *thread, struct text *out);

    // Contents.

    // Fills in a point's label and place, which may be costly. Does nothing the second time.
    void (*locate)(struct model *model, struct suspend_point *point);
    // Appends the variables that are alive. `running` is the native frame that runs it, or NULL.
    // Returns NULL, or a note on what is missing, which lasts as long as the arena.
    const char *(*variables)(struct model *model, const struct coroutine *coroutine,
                             const struct native_frame *running, struct arena *arena,
                             struct variable_vector *out);
    // Visits every type in the target's modules.
    void (*types)(struct model *model, void (*visit)(void *context, const struct coroutine_type *),
                  void *context);
    // Arrays are put in the arena.
    void (*layout)(struct model *model, const struct coroutine_type *type, struct arena *arena,
                   struct coroutine_layout *out);

    // What `doctor` asks of frames that are gone, and of the code around them: see postmortem.h.
    const struct postmortem_ops *postmortem;

    // Reasons, for `coro explain`.

    // Why the frame counts as alive, where its line came from, why each link stands or was
    // dropped, and why a variable is missing or in doubt. `running` is as for variables().
    void (*explain)(struct model *model, const struct coroutine *coroutine,
                    const struct native_frame *running, struct explanation *out);
    // Why decode_at() or confirm() refuses an address. Adds nothing if the bytes there are not
    // like its frames at all.
    void (*explain_absence)(struct model *model, uint64_t address, struct explanation *out);

    // Running under a debugger.

    bool (*resume_site)(struct model *model, const struct coroutine_type *type,
                        struct resume_site *out);
    // False if the point cannot be resumed from, as when it is final, or if its mark is unknown.
    bool (*point_mark)(struct model *model, const struct suspend_point *point,
                       struct point_mark *out);
    // The type that this frame's function creates, if it is a coroutine's start-up code (the
    // function that callers call, inlined or not); else NULL.
    const struct coroutine_type *(*created_by)(struct model *model,
                                               const struct native_frame *frame);
};

static inline struct model *coroutine_model(const struct coroutine *coroutine)
{
    return coroutine->point->type->model;
}

static inline bool coroutine_is_stackful(const struct coroutine *coroutine)
{
    return coroutine_model(coroutine)->ops->stackful != NULL;
}
