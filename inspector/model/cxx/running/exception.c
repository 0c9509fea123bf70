// The runtime catches an exception before it calls std::terminate(), as a coroutine does before
// unhandled_exception(). Each thread keeps a list of those that it has caught, in a variable that
// has no symbol, so it is found by what it points to.

#include "model/cxx/running/exception.h"

#include <signal.h>

#include "value/thrown.h"

enum {
    GNU_HEADER_SIZE = 112,
    LLVM_HEADER_SIZE = 128,
    // From the end of either header.
    TO_HANDLER_COUNT = -72,
    TO_HANDLER_STACK = -8, // the stack pointer of the frame that unwinding was bound for

    RUNTIME_STORAGE_SIZE = 64,
    STACK_REACH = 16 * KIB,
    PLACE_LIMIT = 8,
    TERMINATE_REACH = 2 * KIB, // from the top of the stack
};

static int32_t handler_count(struct target *target, uint64_t header_end)
{
    int32_t count = 0;
    return target_read(target, header_end + TO_HANDLER_COUNT, &count, sizeof(count)) ? count : 0;
}

// The end of the header, if the word points to the header of an exception that is being handled.
static uint64_t caught_at(struct target *target, uint64_t header)
{
    for (uint64_t size = GNU_HEADER_SIZE; size <= LLVM_HEADER_SIZE; size += 2 * WORD_SIZE) {
        uint64_t object = header % WORD_SIZE ? 0 : thrown_behind_header(target, header + size);
        if (object && handler_count(target, header + size) != 0)
            return header + size;
    }
    return 0;
}

static uint64_t search_words(struct target *target, uint64_t start, uint64_t size, bool is_indirect)
{
    uint64_t found = 0, word;
    for (uint64_t address = start; address - start < size && !found; address += WORD_SIZE)
        if (target_read_word(target, address, &word) && target_region_at(target, word) &&
            (!is_indirect || target_read_word(target, word, &word)))
            found = caught_at(target, word);
    return found;
}

// Those of a module that was loaded late lie apart from the rest.
static uint64_t search_thread_variables(const struct model_context *context,
                                        const struct thread *thread)
{
    struct range storage = libc_thread_storage(context->libc, thread);
    uint64_t found =
        search_words(context->target, storage.start, storage.end - storage.start, false);
    SCOPED(vector_deinit) struct address_vector blocks = {0};
    libc_module_storage(context->libc, thread, &blocks);
    for (size_t i = 0; i < blocks.count && !found; i++)
        found = search_words(context->target, blocks.items[i], RUNTIME_STORAGE_SIZE, false);
    return found;
}

// Where on the stack a call from std::terminate() returns, or 0.
static uint64_t find_terminate(const struct model_context *context, const struct thread *thread)
{
    uint64_t start = align_down(registers_sp(&thread->registers), WORD_SIZE), word;
    for (uint64_t address = start;
         address - start < TERMINATE_REACH && target_read_word(context->target, address, &word);
         address += WORD_SIZE) {
        word = unsigned_return(word);
        const struct module *module = target_module_at(context->target, word);
        bool may_be_runtime =
            module && (module == context->target->program || strstr(module->path, "++"));
        const struct symbol *symbol =
            may_be_runtime ? debuginfo_symbol_at(context->debuginfo, word - 1) : NULL;
        if (symbol && same_string(symbol->name, "_ZSt9terminatev"))
            return address;
    }
    return 0;
}

// At the edge of a noexcept function, GCC before 14 may terminate without catching. The exception
// is then in no list, but it has had no handler, and its header names a frame on this stack.
static uint64_t search_in_flight(const struct model_context *context, const struct thread *thread)
{
    uint64_t terminate = find_terminate(context, thread), stack;
    const struct region *region = target_region_at(context->target, terminate);
    if (!region)
        return 0;
    uint64_t classes[] = {GNU_EXCEPTION_CLASS, GNU_EXCEPTION_CLASS + 1};
    SCOPED(vector_deinit) struct address_vector headers = {0};
    context->finder->holders(context->finder, &(struct address_vector){classes, COUNT_OF(classes)},
                             &headers);
    vector_each (header, &headers) {
        uint64_t end = *header + EXCEPTION_CLASS_DISTANCE;
        if (target_read_word(context->target, end + TO_HANDLER_STACK, &stack) &&
            stack > terminate && stack < region->end && handler_count(context->target, end) == 0 &&
            heap_block_at(context->heap, *header).status != HEAP_FREE)
            return end;
    }
    return 0;
}

// Return addresses into the program, among which is the throw.
static void find_places(struct target *target, const struct thread *thread,
                        struct address_vector *out)
{
    uint64_t start = align_down(registers_sp(&thread->registers), WORD_SIZE), word;
    for (uint64_t address = start; address - start < STACK_REACH && out->count < PLACE_LIMIT &&
                                   target_read_word(target, address, &word);
         address += WORD_SIZE) {
        word = unsigned_return(word);
        const struct region *region = target_region_at(target, word);
        if (region && region->executable && target_module_at(target, word) == target->program)
            vector_push(out, word - 1);
    }
}

// The end of the exception's header, or 0.
static uint64_t find_header(const struct model_context *context, const struct thread *thread,
                            bool may_scan)
{
    // A fault inside a handler is not the exception's doing.
    if (thread->signal != SIGABRT && thread->signal != SIGILL && thread->signal != SIGTRAP)
        return 0;
    // Some builds of libc++abi keep the list behind a pthread key.
    struct range keys = libc_key_values(context->libc, thread);
    uint64_t end = search_thread_variables(context, thread)
                       ?: search_words(context->target, keys.start, keys.end - keys.start, true);
    return end || !may_scan ? end : search_in_flight(context, thread);
}

struct thrown exception_find(const struct model_context *context, const struct thread *thread)
{
    uint64_t end = find_header(context, thread, false);
    uint64_t object = end ? thrown_behind_header(context->target, end) : 0;
    return (struct thrown){object, object != end};
}

bool exception_describe(const struct model_context *context, const struct thread *thread,
                        struct text *out)
{
    struct target *target = context->target;
    uint64_t end = find_header(context, thread, true);
    uint64_t object = end ? thrown_behind_header(target, end) : 0;
    if (!object)
        return false;
    SCOPED(vector_deinit) struct address_vector places = {0};
    find_places(target, thread, &places);
    thrown_format(context->values, object, &places, out);
    return true;
}
