/* The machinery behind syntax.h. Nothing here is for direct use. */
#ifndef COROLIB_EXPAND_H
#define COROLIB_EXPAND_H

#include "task.h"

/* Arguments here are labels, types and declarations.
 * NOLINTBEGIN(bugprone-macro-parentheses, bugprone-branch-clone) */

#define CORO_JOIN_(a, b) CORO_JOIN_EXPANDED_(a, b)
#define CORO_JOIN_EXPANDED_(a, b) a##b
#define CORO_UNWRAP_(...) __VA_ARGS__

/* Applies `m` to each of up to 80 arguments. It is flat, since a compiler that reports an error
 * lists every macro on the way to it. */
/* clang-format off */
#define CORO_EACH_(m, ...) CORO_EIGHTY_(m, __VA_ARGS__, \
    ,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,, \
    ,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,)
#define CORO_EIGHTY_(m, \
    a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, \
    a16, a17, a18, a19, a20, a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, \
    a32, a33, a34, a35, a36, a37, a38, a39, a40, a41, a42, a43, a44, a45, a46, a47, \
    a48, a49, a50, a51, a52, a53, a54, a55, a56, a57, a58, a59, a60, a61, a62, a63, \
    a64, a65, a66, a67, a68, a69, a70, a71, a72, a73, a74, a75, a76, a77, a78, a79, more, ...) \
    CORO_ONE_(m, a0) CORO_ONE_(m, a1) CORO_ONE_(m, a2) CORO_ONE_(m, a3) CORO_ONE_(m, a4) \
    CORO_ONE_(m, a5) CORO_ONE_(m, a6) CORO_ONE_(m, a7) CORO_ONE_(m, a8) CORO_ONE_(m, a9) \
    CORO_ONE_(m, a10) CORO_ONE_(m, a11) CORO_ONE_(m, a12) CORO_ONE_(m, a13) CORO_ONE_(m, a14) \
    CORO_ONE_(m, a15) CORO_ONE_(m, a16) CORO_ONE_(m, a17) CORO_ONE_(m, a18) CORO_ONE_(m, a19) \
    CORO_ONE_(m, a20) CORO_ONE_(m, a21) CORO_ONE_(m, a22) CORO_ONE_(m, a23) CORO_ONE_(m, a24) \
    CORO_ONE_(m, a25) CORO_ONE_(m, a26) CORO_ONE_(m, a27) CORO_ONE_(m, a28) CORO_ONE_(m, a29) \
    CORO_ONE_(m, a30) CORO_ONE_(m, a31) CORO_ONE_(m, a32) CORO_ONE_(m, a33) CORO_ONE_(m, a34) \
    CORO_ONE_(m, a35) CORO_ONE_(m, a36) CORO_ONE_(m, a37) CORO_ONE_(m, a38) CORO_ONE_(m, a39) \
    CORO_ONE_(m, a40) CORO_ONE_(m, a41) CORO_ONE_(m, a42) CORO_ONE_(m, a43) CORO_ONE_(m, a44) \
    CORO_ONE_(m, a45) CORO_ONE_(m, a46) CORO_ONE_(m, a47) CORO_ONE_(m, a48) CORO_ONE_(m, a49) \
    CORO_ONE_(m, a50) CORO_ONE_(m, a51) CORO_ONE_(m, a52) CORO_ONE_(m, a53) CORO_ONE_(m, a54) \
    CORO_ONE_(m, a55) CORO_ONE_(m, a56) CORO_ONE_(m, a57) CORO_ONE_(m, a58) CORO_ONE_(m, a59) \
    CORO_ONE_(m, a60) CORO_ONE_(m, a61) CORO_ONE_(m, a62) CORO_ONE_(m, a63) CORO_ONE_(m, a64) \
    CORO_ONE_(m, a65) CORO_ONE_(m, a66) CORO_ONE_(m, a67) CORO_ONE_(m, a68) CORO_ONE_(m, a69) \
    CORO_ONE_(m, a70) CORO_ONE_(m, a71) CORO_ONE_(m, a72) CORO_ONE_(m, a73) CORO_ONE_(m, a74) \
    CORO_ONE_(m, a75) CORO_ONE_(m, a76) CORO_ONE_(m, a77) CORO_ONE_(m, a78) CORO_ONE_(m, a79) \
    CORO_ONE_(CORO_TOO_MANY_, more)
