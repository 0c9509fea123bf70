/* Everything that an inspector reads from a program's memory.
 *
 * Cores outlive releases, so these layouts and numbers are frozen under CORO_FORMAT_VERSION. A
 * record's first eight bytes and its alignment stay the same in every version.
 *
 * Version 2 added coro_failure: at the end of a task and of a scope, and one for each thread. */
#ifndef COROLIB_FORMAT_H
#define COROLIB_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CORO_FORMAT_MAGIC 0x6f726f63u /* "coro" */
#define CORO_FORMAT_VERSION 2
#define CORO_POINT_SECTION "corolib_points"
/* Holds the resume functions, each in one piece, and nothing else. */
#define CORO_CODE_SECTION "corolib_code"

typedef struct coro_point coro_point;
typedef struct coro_task coro_task;
typedef struct coro_scope coro_scope;

/* The start of every frame. */
typedef struct coro_header {
    /* The suspend point; NULL where there is no frame. */
    const coro_point *state;
    /* The frame or task that goes on when this one ends; the frame itself if nothing awaits it.
     * In a parent's slot whose child lives elsewhere, that child. */
    struct coro_header *continuation;
} coro_header;

/* Follows the header in a generator. */
typedef struct coro_delegation {
    coro_header *root;   /* the outermost generator, which holds the yielded value */
    coro_header *active; /* in the root: the innermost delegate */
} coro_delegation;

/* What a resume function returns: the frame to run next, or itself to stop. */
typedef struct coro_step {
    coro_header *next;
    intptr_t status;
} coro_step;

typedef enum coro_point_kind {
    CORO_POINT_START = 0,
    CORO_POINT_AWAIT = 1,         /* child_offset: the child's slot */
    CORO_POINT_DELEGATE = 2,      /* child_offset: the delegate's slot */
    CORO_POINT_NEXT = 3,          /* child_offset: the generator */
    CORO_POINT_NEXT_INDIRECT = 4, /* child_offset: a pointer to the generator */
    CORO_POINT_YIELD = 5,
    CORO_POINT_WAIT = 6, /* the task says for what */
    CORO_POINT_PAUSE = 7,
    CORO_POINT_FINISHED = 8,
    CORO_POINT_FAILED = 9,
    CORO_POINT_TASK = 10,      /* no coroutine: the header of a coro_task */
    CORO_POINT_FORWARD = 11,   /* no coroutine: an outermost frame during its tail await */
    CORO_POINT_FORWARDED = 12, /* and after it */
    CORO_POINT_FAILURE = 13,   /* no coroutine: marks a coro_thread_failure */
} coro_point_kind;

/* One constant record for each suspend point, in the section CORO_POINT_SECTION. */
struct __attribute__((aligned(64))) coro_point {
    uint32_t magic;
    uint16_t version;
    uint16_t index; /* 0 for the start, then the labels as listed, then the two ends */
    coro_step (*resume)(void *frame, int status);
    const char *function;
    const char *label;
    const char *file;
    uint32_t line;
    uint32_t frame_size;
    uint32_t child_offset;
    uint32_t result_offset; /* of a generator's value too */
    uint32_t result_size;
    uint8_t kind; /* a coro_point_kind */
    uint8_t is_generator;
};

/* A queue of tasks, empty when zeroed. */
typedef struct coro_link {
    struct coro_link *next, *previous;
} coro_link;

typedef struct coro_list {
    coro_link *first, *last;
} coro_list;

/* Where a task was spawned. */
typedef struct coro_site {
    const char *function;
    const char *file;
    uint32_t line;
} coro_site;

typedef enum coro_wait_kind {
    CORO_WAIT_NONE = 0,
    CORO_WAIT_WAKER = 1,     /* object: the coro_waker */
    CORO_WAIT_MUTEX = 2,     /* object: the coro_mutex */
    CORO_WAIT_EVENT = 3,     /* object: the coro_event */
    CORO_WAIT_SEMAPHORE = 4, /* object: the coro_semaphore; data: a coro_permit, or NULL */
    CORO_WAIT_SEND = 5,      /* object: the coro_channel */
    CORO_WAIT_RECEIVE = 6,   /* object: the coro_channel */
    CORO_WAIT_JOIN = 7,      /* object: the coro_task */
    CORO_WAIT_ALL = 8,       /* object: the coro_scope */
    CORO_WAIT_FIRST = 9,     /* object: the coro_scope */
    CORO_WAIT_TIMER = 10,    /* detail: the deadline, in ms since the Unix epoch */
    CORO_WAIT_READ = 11,     /* detail: the descriptor, here and in the next three */
    CORO_WAIT_WRITE = 12,
    CORO_WAIT_ACCEPT = 13,
    CORO_WAIT_CONNECT = 14,
    CORO_WAIT_OTHER = 15, /* object: whatever the program waits on */
} coro_wait_kind;

