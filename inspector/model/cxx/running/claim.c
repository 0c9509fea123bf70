#include "model/cxx/running/claim.h"

#include "code/callee.h"
#include "model/cxx/body/body.h"
#include "model/cxx/catalog.h"
#include "model/cxx/liveness/frames.h"
#include "model/cxx/liveness/stack_words.h"
#include "model/cxx/running/awaiting_line.h"
#include "model/cxx/running/rethrow.h"
#include "model/cxx/stripped.h"

enum {
    POINTER_LIMIT = 12,      // copies of the frame's address that are tried
    ELIDED_REACH = 64 * KIB, // how far into its caller an elided frame is looked for
    STACK_REACH = 1024, // bytes of a native frame that are searched for the address of a coroutine
    TAIL_LIMIT = 32,    // instructions from a transfer to the return
};

// A pointer into the frame: in a register, or on the stack at a distance from the stack pointer.
struct frame_pointer {
    unsigned number;
    int64_t distance, offset;
};

// What the code says of one place in a function that runs a coroutine.
struct native_place {
    bool resumes;    // it calls the resume function of a handle
    bool transfers;  // it calls the coroutine that an await_suspend returned
    uint64_t callee; // of the call that it makes, or 0
    bool calls_suspend;
    struct frame_pointer pointers[POINTER_LIMIT];
    size_t pointer_count;
};

// The coroutine whose code a source frame is in.
struct subject {
    const struct cxx_type_vector *types; // NULL if none
    const struct scope *scope;           // may be NULL
    bool is_ramp;
    const struct source_frame *inner; // what is inlined into it here, or NULL
};

// Before Clang 21, a resume function has the linkage name of its ramp.
static bool is_inlined_resume(const struct scope *scope)
{
    const char *name = scope_function_info(scope)->linkage_name;
    const struct type *caller =
        scope->parent ? scope_function_info(scope_function(scope->parent))->owner : NULL;
    return (name && catalog_role(name) != CXX_ROLE_NONE) ||
           (caller && caller->name && starts_with(caller->name, "coroutine_handle<"));
}

static struct subject identify(struct cxx_model *model, const struct source_frame *source,
                               const struct native_frame *frame)
{
    uint64_t pc = frame->activation->pc;
    struct subject subject = {.scope = source->scope ? scope_function(source->scope) : NULL};
    const char *name = NULL;
    if (!source->is_inlined) {
        name = frame->symbol ? frame->symbol->name : NULL;
        subject.is_ramp = name && catalog_role(name) == CXX_ROLE_NONE;
    } else if (subject.scope) {
        const struct function_info *info = scope_function_info(subject.scope);
        name = info->is_artificial ? cxx_gcc_frame_name(subject.scope, "frame_ptr") : NULL;
        subject.is_ramp = !name && !is_inlined_resume(subject.scope);
        name = name ?: info->linkage_name ?: cxx_gcc_frame_name(subject.scope, "_Coro_frameptr");
    }
    subject.types = name ? catalog_named(model, name, pc) : NULL;
    return subject;
}

static struct subject subject_of(struct cxx_model *model, const struct native_frame *frame)
{
    const struct model_context *context = model->base.context;
    if (!catalog_has_types(model, target_module_at(context->target, frame->activation->pc)))
        return (struct subject){0};
    struct subject subject = identify(model, frame->source, frame);
    const struct source_frame *frames;
    size_t count =
        subject.types ? debuginfo_frames_at(context->debuginfo, frame->activation->pc, &frames) : 0;
    for (size_t i = 1; i < count; i++)
        if (frames[i].scope == frame->source->scope)
            subject.inner = &frames[i - 1];
    return subject;
}

static void add_pointer(struct native_place *place, unsigned number, int64_t distance,
                        struct term term)
{
    if (term_is_frame(term) && !term.is_indexed && place->pointer_count < POINTER_LIMIT)
        place->pointers[place->pointer_count++] =
            (struct frame_pointer){number, distance, term.offset};
}

