/* Shared between the library's files. */
#ifndef COROLIB_INTERNAL_H
#define COROLIB_INTERNAL_H

#include <corolib.h>

/* A record of the library's own, for a header that belongs to no coroutine. */
#define LIBRARY_POINT(variable, text, resume_function, point_kind)                                 \
    CORO_RECORD_(variable, .resume = (resume_function), .function = (text), .label = (text),       \
                 .line = __LINE__, .kind = (point_kind))

#define TASK_OF(link, member) ((coro_task *)(void *)((char *)(link)-offsetof(coro_task, member)))

static inline void list_append(coro_list *list, coro_link *link)
{
    *link = (coro_link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void list_remove(coro_list *list, coro_link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (coro_link){0};
}

static inline coro_task *queue_pop(coro_list *queue)
{
    coro_link *link = queue->first;
    if (!link)
        return NULL;
    list_remove(queue, link);
    return TASK_OF(link, queue);
}

static inline void queue_ready_all(coro_list *queue, int status)
{
    for (coro_task *task; (task = queue_pop(queue));)
        coro_ready(task, status);
}

/* task.c */
CORO_HIDDEN_ coro_task *coro_require_task_(void);
CORO_HIDDEN_ void coro_task_run_(coro_task *task);
CORO_HIDDEN_ void coro_interrupt_(coro_task *task);

/* scope.c */
CORO_HIDDEN_ void coro_scope_adopt_(coro_scope *scope, coro_task *task);
CORO_HIDDEN_ void coro_scope_child_ended_(coro_scope *scope, coro_task *task);
CORO_HIDDEN_ void coro_scope_destroy_children_(coro_scope *scope);
CORO_HIDDEN_ void coro_scope_dismiss_daemons_(coro_scope *scope);
/* `failure` is the body's, and becomes that of the error which this returns. */
CORO_HIDDEN_ int coro_scope_finish_(coro_scope *scope, int body, coro_failure *failure);

/* failure.c */
/* Notes that an error is raised where a frame is suspended. The task may be NULL. */
__attribute__((cold)) CORO_HIDDEN_ void coro_raised_at_(coro_task *task, const coro_header *frame,
                                                        int error);
/* The error that the task's wait is about to raise is another's. */
__attribute__((cold)) CORO_HIDDEN_ void coro_inherit_failure_(coro_task *task,
                                                              const coro_failure *failure);
CORO_HIDDEN_ void coro_scheduler_ended_(const coro_failure *failure);

/* scheduler.c */
CORO_HIDDEN_ void coro_post_(coro_task *task, int status);
CORO_HIDDEN_ void coro_await_post_(coro_task *task);

/* waker.c */
CORO_HIDDEN_ bool coro_waker_detach_(coro_task *task);
CORO_HIDDEN_ void coro_waker_reset_(coro_task *task);

/* sync.c */
CORO_HIDDEN_ void coro_give_back_(coro_task *task);

#endif
