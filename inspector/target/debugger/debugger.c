// The questions that this asks GDB are answered in gdb/coroscope/inferior.py.
#include "target/debugger/debugger.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/warning.h"
#include "target/backend.h"
#include "target/process/procfs.h"
#include "target/process/touched.h"
#include "target/thread_state.h"

// The hooks that are added to a core's backend have no state of their own to go by.
static struct debugger {
    struct channel *channel;
    bool is_local;
    atomic_bool may_read_directly;
    pid_t live_id;          // a thread that has not ended
    struct message threads; // holds their vector registers
    struct text maps;       // as GDB last gave them
    char *paths;            // a copy, cut up, that the regions point into
    struct target_backend core_backend;
    struct error *(*core_pause)(struct target *target);
} debugger;

// Copies a reply's bytes, `size` at most, and frees it.
static size_t take_bytes(struct message reply, void *buffer, size_t size)
{
    size = reply.count > 0 ? min_u64(size, reply.sizes[0]) : 0;
    memcpy(buffer, message_take(&reply), size);
    message_deinit(&reply);
    return size;
}

static size_t debugger_read(struct target *target, uint64_t address, void *buffer, size_t size)
{
    const struct region *region = target_region_at(target, address);
    if (!region || !region->readable)
        return 0;
    // Only GDB knows what its breakpoints have replaced.
    if (!region->executable && debugger.may_read_directly) {
        ssize_t count = process_read_memory(debugger.live_id, address, buffer, size);
        if (count >= 0)
            return count;
        debugger.may_read_directly = false; // Yama may allow it to the tracer alone
    }
    return take_bytes(channel_ask(debugger.channel, "memory %" PRIu64 " %zu", address, size),
                      buffer, size);
}

static struct thread take_thread(struct message *reply)
{
    struct thread thread = {.id = (int)message_take_number(reply)};
    const char *name = message_take(reply);
    memcpy(thread.name, name, strnlen(name, sizeof(thread.name) - 1));
    thread.signal = (int)message_take_number(reply);
    const char *fault = message_take(reply);
    thread.has_fault_address = *fault;
    thread.fault_address = untagged(strtoull(fault, NULL, 0));
    const char *syscall = message_take(reply);
    thread.syscall = *syscall ? (int64_t)strtoull(syscall, NULL, 0) : -1;
    thread.thread_pointer = message_take_number(reply);
    take_signature_mask(message_take_number(reply));
    for (unsigned i = 0; i < architecture.register_count; i++) {
        const char *value = message_take(reply);
        if (*value)
            registers_set(&thread.registers, i, strtoull(value, NULL, 0));
    }
    bool has_vectors =
        message_has_more(reply) &&
        reply->sizes[reply->next] == architecture.vector_count * VECTOR_REGISTER_SIZE;
    const void *vectors = message_take(reply);
    thread.registers.vectors = has_vectors ? vectors : NULL;
    return thread;
}

static void refresh_threads(struct target *target)
{
    message_deinit(&debugger.threads);
    SCOPED(text_deinit) struct text names = {0};
    for (unsigned i = 0; i < architecture.register_count; i++)
        text_format(&names, " %s", architecture.register_names[i]);
    debugger.threads = channel_ask(
        debugger.channel, "threads %s %u %s %s %s %s%s", architecture.gdb.vector_prefix,
        architecture.vector_count, architecture.gdb.vector_halves, architecture.gdb.syscall,
        architecture.gdb.thread_pointer, architecture.gdb.signature_mask, text_string(&names));
    uint64_t running = message_take_number(&debugger.threads);
    target->may_be_torn = running > 0;
    if (running > 0)
        warning_add("%" PRIu64 " of the threads are running, so their stacks are missing and "
                    "memory may change as it is read; stop them with `interrupt -a`",
                    running);
    target->threads.count = 0;
    while (message_has_more(&debugger.threads))
        vector_push(&target->threads, take_thread(&debugger.threads));
    debugger.live_id = target->threads.count > 0 ? target->threads.items[0].id : target->pid;
}

// Part of a file in the inferior's /proc, from the machine that it runs on; empty on failure.
static struct message read_proc_file(const char *name, uint64_t offset, uint64_t size)
{
    return channel_ask(debugger.channel, "proc %d %s %" PRIu64 " %" PRIu64, debugger.live_id, name,
                       offset, size);
}

static struct error *debugger_pause(struct target *target)
{
    refresh_threads(target);
    SCOPED_MESSAGE reply = read_proc_file("maps", 0, 128 * MIB);
    const char *maps = message_take(&reply);
    if (!*maps)
        return error_new("GDB cannot read the memory map of process %d from its /proc; debug it "
                         "natively or through gdbserver, or take a core with `gcore`",
                         target->pid);
    if (strcmp(maps, text_string(&debugger.maps)) == 0)
        return NULL;
    text_truncate(&debugger.maps, 0);
    free(debugger.paths);
    debugger.paths = must_copy_string(maps);
    target->regions.count = 0;
    procfs_parse_maps(debugger.paths, &target->regions);

    SCOPED_MESSAGE vector = read_proc_file("auxv", 0, PAGE_BYTES);
    struct auxv auxv =
        vector.count ? auxv_parse(vector.words[0], vector.sizes[0]) : (struct auxv){0};
    TRY(target_find_modules(target, &auxv));
    text_append(&debugger.maps, maps);
    return NULL;
}