static void find_pointers(struct native_place *place, struct flow *flow, uint32_t step)
{
    struct machine machine = flow_machine_at(flow, step);
    for (unsigned i = 0; i < architecture.general_count; i++)
        if (machine.state.registers[i].offset == 0 || architecture.callee_saved >> i & 1)
            add_pointer(place, i, 0, machine.state.registers[i]);
    struct term stack = machine.state.registers[architecture.sp];
    map_each (slot, &flow->frame_slots) {
        struct term term = machine_slot(&machine, slot->key);
        if (stack.origin == ORIGIN_STACK && term.offset == 0)
            add_pointer(place, NO_REGISTER, slot->key - stack.offset, term);
    }
}

// Whether a call goes through the first word of its own argument, as resuming a handle does.
static bool resumes_argument(struct flow *flow, uint32_t step)
{
    const struct step *load = &flow->steps.items[step];
    const struct symbol *callee = flow_callee(flow, step);
    uint32_t source;
    if (callee)
        return catalog_role(callee->name) == CXX_ROLE_RESUME;
    if (load->instruction.source.kind == OPERAND_REGISTER) {
        if (!term_step(load->effect.stored, &source))
            return false;
        load = &flow->steps.items[source];
    }
    struct term argument = flow_machine_at(flow, step).state.registers[architecture.arguments[0]];
    return load->instruction.reads_memory && term_equals(load->effect.place, argument);
}

// Whether the function returns after a step without another call or a look at the frame.
static bool only_returns(const struct flow *flow, uint32_t step)
{
    step++;
    for (int budget = TAIL_LIMIT; budget > 0 && step < flow->steps.count; budget--) {
        const struct step *next = &flow->steps.items[step];
        enum operation operation = next->instruction.operation;
        if (operation == OP_RETURN)
            return true;
        if (operation == OP_CALL || term_is_frame(next->effect.place))
            return false;
        // The one branch here is the stack protector's, which fails with a call.
        bool fails_next = operation == OP_BRANCH && step + 1 < flow->steps.count &&
                          next[1].instruction.operation == OP_CALL;
        step = operation == OP_JUMP || fails_next
                   ? flow_step_at(flow, next->instruction.source.number)
                   : step + 1;
    }
    return false;
}

static const struct native_place *
read_place(struct cxx_model *model, const struct native_frame *frame, const struct cxx_type *type)
{
    uint64_t pc = frame->activation->pc, key = hash_mix(pc, (uintptr_t)type);
    struct native_place *place = map_get(&model->native_places, key);
    if (place)
        return place;
    place = map_insert(&model->native_places, key)->pointer =
        ARENA_NEW(&model->arena, struct native_place);

    // A cold part is entered from its function, whose name it extends.
    const struct symbol *host = frame->symbol;
    if (host && strstr(host->name, ".cold")) {
        SCOPED_FREE char *name =
            must_format("%.*s", (int)(strstr(host->name, ".cold") - host->name), host->name);
        host = debuginfo_find_symbol(model->base.context->debuginfo, type->module, name);
    }
    if (!host)
        return place;
    bool is_own = host->address == type->resume.address || host->address == type->destroy.address ||
                  host->address == type->cleanup;
    struct flow flow;
    flow_read(&flow, debuginfo_code(model->base.context->debuginfo), host,
              is_own ? (struct flow_start){architecture.arguments[0]}
                     : (struct flow_start){NO_REGISTER, .header_word = type->resume.address});
    uint32_t step = flow_step_at(&flow, pc);
    if (step != NO_STEP) {
        find_pointers(place, &flow, step);
        const struct instruction *instruction = &flow.steps.items[step].instruction;
        if (instruction->operation == OP_CALL && pc != instruction->address) {
            const struct symbol *callee = flow_callee(&flow, step);
            place->callee = callee ? callee->address : 0;
            place->calls_suspend = call_kind_at(&flow, step) == CALL_SUSPEND;
            place->resumes = resumes_argument(&flow, step);
            place->transfers = place->resumes && (!is_own || only_returns(&flow, step));
            place->resumes |= callee && strstr(callee->name, "16coroutine_handle") &&
                              (strstr(callee->name, "6resumeEv") || strstr(callee->name, "clEv"));
        }
    }
    flow_deinit(&flow);
    return place;
}