/* clang-format on */
#define CORO_ONE_(m, ...) __VA_OPT__(m(__VA_ARGS__))
#define CORO_TOO_MANY_(...) _Pragma("GCC error \"corolib allows 80 labels, and 80 parameters\"")

/* A parameter list without its parentheses, and empty for `(void)`. */
#define CORO_PARAMETERS_(...) CORO_UNLESS_EMPTY_((__VA_ARGS__), CORO_DROP_VOID_(__VA_ARGS__))
#define CORO_DROP_VOID_(...) __VA_OPT__(CORO_DROP_##__VA_ARGS__)
#define CORO_DROP_void
#define CORO_UNLESS_EMPTY_(list, ...) __VA_OPT__(CORO_UNWRAP_ list)

#define CORO_MEMBER_(declaration) declaration;
#define CORO_SAME_TYPE_(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))

/* Stands for `void` where a member needs a type. */
typedef struct coro_void {
} coro_void;
#define CORO_STORABLE_(type)                                                                       \
    __typeof__(*_Generic((__typeof__(type) *)0, void *: (coro_void *)0, default: (__typeof__(type) *)0))

/* `prefix` is the members between the header and the arguments. The first declaration is the only
 * one with linkage, so that `static` can stand in front. It is a function because a program would
 * get its own copy of a library's variable, outside the section. */
#define CORO_DECLARE_(type, name, generator, result, prefix, parameters, ...)                      \
    const coro_point *name##_start_point_(void);                                                   \
    typedef CORO_STORABLE_(type) name##_result_;                                                   \
    int name##_as_in_its_CORO_DECLARE_(CORO_OR_VOID_ parameters);                                  \
    struct name##_arguments_ {                                                                     \
        CORO_EACH_(CORO_MEMBER_, CORO_UNWRAP_ parameters)                                          \
    };                                                                                             \
    struct name##_head_ {                                                                          \
        coro_header header;                                                                        \
        prefix CORO_STORABLE_(type) result;                                                        \
        struct name##_arguments_ arguments;                                                        \
    };                                                                                             \
    enum {                                                                                         \
        name##_is_generator_ = (generator),                                                        \
        name##_result_offset_ = offsetof(struct name##_head_, result)                              \
    };                                                                                             \
    struct name##_frame {                                                                          \
        coro_header header;                                                                        \
        prefix CORO_STORABLE_(type) result;                                                        \
        struct {                                                                                   \
            CORO_EACH_(CORO_MEMBER_, CORO_UNWRAP_ parameters)                                      \
        };                                                                                         \
        __VA_OPT__(struct __VA_ARGS__;)                                                            \
    }
#define CORO_OR_VOID_(...) CORO_VOID_UNLESS_(__VA_ARGS__) __VA_ARGS__
#define CORO_VOID_UNLESS_(...) CORO_JOIN_(CORO_DROP_, CORO_FIRST_(__VA_OPT__(void, ) nothing, ))
#define CORO_DROP_nothing void
#define CORO_FIRST_(first, ...) first

