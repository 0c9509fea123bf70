// A tail await hands on its continuation and releases the caller's frame, as a tail call does.
#include <corolib.h>
#include <stdio.h>

static CORO_DECLARE(int, download, (int id));

CORO_BEGIN(download, await_body)
{
    CORO_PAUSE(await_body);
    CORO_RETURN(self->id * 100);
}
CORO_END;

static CORO_DECLARE(int, redirect, (int id));

CORO_BEGIN(redirect, await_location)
{
    CORO_PAUSE(await_location);
    CORO_TAIL_AWAIT(download, self->id + 1);
}
CORO_END;

static CORO_DECLARE(void, browse, (void), { CORO_ALLOCATE(redirect); });

CORO_BEGIN(browse, await_page)
{
    CORO_AWAIT(await_page, redirect, 1);
    printf("%d\n", self->redirect.result);
}
CORO_END;

int main(void)
{
    struct browse_frame *browser = CORO_NEW(browse);
    int status = browser ? CORO_SUSPENDED : -ENOMEM;
    while (status == CORO_SUSPENDED) {
        puts("resuming");
        status = coro_resume(&browser->header);
    }
    CORO_DELETE(browser);
    return status != 0;
}