static bool try_variable(const struct subject *subject, const struct native_frame *frame,
                         const char *name, struct coroutine *out)
{
    const struct scope_variable *variable =
        subject->scope ? cxx_find_variable(subject->scope, name) : NULL;
    if (!variable)
        return false;
    const struct cxx_type *type = subject->types->items[0];
    SCOPED(arena_deinit) struct arena scratch = {0};
    struct object object = {variable->type, variable_locate(variable, frame->activation, &scratch)};
    uint64_t address = object.location.address;
    if (type_strip(variable->type)->kind == TYPE_POINTER) {
        if (!object_integer(cxx_context(type)->target, object, &address))
            return false;
    } else if (object.location.kind != LOCATION_MEMORY) {
        return false;
    } else if (ends_with(name, "promise")) {
        address -= type->promise.offset;
    }
    return cxx_decode_running(subject->types, address, out);
}

static size_t count_in(const struct subject *subject, struct range range, struct coroutine *out)
{
    size_t count = 0;
    struct coroutine found;
    for (uint64_t at = align_up(range.start, WORD_SIZE);
         at < range.end && at - range.start < ELIDED_REACH; at += WORD_SIZE) {
        if (cxx_decode_running(subject->types, at, &found) && found.flags & COROUTINE_EMBEDDED &&
            found.address != out->address) {
            *out = found;
            count++;
        }
    }
    return count;
}

// A resume function is inlined where its frame is known: on the stack, or in the frame that runs.
static bool find_elided(struct cxx_model *model, const struct subject *subject,
                        const struct native_frame *frame, struct coroutine *out)
{
    const struct activation *activation = frame->activation;
    const struct cxx_type_vector *hosts =
        frame->symbol && catalog_role(frame->symbol->name)
            ? catalog_named(model, frame->symbol->name, activation->pc)
            : NULL;
    size_t count = count_in(
        subject, (struct range){registers_sp(&activation->registers), activation->cfa}, out);
    for (unsigned i = 0; hosts && i < architecture.general_count; i++) {
        uint64_t word;
        struct coroutine host;
        if (registers_get(&activation->registers, i, &word) &&
            cxx_decode_running(hosts, word, &host))
            count += count_in(subject,
                              (struct range){word + CXX_HEADER_SIZE, word + host.point->type->size},
                              out);
    }
    return count == 1;
}

// Returns how the frame was found, or NULL.
static const struct reason *find_frame(struct cxx_model *model, const struct subject *subject,
                                       const struct native_place *place,
                                       const struct native_frame *frame, struct coroutine *out)
{
    const struct cxx_compiler *compiler = subject->types->items[0]->compiler;
    const char *const names[] = {compiler->frame_variable, compiler->promise_variable};
    const struct registers *registers = &frame->activation->registers;
    uint64_t word;
    for (size_t i = 0; i < place->pointer_count; i++) {
        struct frame_pointer pointer = place->pointers[i];
        bool is_known = pointer.number != NO_REGISTER
                            ? registers_get(registers, pointer.number, &word)
                            : target_read_word(model->base.context->target,
                                               registers_sp(registers) + pointer.distance, &word);
        if (is_known && cxx_decode_running(subject->types, word - pointer.offset, out))
            return REASON(CODE, "the code keeps the frame's address in a register or stack slot, "
                                "which holds this one");
    }
    // Until a ramp has made its frame, all else leads to older ones.
    if (subject->is_ramp)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (try_variable(subject, frame, names[i], out))
            return REASON(RECORD, "the debug info says where the frame is");
    // A register may as well hold another frame of the type, so only a lone one counts.
    struct coroutine other = {0};
    out->address = 0;
    for (unsigned i = 0; i < architecture.general_count; i++) {
        if (!registers_get(registers, i, &word) ||
            !cxx_decode_running(subject->types, word, &other))
            continue;
        if (out->address && out->address != word)
            return NULL;
        *out = other;
    }
    if (out->address)
        return REASON(AGREEMENT,
                      "a register holds its address, and no other holds a frame of this function");
    return frame->source->is_inlined && find_elided(model, subject, frame, out)
               ? REASON(AGREEMENT,
                        "its code is inlined, and it is the one such frame inside the caller")
               : NULL;
}

