#include "model/rust/task_names.h"

#include "code/callee.h"
#include "model/rust/machine_code.h"
#include "model/rust/states.h"

enum {
    VTABLE_FUNCTIONS = 7,
    SEARCHED_FUNCTION_LIMIT = 24,
    WRAPPER_LIMIT = 8,
};

// The future's type in "drop_in_place<tokio::runtime::task::core::Cell<FUTURE, SCHEDULER>>".
static bool future_in_name(const char *name, struct text *out)
{
    const char *holder = strstr(name, "task::core::Cell<") ?: strstr(name, "task::core::Stage<");
    return strstr(name, "drop_in_place") && holder && name_argument(holder, 0, out);
}

// The older mangling leaves the arguments out of every function's name but drop_in_place's, so this
// looks for a call of that from the vtable's functions.
static bool future_from_calls(struct rust *rust, const struct task_kind *kind, struct text *out)
{
    uint64_t functions[SEARCHED_FUNCTION_LIMIT];
    size_t count = VTABLE_FUNCTIONS;
    if (!target_read(rust->target, kind->vtable, functions, count * WORD_SIZE))
        return false;
    for (size_t i = 0; i < count; i++) {
        SCOPED(flow_deinit) struct flow flow = {0};
        read_function(rust, functions[i], &flow);
        for (uint32_t step = 0; step < flow.steps.count; step++) {
            const struct symbol *callee = flow_calls(&flow, step) ? flow_callee(&flow, step) : NULL;
            const char *name =
                callee ? debuginfo_demangle(rust->debuginfo, callee->name, false) : "";
            if (future_in_name(name, out))
                return true;
            if (callee && strstr(name, "::Harness<") && count < COUNT_OF(functions))
                functions[count++] = callee->address;
        }
    }
    return false;
}

// The poll function's first argument, or its type's.
static bool future_from_poll(struct rust *rust, const struct task_kind *kind, struct text *out)
{
    const struct scope *scope = debuginfo_function_at(rust->debuginfo, kind->poll->address);
    const char *described = scope ? scope_function_info(scope)->name : NULL;
    if (described && name_argument(described, 0, out))
        return true;
    const char *name = debuginfo_demangle(rust->debuginfo, kind->poll->name, false);
    return starts_with(kind->poll->name, "_R") && name_argument(name + (*name == '<'), 0, out);
}

// The argument that a runtime's own wrapper stands for, or false.
static bool unwrap(const char *name, struct text *out)
{
    if (starts_with(name, "&mut ")) {
        text_append(out, name + strlen("&mut "));
        return true;
    }
    if (starts_with(name, "core::pin::Pin<") || starts_with(name, "alloc::boxed::Box<"))
        return !strstr(name, "Box<dyn ") && !strstr(name, "Box<(dyn ") &&
               name_argument(name, 0, out);
    return starts_with(name, "async_executor::") && name_argument(name_unqualified(name), 1, out);
}

const char *future_name(struct rust *rust, const char *spelling)
{
    SCOPED(text_deinit) struct text name = {0};
    text_append(&name, spelling);
    for (int depth = 0; depth < WRAPPER_LIMIT; depth++) {
        SCOPED(text_deinit) struct text inner = {0};
        if (!unwrap(name.chars, &inner))
            break;
        text_truncate(&name, 0);
        text_append(&name, text_string(&inner));
    }
    // A symbol does not tell an async function's body from a closure.
    const char *last = name_unqualified(name.chars);
    if (last > name.chars && (same_string(last, "{{closure}}") || starts_with(last, "{closure#")))
        text_truncate(&name, last - strlen("::") - name.chars);
    return async_name_from_path(rust, name.chars, NULL);
}

const char *task_name(struct rust *rust, const struct task_kind *kind)
{
    const struct rust_type *async = kind->future ? async_type_of(rust, kind->future) : NULL;
    if (kind->future)
        return async ? async->base.function : future_name(rust, type_spelling(kind->future));
    SCOPED(text_deinit) struct text name = {0};
    return future_from_poll(rust, kind, &name) || future_from_calls(rust, kind, &name)
               ? future_name(rust, text_string(&name))
               : NULL;
}