static size_t read_pagemap(__attribute__((unused)) void *context, uint64_t offset, void *buffer,
                           size_t size)
{
    return take_bytes(read_proc_file("pagemap", offset, size), buffer, size);
}

static void debugger_data_ranges(struct target *target, struct range_vector *out)
{
    if (debugger.is_local)
        touched_ranges(target, debugger.live_id, out);
    else
        touched_ranges_remotely(target, read_pagemap, NULL, out);
}

static void suggest_files(struct target *target, const struct module *module,
                          struct path_vector *out)
{
    SCOPED_MESSAGE reply =
        channel_ask(debugger.channel, "files x%s %d", build_id_text(&module->build_id).chars,
                    module == target->program);
    while (message_has_more(&reply))
        vector_push(out, must_copy_string(message_take(&reply)));
    // A file that was deleted or replaced lives on for as long as it is mapped.
    if (debugger.is_local && module == target->program)
        vector_push(out, must_format("/proc/%d/exe", debugger.live_id));
    if (debugger.is_local)
        vector_push(out, must_format("/proc/%d/root%s", debugger.live_id, module->path));
}

// The last resort, since it copies the file from the other machine.
static char *fetch_file(const struct build_id *id)
{
    SCOPED_MESSAGE reply = channel_ask(debugger.channel, "fetch x%s", build_id_text(id).chars);
    return reply.count > 0 ? must_copy_string(message_take(&reply)) : NULL;
}

static void debugger_close(__attribute__((unused)) struct target *target)
{
    message_deinit(&debugger.threads);
    text_deinit(&debugger.maps);
    free(debugger.paths);
}

static const struct target_backend debugger_backend = {
    .read = debugger_read,
    .pause = debugger_pause,
    .data_ranges = debugger_data_ranges,
    .suggest_files = suggest_files,
    .close = debugger_close,
};

// Puts GDB's selected thread first, and leaves the others in their order.
static struct error *pause_core(struct target *target)
{
    SCOPED_MESSAGE reply = channel_ask(debugger.channel, "selected");
    int id = (int)message_take_number(&reply);
    vector_each (thread, &target->threads) {
        if (thread->id != id)
            continue;
        struct thread selected = *thread;
        memmove(target->threads.items + 1, target->threads.items,
                (thread - target->threads.items) * sizeof(selected));
        target->threads.items[0] = selected;
        break;
    }
    return debugger.core_pause ? debugger.core_pause(target) : NULL;
}

static struct error *open_core(struct target_options *options, struct target **out)
{
    struct error *error = target_open(options, out);
    // GDB carries on with a program that does not fit the core; the right one may still be found.
    if (error && options->program) {
        options->program = NULL;
        error_free(error);
        error = target_open(options, out);
        if (!error)
            warning_add("the program that GDB has loaded is not the build that this core ran, so "
                        "what GDB itself prints may be wrong; load the right one with `file`");
    }
    TRY(error);
    debugger.core_backend = *(*out)->backend;
    debugger.core_pause = debugger.core_backend.pause;
    debugger.core_backend.pause = pause_core;
    debugger.core_backend.suggest_files = suggest_files;
    (*out)->backend = &debugger.core_backend;
    return NULL;
}

static const char *take_path(struct message *reply, struct arena *arena)
{
    const char *path = message_take(reply);
    return *path ? arena_string(arena, path) : NULL;
}

static struct error *choose_processor(void)
{
    SCOPED_MESSAGE reply = channel_ask(debugger.channel, "architecture");
    const char *name = message_take(&reply);
    for (size_t i = 0; processor_at(i); i++) {
        if (same_string(name, processor_at(i)->gdb.architecture)) {
            architecture = *processor_at(i);
            return NULL;
        }
    }
    return error_new("cannot read %s programs, only %s ones", name, processor_names());
}

struct error *debugger_open(struct channel *channel, struct arena *arena, struct target **out)
{
    debugger = (struct debugger){.channel = channel};
    SCOPED_MESSAGE reply = channel_ask(channel, "target");
    const char *kind = message_take(&reply);
    pid_t pid = (pid_t)message_take_number(&reply);
    struct target_options options = {.core = take_path(&reply, arena)};
    options.program = take_path(&reply, arena);
    options.sysroot = take_path(&reply, arena);
    const char **directories = arena_allocate(arena, reply.count + 1, sizeof(*directories));
    for (size_t i = 0; message_has_more(&reply); i++)
        directories[i] = take_path(&reply, arena);
    options.debug_directories = directories;

    if (strcmp(kind, "core") == 0)
        return open_core(&options, out);
    if (strcmp(kind, "program") == 0)
        return options.program ? target_open(&options, out)
                               : error_new("GDB has no program; load one with `file`, or use "
                                           "`attach` or `core-file`");
    TRY(choose_processor());
    // The file may have been built anew since the process started, so it is only a suggestion.
    options.program = NULL;
    debugger.may_read_directly = debugger.is_local = strcmp(kind, "native") == 0;
    *out = target_create(TARGET_DEBUGGER, &options, &debugger_backend, NULL);
    (*out)->pid = pid;
    (*out)->fetch_file = debugger.is_local ? NULL : fetch_file;
    return NULL;
}