// GCC's ramp and destroy function only lead to the actor.
static bool leads_to_actor(struct cxx_model *model, const struct subject *subject,
                           const struct native_place *place, const struct native_frame *frame)
{
    const struct cxx_type *type = subject->types->items[0];
    if (subject->inner)
        return identify(model, subject->inner, frame).types == subject->types;
    const struct symbol *callee =
        debuginfo_symbol_at(model->base.context->debuginfo, place->callee);
    bool is_actor = !frame->source->is_inlined && frame->symbol &&
                    catalog_role(frame->symbol->name) == CXX_ROLE_RESUME;
    return !type->compiler->ramp_holds_body && callee &&
           catalog_role(callee->name) == CXX_ROLE_RESUME &&
           catalog_named(model, callee->name, callee->address) == subject->types &&
           (!is_actor || strstr(callee->name, ".part"));
}

// If there is one and it leads to no frame, the frame is gone.
static bool has_lasting_pointer(const struct native_place *place)
{
    for (size_t i = 0; i < place->pointer_count; i++)
        if (place->pointers[i].number == NO_REGISTER ||
            architecture.callee_saved >> place->pointers[i].number & 1)
            return true;
    return false;
}

// From await_suspend on, others may resume a coroutine and even destroy it.
static bool has_moved_on(const struct cxx_model *model, const struct native_place *place,
                         const struct coroutine *found)
{
    struct frame_finder *finder = model->base.context->finder;
    struct coroutine resting;
    return found ? !finder->at(finder, found->address, &resting)
                 : place->resumes || has_lasting_pointer(place);
}

static bool destroys(const struct subject *subject, const struct native_frame *frame)
{
    if (!frame->source->is_inlined)
        return catalog_role(frame->symbol->name) > CXX_ROLE_RESUME;
    const struct scope *caller = subject->scope->parent;
    return caller && same_string(scope_function_info(scope_function(caller))->name, "destroy");
}

// A function that has no symbol is a resume function if a register leads to a frame that names it.
static const struct symbol *find_stripped_resume(struct cxx_model *model,
                                                 const struct native_frame *frame)
{
    struct target *target = model->base.context->target;
    uint64_t start = stripped_function_at(model, frame->activation->pc).address, word, header[2];
    const struct registers *registers = &frame->activation->registers;
    // Unoptimised code keeps the frame's address on the stack.
    uint64_t stack = registers_sp(registers),
             words = frame->activation->cfa > stack
                         ? min_u64(frame->activation->cfa - stack, STACK_REACH) / WORD_SIZE
                         : 0;
    for (unsigned i = 0; start && i < architecture.general_count + words; i++) {
        bool is_known =
            i < architecture.general_count
                ? registers_get(registers, i, &word)
                : target_read_word(target, stack + (i - architecture.general_count) * WORD_SIZE,
                                   &word);
        const struct cxx_type_vector *types =
            is_known && target_read(target, word, header, sizeof(header)) && header[0] == start
                ? catalog_with_header(model, start, header[1])
                : NULL;
        if (types)
            return &types->items[0]->resume;
    }
    return NULL;
}