/* What a task waits for. */
typedef struct coro_reason {
    coro_wait_kind kind;
    void *object;
    int64_t detail;
    void *data; /* the waiter's buffer or result, for whoever ends the wait */
    /* Takes the task out of the wait, to cancel it. False, or no function, if it is too late and
     * coro_ready() is still to come. */
    bool (*withdraw)(coro_task *task);
} coro_reason;

typedef enum coro_task_state {
    CORO_TASK_ENDED = 0,
    CORO_TASK_READY = 1,
    CORO_TASK_RUNNING = 2,
    CORO_TASK_WAITING = 3,
} coro_task_state;

enum {
    CORO_NAME_SIZE = 48
};

/* Where an error was first raised. It stays with the error through awaits, joins and scopes. */
typedef struct coro_failure {
    const char *function, *file; /* NULL if the error came from outside any coroutine */
    uint32_t line;
    int error;        /* 0 if there has been none */
    uint64_t task_id; /* 0 outside a task */
    char task_name[CORO_NAME_SIZE];
} coro_failure;

/* Among a thread's variables. The mark is set while the last scheduler that it ran has failed. */
typedef struct coro_thread_failure {
    const coro_point *mark;
    coro_failure failure;
} coro_thread_failure;

struct coro_task {
    coro_header header; /* the continuation of the task's outermost frame */
    coro_header *root;  /* that frame's slot */
    coro_header *leaf;  /* the frame that is running, or runs next */
    const coro_site *site;
    coro_task *parent; /* owns the task's scope; NULL in a scheduler's scope */
    uint64_t id;       /* from 1, never reused in a process */
    coro_task_state state;
    int status; /* what the leaf is resumed with; once ended, 0 or the error */
    coro_reason reason;
    coro_link queue;   /* among the ready, or among those who wait for the same thing */
    coro_link sibling; /* in the scope */
    coro_list joiners;
    coro_scope *scope;
    coro_scope *open_scopes; /* innermost first */
    uint32_t allocated_size; /* 0 in the caller's storage */
    uint32_t failed_scopes;  /* how many of the open scopes have failed */
    bool cancelled;
    bool daemon;
    char name[CORO_NAME_SIZE];
    bool inherits_failure; /* `failure` is that of the error which its wait is about to raise */
    coro_failure failure;  /* the last error that was raised in it, or that ended it */
};

struct coro_scope {
    struct coro_scheduler *scheduler; /* NULL unless open */
    coro_task *owner;
    const coro_header *frame; /* of the coroutine that owns it */
    int64_t deadline;         /* when a timeout fails it, in ms since the Unix epoch; or 0 */
    coro_scope *outer;
    struct coro_guard *guards;
    coro_list children;
    coro_list unjoined; /* children that failed, until they are joined */
    coro_task *first;   /* the first child to end, for coro_first_of() */
    size_t workers;     /* children that are no daemons */
    int first_status;
    int error;   /* why the scope has failed */
    int outcome; /* of the owner's body, or of the group that it waits for */
    bool any_ended;
    bool decided;         /* the group's outcome is known, and the rest are cancelled */
    bool closing;         /* the body has ended */
    bool cut_short;       /* the failure cost a worker its result */
    coro_failure failure; /* behind `error` */
};

/* The types below are ready for use when zeroed, but for the channel. `name` is optional, for the
 * inspector to print, and is not copied. */

typedef struct coro_mutex {
    const char *name;
    coro_list waiters;
    coro_task *holder;
    uint64_t holder_id; /* tells the holder from a later task at its address */
} coro_mutex;

typedef struct coro_event {
    const char *name;
    coro_list waiters;
    bool is_set;
} coro_event;

typedef struct coro_semaphore {
    const char *name;
    coro_list waiters;
    size_t permits;
} coro_semaphore;

/* Remembers a permit that was taken, so that a clean-up can give it back. */
typedef struct coro_permit {
    coro_semaphore *semaphore; /* NULL unless it holds one */
} coro_permit;

typedef struct coro_channel {
    const char *name;
    coro_list waiters; /* senders or receivers, never both */
    void *items;
    size_t item_size, capacity;
    size_t head, count;
    bool closed;
} coro_channel;

typedef struct coro_waker {
    const char *name;
    void *waiter; /* atomic: NULL, the waiting task, or the waker itself once woken */
    void *value;
    int error;
    /* Optional. Called to cancel the wait; true promises that coro_wake() will not be called.
     * Without that promise a cancelled task goes on waiting, so the waker stays valid. */
    bool (*withdraw)(struct coro_waker *waker);
} coro_waker;

#endif
