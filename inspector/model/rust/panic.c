#include "model/rust/panic.h"

#include "model/rust/machine_code.h"
#include "model/rust/stacks.h"

enum {
    MESSAGE_LIMIT = 1024,
    VTABLE_SIZE_OFFSET = WORD_SIZE,
};

struct borrowed_text {
    uint64_t start, length;
};

// The payload of a message with arguments. The hook has formatted it by the time that it aborts.
struct formatted_payload {
    uint64_t capacity;
    struct borrowed_text text;
    uint64_t arguments;
};

static bool calls_hook(const struct call *call)
{
    const char *function = call->source->function ?: "";
    return starts_with(function, "std::panicking::") && ends_with(function, "panic_with_hook");
}

// The payload is passed as a trait object, whose vtable has its size.
static bool find_message(struct rust *rust, const struct activation *caller,
                         struct borrowed_text *out)
{
    SCOPED(flow_deinit) struct flow flow = {0};
    uint32_t step =
        read_function(rust, caller->pc, &flow) ? flow_step_at(&flow, caller->pc) : NO_STEP;
    if (step == NO_STEP)
        return false;
    struct machine machine = flow_machine_at(&flow, step);
    uint64_t payload, vtable, size;
    if (!term_value(rust, &flow, caller, machine.state.registers[architecture.arguments[0]],
                    &payload) ||
        !term_value(rust, &flow, caller, machine.state.registers[architecture.arguments[1]],
                    &vtable) ||
        !target_read_word(rust->target, vtable + VTABLE_SIZE_OFFSET, &size))
        return false;
    if (size == sizeof(*out))
        return target_read(rust->target, payload, out, sizeof(*out));
    struct formatted_payload formatted;
    if (size != sizeof(formatted) ||
        !target_read(rust->target, payload, &formatted, sizeof(formatted)))
        return false;
    *out = formatted.text;
    return formatted.capacity <= INT64_MAX && formatted.text.length <= formatted.capacity;
}

static void append_panic(struct rust *rust, const struct activation *caller, struct text *out)
{
    text_append(out, "panic");
    struct borrowed_text message;
    char bytes[MESSAGE_LIMIT];
    if (!caller || !find_message(rust, caller, &message) ||
        !target_read(rust->target, message.start, bytes, min_u64(message.length, sizeof(bytes))))
        return;
    text_append(out, ": \"");
    text_append_escaped(out, bytes, min_u64(message.length, sizeof(bytes)), '"');
    text_append(out, message.length > sizeof(bytes) ? "\"..." : "\"");
}

bool rust_exception(struct model *model, const struct thread *thread, struct text *out)
{
    struct rust *rust = rust_of(model);
    if (!rust->has_rust_frames)
        return false;
    const struct polling *polling = polling_of(rust, thread);
    size_t found = 0;
    for (const struct call *call = polling->calls; call < polling->calls + polling->call_count;
         call++) {
        if (!calls_hook(call) || call->source->is_inlined)
            continue;
        text_append(out, found++ ? ", during " : "");
        append_panic(rust, call->activation->caller, out);
    }
    return found > 0;
}