static struct claim decide(struct model *base, const struct native_frame *frame,
                           struct explanation *why)
{
    struct cxx_model *model = cxx_model_of(base);
    if (frame->source->scope && is_suspend_wrapper(frame->source->scope))
        return (struct claim){CLAIM_PLUMBING};
    struct native_frame named = *frame;
    if (!frame->symbol && (named.symbol = find_stripped_resume(model, frame)))
        frame = &named;
    struct subject subject = subject_of(model, frame);
    if (!subject.types)
        return (struct claim){CLAIM_NONE};
    struct cxx_type *type = subject.types->items[0];
    vector_each (namesake, subject.types)
        if (frame->symbol && (*namesake)->resume.address == frame->symbol->address)
            type = *namesake;
    const struct native_place *place = read_place(model, frame, type);
    bool only_actor_runs = !type->compiler->ramp_holds_body;
    if ((only_actor_runs && leads_to_actor(model, &subject, place, frame)) ||
        (place->transfers && !subject.inner))
        return (struct claim){CLAIM_PLUMBING};
    if (only_actor_runs && subject.is_ramp)
        return (struct claim){CLAIM_NONE};

    cxx_prepare(type);
    struct claim claim = {CLAIM_RUNNING, .type = &type->base};
    const struct reason *found = find_frame(model, &subject, place, frame, &claim.coroutine);
    bool is_suspending =
        subject.inner ? call_kind_in(subject.inner->scope) == CALL_SUSPEND : place->calls_suspend;
    if (is_suspending && has_moved_on(model, place, found ? &claim.coroutine : NULL))
        return (struct claim){CLAIM_PLUMBING};
    bool has_let_go = !frame->source->is_inlined && !subject.is_ramp && !has_lasting_pointer(place);
    if (!found && has_let_go && stacks_guess_frame(type, frame->activation, &claim.coroutine))
        found = claim.coroutine.flags & COROUTINE_STATE_INFERRED
                    ? REASON(UNCONFIRMED, "the code has let go of its address, and of the frames "
                                          "that fit, only this one is known to its callers")
                    : REASON(CODE, "the code has let go of its address, but no other frame's index "
                                   "fits this place in the code");
    if (found)
        explain(why, ABOUT_STATE, found, "this is the frame that runs there");
    if (destroys(&subject, frame))
        claim.coroutine.flags |= CXX_BEING_DESTROYED;
    if (!found)
        claim.kind = subject.is_ramp && place->pointer_count == 0 ? CLAIM_NONE : CLAIM_ANONYMOUS;
    else
        claim.type = claim.coroutine.point->type;
    const struct reason *corrected = claim.coroutine.flags & CXX_BEING_DESTROYED
                                         ? NULL
                                         : awaiting_line_correct(type, frame, &claim);
    corrected = rethrow_correct_line(model, frame, &claim) ?: corrected;
    if (frame->source->place.line)
        explain(why, ABOUT_LINE,
                corrected ?: REASON(RECORD, "the debug info puts the thread's instruction there"),
                "it runs at line %d", claim.line ?: frame->source->place.line);
    else
        explain(why, ABOUT_LINE, NULL,
                "it has no line: the debug info gives none to the thread's instruction");
    return claim;
}

struct claim cxx_claim(struct model *base, const struct native_frame *frame)
{
    return decide(base, frame, NULL);
}

void cxx_explain_running(struct model *model, const struct native_frame *frame,
                         struct explanation *out)
{
    decide(model, frame, out);
}

const struct coroutine_type *cxx_created_by(struct model *model, const struct native_frame *frame)
{
    struct subject subject = subject_of(cxx_model_of(model), frame);
    if (!subject.types || !subject.is_ramp)
        return NULL;
    cxx_prepare(subject.types->items[0]);
    return &subject.types->items[0]->base;
}
