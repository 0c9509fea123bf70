#include "model/fiber/clues.h"

#include "model/fiber/code.h"
#include "model/fiber/switches.h"
#include "model/fiber/ucontext.h"

// Code within one aligned window of this size is mangled into one range of values.
#define MANGLING_WINDOW (16 * MIB)

static void add_marker(struct fibers *fibers, struct range values, enum clue_kind kind,
                       struct marker_vector *out)
{
    if (values.start != values.end)
        vector_push(out, {values.start, values.end - 1, &fibers->model, &fibers->clue_points[kind],
                          .is_broad = kind == CLUE_RETURN_ADDRESS});
}

static uint64_t rotate_left(uint64_t word, unsigned count)
{
    return word << count % 64 | word >> -count % 64;
}

static void add_mangled_markers(struct fibers *fibers, const struct range_vector *code,
                                struct marker_vector *out)
{
    SCOPED(map_deinit) struct map windows = {0};
    uint64_t size = MANGLING_WINDOW << architecture.jmp_buf.rotation;
    vector_each (range, code) {
        for (uint64_t at = align_down(range->start, MANGLING_WINDOW); at < range->end;
             at += MANGLING_WINDOW) {
            uint64_t first = align_down(
                rotate_left(at ^ fibers->pointer_guard, architecture.jmp_buf.rotation), size);
            if (map_add(&windows, first))
                add_marker(fibers, (struct range){first, first + size}, CLUE_JMP_BUF, out);
        }
    }
}

void clue_markers(struct model *model, struct marker_vector *out)
{
    struct fibers *fibers = fibers_of(model);
    struct target *target = fibers_target(fibers);
    if (uses_library(fibers, LIBRARY_UCONTEXT))
        add_marker(
            fibers,
            (struct range){architecture.ucontext.mark.first, architecture.ucontext.mark.last + 1},
            CLUE_UCONTEXT, out);
    SCOPED(vector_deinit) struct range_vector all_code = {0}, setjmp_callers = {0};
    vector_each (module, &target->modules) {
        if (module_is_runtime(*module))
            continue;
        add_marker(fibers, base_addresses(fibers, *module, LIBRARY_FCONTEXT), CLUE_FCONTEXT_BASE,
                   out);
        module_code_ranges(target, *module, &all_code);
        if (may_call_setjmp(fibers, *module))
            module_code_ranges(target, *module, &setjmp_callers);
    }
    // A C library that mangles nothing has a setjmp() like any other routine that saves its caller.
    if (setjmp_callers.count > 0 &&
        libc_pointer_guard(model->context->libc, &fibers->pointer_guard)) {
        add_mangled_markers(fibers, &setjmp_callers, out);
        setjmp_callers.count = 0;
    }
    const struct range_vector *callers = has_switches(fibers) ? &all_code : &setjmp_callers;
    vector_each (range, callers)
        add_marker(fibers, *range, CLUE_RETURN_ADDRESS, out);
}

bool may_have_fibers(struct fibers *fibers)
{
    SCOPED(vector_deinit) struct marker_vector markers = {0};
    clue_markers(&fibers->model, &markers);
    return markers.count > 0;
}

// From any thread. Memory holds few different pointers to code, so the answers are remembered.
static bool follows_saving_call(struct fibers *fibers, uint64_t word)
{
    _Atomic uint64_t *recent =
        &fibers->recent_code[hash_scramble(word) % COUNT_OF(fibers->recent_code)];
    uint64_t answer = *recent;
    if (answer >> 1 != word) {
        pthread_mutex_lock(&model_preparation);
        *recent = answer = word << 1 | (saving_call_at(fibers, word)->count > 0);
        pthread_mutex_unlock(&model_preparation);
    }
    return answer & 1;
}

bool decode_clue(const struct marker *marker, uint64_t address, uint64_t word,
                 struct reader *reader, struct coroutine *out)
{
    struct fibers *fibers = fibers_of(marker->model);
    *out = (struct coroutine){.address = address, .point = marker->data};
    switch (out->point - fibers->clue_points) {
    case CLUE_UCONTEXT:
        return decode_ucontext_clue(address, word, reader, &out->address);
    case CLUE_JMP_BUF:
        out->address -=
            (architecture.jmp_buf.slots[architecture.pc] - IN_WORD(0)) * (uint64_t)WORD_SIZE;
        word = rotate_left(word, -architecture.jmp_buf.rotation) ^ fibers->pointer_guard;
        return target_module_at(reader->target, word) != NULL;
    case CLUE_RETURN_ADDRESS:
        return follows_saving_call(fibers, word);
    default:
        return true;
    }
}

void find_clues(struct fibers *fibers, enum clue_kind kind, struct address_vector *out)
{
    struct frame_finder *finder = fibers->model.context->finder;
    SCOPED(vector_deinit) struct coroutine_vector clues = {0};
    finder->all_of_type(finder, &fibers->clue_types[kind], &clues);
    vector_each (clue, &clues)
        vector_push(out, clue->address);
}