/* Evaluates the arguments, checked like those of a call, before any frame is written. */
#define CORO_ARGUMENTS_(name, ...)                                                                 \
    (void)sizeof(name##_as_in_its_CORO_DECLARE_(__VA_ARGS__));                                     \
    struct name##_arguments_ coro_arguments = {__VA_ARGS__}

#define CORO_CONSTRUCT_(name, frame, awaiter)                                                      \
    do {                                                                                           \
        __builtin_memset(frame, 0, sizeof(struct name##_frame));                                   \
        __builtin_memcpy((char *)(frame) + offsetof(struct name##_head_, arguments),               \
                         &coro_arguments, sizeof coro_arguments);                                  \
        if (name##_is_generator_)                                                                  \
            *coro_delegation_(&(frame)->header) =                                                  \
                (coro_delegation){&(frame)->header, &(frame)->header};                             \
        (frame)->header.continuation = (awaiter);                                                  \
        (frame)->header.state = name##_start_point_();                                             \
    } while (0)

#define CORO_ALLOCATE_(type) ((type *)coro_allocate(sizeof(type), __alignof__(type)))

#define CORO_RECORD_(variable, ...)                                                                \
    __attribute__((section(CORO_POINT_SECTION), used)) static const coro_point variable = {        \
        .magic = CORO_FORMAT_MAGIC, .version = CORO_FORMAT_VERSION, .file = __FILE__, __VA_ARGS__}

/* Compilers disagree on __LINE__ in a call that spans lines. So a macro that records its place
 * takes no arguments: it notes the line and ends in the name of the one that does. */
#define CORO_NOTE_LINE_                                                                            \
    enum {                                                                                         \
        coro_line = __LINE__                                                                       \
    };
#define CORO_NOTE_FIRST_LINE_ typedef __typeof__(char[__LINE__])

/* A record inside a body, where only what CORO_OPEN_ declared tells which coroutine this is. */
#define CORO_POINT_(variable, text, number, point_kind, child)                                     \
    CORO_RECORD_(variable, .index = (number), .resume = coro_function, .function = __func__,       \
                 .label = (text), .line = coro_line, .frame_size = sizeof *self,                   \
                 .child_offset = (child), .result_offset = coro_result_offset,                     \
                 .result_size = sizeof(coro_result_type), .kind = (point_kind),                    \
                 .is_generator = coro_is_generator)

/* A compiler quotes the names and the lines that an error involves, so some of them give advice. */
#define CORO_INDEX_OF_(label) coro_list_in_CORO_BEGIN_the_label_##label
typedef coro_step coro_use_CORO_RETURN_not_return_;

/* Records the position and leaves; the label that follows is where the coroutine comes back. */
#define CORO_SUSPEND_(label, kind, child, next, status)                                            \
    CORO_POINT_(at_##label, #label, CORO_INDEX_OF_(label), kind, child);                           \
    self->header.state = &at_##label;                                                              \
    return (coro_step)                                                                             \
    {                                                                                              \
        (next), (status)                                                                           \
    }
#define CORO_RAISE_IF_FAILED_                                                                      \
    if (CORO_UNLIKELY_(coro_status)) /* Move a plain local into CORO_DECLARE; use self->NAME. */   \
    goto coro_raise
#define CORO_NOTE_RAISE_(error) coro_status = coro_raised_(error, __func__, __FILE__, __LINE__)

/* Goes before the block that suspends and resumes. Clang then sees a way around that block, and so
 * blames a lost local on the line above, with its advice. The optimiser sees through it. */
#ifdef __clang__
#define CORO_ALWAYS_ if (coro_frame)
#else
#define CORO_ALWAYS_
#endif
#define CORO_OFFSET_(member) offsetof(__typeof__(*self), member)

/* Inner blocks redeclare this tag, so that a macro can tell where it is used. */
enum {
    CORO_IN_BODY_ = 1,
    CORO_IN_TRY_,
    CORO_IN_FINALLY_
};
#define CORO_ENTER_REGION_(region)                                                                 \
    struct coro_region {                                                                           \
        char size[region];                                                                         \
    }
#define CORO_REGION_ sizeof(struct coro_region)
#define CORO_NOT_IN_FINALLY_                                                                       \
    _Static_assert(CORO_REGION_ != CORO_IN_FINALLY_, "CORO_FINALLY cannot suspend, return or "     \
                                                     "fail")

/* A plain local does not survive a suspension. These are the warnings that notice. */
#define CORO_PRAGMA_(text) _Pragma(#text)
#define CORO_FORBID_(warning) CORO_PRAGMA_(GCC diagnostic error warning)
#ifdef __clang__
#define CORO_FORBID_PLAIN_LOCALS_                                                                  \
    CORO_FORBID_("-Wuninitialized") CORO_FORBID_("-Wconditional-uninitialized")
#define CORO_OPAQUE_ __attribute__((noinline, section(CORO_CODE_SECTION)))
#else
#define CORO_FORBID_PLAIN_LOCALS_                                                                  \
    CORO_FORBID_("-Wuninitialized")                                                                \
    CORO_FORBID_("-Wmaybe-uninitialized") CORO_FORBID_("-Wjump-misses-init")
#define CORO_OPAQUE_ __attribute__((noipa, section(CORO_CODE_SECTION)))
#endif

#define CORO_INDEX_(label) CORO_INDEX_OF_(label),
/* clang-format off */
#define CORO_CASE_(label) \
    case CORO_INDEX_OF_(label): \
        goto /* Move a plain local into CORO_DECLARE; use self->NAME. */ CORO_TARGET_(label);
#define CORO_TARGET_(label) coro_await_at_or_drop_from_CORO_BEGIN_##label
#define CORO_LABEL_(label) \
    label: /* Give each await a label of its own. */ \
    __attribute__((unused)); \
    CORO_TARGET_(label):
/* clang-format on */

/* Opens the resume function, which is never inlined or cloned: a running coroutine is then always
 * a native frame of its own, at the address in its records. */
#define CORO_OPEN_(name, scoped, ...)                                                              \
    name##_line_;                                                                                  \
    CORO_OPAQUE_ static coro_use_CORO_RETURN_not_return_ name(void *coro_frame, int coro_status);  \
    const coro_point *name##_start_point_(void)                                                    \
    {                                                                                              \
        CORO_RECORD_(name##_at_start, .resume = name, .function = #name, .label = "start",         \
                     .line = sizeof(name##_line_), .frame_size = sizeof(struct name##_frame),      \
                     .result_offset = name##_result_offset_,                                       \
                     .result_size = sizeof(name##_result_), .kind = CORO_POINT_START,              \
                     .is_generator = name##_is_generator_);                                        \
        return &name##_at_start;                                                                   \
    }                                                                                              \
    CORO_PRAGMA_(GCC diagnostic push)                                                              \
    CORO_FORBID_("-Wreturn-type")                                                                  \
    CORO_FORBID_PLAIN_LOCALS_                                                                      \
    static coro_use_CORO_RETURN_not_return_ name(void *coro_frame, int coro_status)                \
    {                                                                                              \
        struct name##_frame *const self = coro_frame;                                              \
        static coro_step (*const coro_function)(void *, int) = name;                               \
        typedef name##_result_ coro_result_type;                                                   \
        enum {                                                                                     \
            coro_result_offset = name##_result_offset_,                                            \
            coro_is_generator = name##_is_generator_,                                              \
            coro_is_scoped = (scoped)                                                              \
        };                                                                                         \
        enum {                                                                                     \
            CORO_INDEX_OF_(start),                                                                 \
            CORO_EACH_(CORO_INDEX_, __VA_ARGS__) coro_at_finished,                                 \
            coro_at_failed                                                                         \
        };                                                                                         \
        CORO_ENTER_REGION_(CORO_IN_BODY_);                                                         \
        switch (__builtin_expect(self->header.state->index, 1)) {                                  \
        case CORO_INDEX_OF_(start):                                                                \
            break;                                                                                 \
            CORO_EACH_(CORO_CASE_, __VA_ARGS__)                                                    \
        default:                                                                                   \
            return coro_resume_finished_(self, coro_status);                                       \
        }                                                                                          \
        if (CORO_UNLIKELY_(coro_status))                                                           \
            goto coro_finally;

#define CORO_BEGIN_(name, ...)                                                                     \
    CORO_OPEN_(name, false, __VA_ARGS__)                                                           \
    if (0) {                                                                                       \
    coro_leave:                                                                                    \
        goto coro_finally;                                                                         \
    }                                                                                              \
    {

#define CORO_BEGIN_SCOPE_(name, ...)                                                               \
    CORO_OPEN_(name, true, __VA_ARGS__ __VA_OPT__(, ) await_scope)                                 \
    _Static_assert(!coro_is_generator, "a generator cannot own a scope");                          \
    coro_scope_open_(&self->scope, &self->header);                                                 \
    if (0) {                                                                                       \
        enum {                                                                                     \
            coro_line = sizeof(name##_line_)                                                       \
        };                                                                                         \
    coro_leave:                                                                                    \
        CORO_LABEL_(await_scope)                                                                   \
        coro_status = coro_scope_close_(&self->scope, coro_status);                                \
        if (coro_status != CORO_WAITING_)                                                          \
            goto coro_finally;                                                                     \
        CORO_SUSPEND_(await_scope, CORO_POINT_WAIT, 0, &self->header, CORO_WAITING_);              \
    }                                                                                              \
    {

/* Ends the body, or the CORO_FINALLY block, which has its own copy of the labels. */
#define CORO_END_SECTION_                                                                          \
    if (CORO_REGION_ == CORO_IN_BODY_ && !coro_is_generator &&                                     \
        !CORO_SAME_TYPE_(coro_result_type, coro_void))                                             \
        coro_misuse_(&self->header, "reached its end without CORO_RETURN");                        \
    coro_raise:                                                                                    \
    __attribute__((unused));                                                                       \
    if (CORO_REGION_ == CORO_IN_BODY_)                                                             \
        goto coro_leave;                                                                           \
    coro_finally:                                                                                  \
    __attribute__((unused));

/* Finds the member that is named after a child: twice its offset, and 1 more if it is embedded. */
/* clang-format off */
#define CORO_FIND_SLOT_(name) \
    CORO_NOT_IN_FINALLY_; \
    typedef __typeof__(*self) coro_add_CORO_EMBED_to_CORO_DECLARE; \
    typedef __typeof__(((coro_add_CORO_EMBED_to_CORO_DECLARE *)0)->name) coro_slot_type; \
    enum { \
        coro_slot = 2 * __builtin_offsetof(__typeof__(*self), name) + \
                    __builtin_types_compatible_p(coro_slot_type, struct name##_frame) \
    }
/* clang-format on */
#define CORO_SLOT_ ((coro_header *)(void *)((char *)self + coro_slot / 2))

/* Leaves `coro_child` ready to run in that member, or on the heap behind it. */
#define CORO_PREPARE_CHILD_(name, ...)                                                             \
    CORO_ARGUMENTS_(name, __VA_ARGS__);                                                            \
    struct name##_frame *coro_child = (void *)CORO_SLOT_;                                          \
    if (coro_slot % 2 == 0) {                                                                      \
        CORO_ALLOCATE_CHILD_(name);                                                                \
        *CORO_SLOT_ = (coro_header){NULL, &coro_child->header};                                    \
    }                                                                                              \
    CORO_CONSTRUCT_(name, coro_child, &self->header)

#define CORO_ALLOCATE_CHILD_(name)                                                                 \
    coro_child = CORO_ALLOCATE_(struct name##_frame);                                              \
    if (CORO_UNLIKELY_(!coro_child)) {                                                             \
        CORO_NOTE_RAISE_(-ENOMEM);                                                                 \
        goto coro_raise;                                                                           \
    }

/* The library's own waits are known by name, so that awaiting one gives a single error. */
#define CORO_A_WAIT_ , CORO_AWAITED_A_WAIT_,
#define CORO_IS_coro_lock CORO_A_WAIT_
#define CORO_IS_coro_event_wait CORO_A_WAIT_
#define CORO_IS_coro_semaphore_acquire CORO_A_WAIT_
#define CORO_IS_coro_permit_acquire CORO_A_WAIT_
#define CORO_IS_coro_send CORO_A_WAIT_
#define CORO_IS_coro_receive CORO_A_WAIT_
#define CORO_IS_coro_woken CORO_A_WAIT_
#define CORO_IS_coro_join CORO_A_WAIT_
#define CORO_IS_coro_all_of CORO_A_WAIT_
#define CORO_IS_coro_first_of CORO_A_WAIT_
#define CORO_IS_coro_sleep CORO_A_WAIT_
#define CORO_IS_coro_tcp_connect CORO_A_WAIT_
#define CORO_IS_coro_accept CORO_A_WAIT_
#define CORO_IS_coro_read CORO_A_WAIT_
#define CORO_IS_coro_write CORO_A_WAIT_
#define CORO_SECOND_(...) CORO_SECOND_OF_(__VA_ARGS__)
#define CORO_SECOND_OF_(first, second, ...) second
#define CORO_AWAIT_(label, name, ...)                                                              \
    CORO_SECOND_(CORO_IS_##name, CORO_AWAIT_CHILD_, )(label, name, __VA_ARGS__)
#define CORO_AWAITED_A_WAIT_(label, ...)                                                           \
    _Static_assert(0,                                                                              \
                   "this is no coroutine: write CORO_WAIT(label, call) in place of CORO_AWAIT");   \
    CORO_PAUSE_(label)

#define CORO_AWAIT_CHILD_(label, name, ...)                                                        \
    _Static_assert(!CORO_IS_CALL_(#name),                                                          \
                   "write CORO_AWAIT(label, child, arguments...) for a "                           \
                   "coroutine, or CORO_WAIT(label, call) for a function that returns coro_wait");  \
    _Static_assert(!name##_is_generator_, "a generator takes CORO_FOR_EACH or CORO_YIELD_FROM");   \
    CORO_FIND_SLOT_(name);                                                                         \
    CORO_ALWAYS_                                                                                   \
    {                                                                                              \
        {                                                                                          \
            CORO_PREPARE_CHILD_(name, __VA_ARGS__);                                                \
            CORO_SUSPEND_(label, CORO_POINT_AWAIT, coro_slot / 2, &coro_child->header, 0);         \
        }                                                                                          \
        CORO_LABEL_(label)                                                                         \
        coro_collect_(CORO_SLOT_, &self->header);                                                  \
        CORO_RAISE_IF_FAILED_;                                                                     \
    }                                                                                              \
    }                                                                                              \
    while (0)
#define CORO_IS_CALL_(text)                                                                        \
    (__builtin_constant_p(!__builtin_strchr(text, '(')) ? !!__builtin_strchr(text, '(') : 0)

/* The library notes where an error is raised if it is the one to resume the coroutine with it. */
#define CORO_WAIT_(label, ...)                                                                     \
    CORO_NOT_IN_FINALLY_;                                                                          \
    _Static_assert(CORO_SAME_TYPE_((__VA_ARGS__), coro_wait), /* A coroutine takes CORO_AWAIT. */  \
                   "CORO_WAIT takes a call that returns coro_wait; a coroutine takes CORO_AWAIT, " \
                   "and a plain status CORO_CHECK");                                               \
    coro_status = (__VA_ARGS__).status;                                                            \
    if (coro_status == CORO_WAITING_) {                                                            \
        {                                                                                          \
            CORO_SUSPEND_(label, CORO_POINT_WAIT, 0, &self->header, CORO_WAITING_);                \
        }                                                                                          \
        CORO_LABEL_(label)                                                                         \
        CORO_RAISE_IF_FAILED_;                                                                     \
    } else if (CORO_UNLIKELY_(coro_status)) {                                                      \
        coro_status = coro_raised_(coro_status, __func__, __FILE__, coro_line);                    \
        goto coro_raise;                                                                           \
    }                                                                                              \
    }                                                                                              \
    while (0)

#define CORO_PAUSE_(label)                                                                         \
    CORO_NOT_IN_FINALLY_;                                                                          \
    CORO_ALWAYS_                                                                                   \
    {                                                                                              \
        CORO_SUSPEND_(label, CORO_POINT_PAUSE, 0, &self->header, CORO_SUSPENDED);                  \
        CORO_LABEL_(label)                                                                         \
        CORO_RAISE_IF_FAILED_;                                                                     \
    }                                                                                              \
    }                                                                                              \
    while (0)

#define CORO_YIELD_(label, ...)                                                                    \
    CORO_NOT_IN_FINALLY_;                                                                          \
    _Static_assert(coro_is_generator,                                                              \
                   "to yield, declare it with CORO_GENERATOR, not CORO_DECLARE");                  \
    CORO_ALWAYS_                                                                                   \
    {                                                                                              \
        {                                                                                          \
            coro_result_type coro_value = __VA_ARGS__;                                             \
            coro_header *coro_root = coro_delegation_(&self->header)->root;                        \
            __builtin_memcpy((char *)coro_root + coro_result_offset, &coro_value,                  \
                             sizeof coro_value);                                                   \
            CORO_SUSPEND_(label, CORO_POINT_YIELD, 0, coro_root->continuation, CORO_YIELDED_);     \
        }                                                                                          \
        CORO_LABEL_(label)                                                                         \
        CORO_RAISE_IF_FAILED_;                                                                     \
    }                                                                                              \
    }                                                                                              \
    while (0)

/* With no coroutine to consume it, a delegate's yield comes to the root, which stops there. */
#define CORO_YIELD_FROM_(label, name, ...)                                                         \
    _Static_assert(name##_is_generator_ && CORO_SAME_TYPE_(name##_result_, coro_result_type),      \
                   "CORO_YIELD_FROM takes a generator of the same type");                          \
    CORO_FIND_SLOT_(name);                                                                         \
    {                                                                                              \
        CORO_PREPARE_CHILD_(name, __VA_ARGS__);                                                    \
        coro_child->delegation.root = self->delegation.root;                                       \
        coro_delegation_(self->delegation.root)->active = &coro_child->header;                     \
        CORO_SUSPEND_(label, CORO_POINT_DELEGATE, coro_slot / 2, &coro_child->header, 0);          \
    }                                                                                              \
    CORO_LABEL_(label)                                                                             \
    if (coro_status == CORO_YIELDED_)                                                              \
        return (coro_step){&self->header, CORO_YIELDED_};                                          \
    coro_delegation_(self->delegation.root)->active = &self->header;                               \
    coro_collect_(CORO_SLOT_, &self->header);                                                      \
    CORO_RAISE_IF_FAILED_;                                                                         \
    }                                                                                              \
    while (0)

/* The generator that a member is, or points to. */
#define CORO_IS_POINTER_(member)                                                                   \
    (__builtin_classify_type(self->member) == __builtin_classify_type(self))
#define CORO_SOURCE_(member)                                                                       \
    __builtin_choose_expr(CORO_IS_POINTER_(member), self->member, &self->member)

#define CORO_ADVANCE_(label, member)                                                               \
    CORO_NOT_IN_FINALLY_;                                                                          \
    if (CORO_UNLIKELY_(!CORO_SOURCE_(member)->delegation.active ||                                 \
                       CORO_SOURCE_(member)->header.continuation !=                                \
                           &CORO_SOURCE_(member)->header))                                         \
        coro_misuse_(&self->header,                                                                \
                     "awaited a generator that is in use, destroyed or not initialised");          \
    CORO_SOURCE_(member)->header.continuation = &self->header;                                     \
    CORO_SUSPEND_(label, CORO_IS_POINTER_(member) ? CORO_POINT_NEXT_INDIRECT : CORO_POINT_NEXT,    \
                  CORO_OFFSET_(member), CORO_SOURCE_(member)->delegation.active, 0);               \
    CORO_LABEL_(label)                                                                             \
    CORO_SOURCE_(member)->header.continuation = &CORO_SOURCE_(member)->header

#define CORO_AWAIT_NEXT_(label, member)                                                            \
    CORO_ADVANCE_(label, member);                                                                  \
    if (coro_status == CORO_YIELDED_)                                                              \
        coro_status = 0;                                                                           \
    CORO_RAISE_IF_FAILED_;                                                                         \
    }                                                                                              \
    while (0)

#define CORO_FOR_EACH_(label, member)                                                              \
    CORO_ADVANCE_(label, member);                                                                  \
    if (coro_status == CORO_YIELDED_) {                                                            \
        coro_status = 0;                                                                           \
        goto coro_each_##label;                                                                    \
    }                                                                                              \
    CORO_RAISE_IF_FAILED_;                                                                         \
    break;                                                                                         \
    }                                                                                              \
    else coro_each_##label:

/* Being destroyed or cancelled cannot be caught: a loop that retried would never end. */
#define CORO_CATCH_(error, handler)                                                                \
    if (0) {                                                                                       \
    coro_raise:                                                                                    \
        __attribute__((unused));                                                                   \
        goto handler;                                                                              \
    }                                                                                              \
    }                                                                                              \
    else handler                                                                                   \
        : if (coro_status > 0 || (coro_status == -ECANCELED && coro_cancelled())) goto coro_raise; \
    else if ((error) = coro_status, coro_status = 0, 0)                                            \
    {                                                                                              \
    }                                                                                              \
    else

#define CORO_LAUNCH_(scope, block, task_name, size, is_daemon, name)                               \
    static const coro_site coro_spawn_site = {__func__, __FILE__, coro_line};                      \
    CORO_CONSTRUCT_(name, &(block)->frame, &(block)->task.header);                                 \
    coro_task_start_(scope, &(block)->task, &(block)->frame.header,                                \
                     (coro_launch_){task_name, &coro_spawn_site, size, is_daemon})

#define CORO_SPAWN_AS_(is_daemon, scope, task_name, name, ...)                                     \
    _Static_assert(!name##_is_generator_, "a generator cannot be a task");                         \
    CORO_ARGUMENTS_(name, __VA_ARGS__);                                                            \
    CORO_TASK(name) *coro_new = CORO_ALLOCATE_(__typeof__(*coro_new));                             \
    if (coro_new) {                                                                                \
        CORO_LAUNCH_(scope, coro_new, task_name, sizeof *coro_new, is_daemon, name);               \
    }                                                                                              \
    coro_spawned_(coro_new);                                                                       \
    })
#define CORO_SPAWN_(...) CORO_SPAWN_AS_(false, __VA_ARGS__)
#define CORO_SPAWN_DAEMON_(...) CORO_SPAWN_AS_(true, __VA_ARGS__)

CORO_INLINE_ int coro_spawned_(const void *task)
{
    return task ? 0 : -ENOMEM;
}

#define CORO_START_(scope, storage, task_name, name, ...)                                          \
    _Static_assert(!name##_is_generator_, "a generator cannot be a task");                         \
    _Static_assert(CORO_SAME_TYPE_((storage)->frame, struct name##_frame),                         \
                   "the task's storage is that of another coroutine");                             \
    CORO_ARGUMENTS_(name, __VA_ARGS__);                                                            \
    __typeof__(storage) coro_new = (storage);                                                      \
    CORO_LAUNCH_(scope, coro_new, task_name, 0, false, name);                                      \
    }                                                                                              \
    while (0)

/* NOLINTEND(bugprone-macro-parentheses, bugprone-branch-clone) */

#endif
