#include "model/fiber/switches.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "base/verbose.h"
#include "code/calls.h"
#include "model/fiber/code.h"

enum {
    CHUNK_SIZE = 256 * KIB,
    // A switch is straight-line code, with at most this many bytes on each side of the load.
    SWITCH_REACH = 384,
    // From the frame that saved itself down to the jump away: a scheduler may lie between the two.
    LEAVING_DEPTH_LIMIT = 3,
    LEAVING_FRAME_LIMIT = 512, // bytes
    SAVING_LIMIT = 8,
};

void module_code_ranges(const struct target *target, const struct module *module,
                        struct range_vector *out)
{
    const struct region *end = target->regions.items + target->regions.count;
    for (const struct region *region = target_region_at(target, module->start);
         region && region < end && region->start < module->end; region++)
        if (region->executable)
            ranges_append(out, (struct range){region->start, min_u64(region->end, module->end)});
}

struct code_search {
    struct target *target;
    struct range_vector chunks;
    uint8_t *buffers[WORKER_LIMIT];
    struct address_vector loads[WORKER_LIMIT];
};

static void note_load(void *context, uint64_t place, __attribute__((unused)) uint64_t loaded)
{
    struct address_vector *loads = context;
    vector_push(loads, place);
}

static void search_chunk(void *context, size_t index, size_t worker)
{
    struct code_search *search = context;
    struct range chunk = search->chunks.items[index];
    if (!search->buffers[worker])
        search->buffers[worker] = must_allocate_pages(CHUNK_SIZE / PAGE_BYTES + 1);
    size_t size = target_read_block(search->target, chunk.start, search->buffers[worker],
                                    chunk.end - chunk.start);
    architecture.find_stack_loads(search->buffers[worker], size, chunk.start, note_load,
                                  &search->loads[worker]);
}

// The end of a scope with an array of variable length loads the stack pointer too, but that
// function goes on to set it from its frame pointer, or to call others.
static bool leaves_at_once(const struct code_host *code, uint64_t load)
{
    struct instruction next;
    if (!code_instruction_at(code, load, &next) || !instruction_loads_stack_pointer(&next))
        return false;
    for (uint64_t at = load + next.length;
         at - load < SWITCH_REACH && code_instruction_at(code, at, &next); at += next.length) {
        if (next.operation >= OP_CALL && next.operation != OP_BRANCH)
            return next.operation != OP_TRAP && !instruction_destination(&next);
        if (next.clobbers & register_bit(architecture.sp) &&
            next.uses & register_bit(architecture.frame_pointer))
            return false;
    }
    return false;
}

// Assembly often has neither a symbol nor unwind tables. It starts after the last end of a path.
static uint64_t routine_start(const struct code_host *code, uint64_t load)
{
    uint64_t start = code_function_at(code, load).start;
    for (uint64_t from = load - SWITCH_REACH; !start && from < load;
         from += architecture.shortest_instruction) {
        struct instruction next;
        uint64_t at = from, after_end = 0;
        for (; at < load && code_instruction_at(code, at, &next); at += next.length)
            if (next.operation >= OP_RETURN || next.operation == OP_JUMP ||
                next.operation == OP_CALL || (next.operation == OP_NOTHING && at == after_end))
                after_end = at + next.length;
        if (at == load)
            return after_end;
    }
    return start;
}

static bool save_alike(const struct saving *a, const struct saving *b)
{
    for (size_t i = 0; i < COUNT_OF(a->registers); i++)
        if (a->registers[i].in != b->registers[i].in ||
            a->registers[i].offset != b->registers[i].offset)
            return false;
    return a->sp_offset == b->sp_offset && a->uses_record == b->uses_record &&
           a->switches == b->switches;
}

static void note_saving(struct fibers *fibers, const struct saving *saving)
{
    vector_each (known, &fibers->switches)
        if (save_alike(*known, saving))
            return;
    if (fibers->switches.count < SAVING_LIMIT)
        vector_push(&fibers->switches, saving);
}

static void study_load(struct fibers *fibers, uint64_t load)
{
    const struct code_host *code = fibers_code(fibers);
    uint64_t start = leaves_at_once(code, load) ? routine_start(code, load) : 0;
    const struct code_paths *paths = start ? code_paths_from(fibers, start) : NULL;
    if (!paths || !paths->loads_stack_pointer || (!paths->saving && paths->call_count > 0))
        return;
    verbose("the code at 0x%" PRIx64 " in %s switches stacks", start,
            target_module_at(fibers_target(fibers), load)->path);
    fibers->has_switches = true;
    if (paths->saving)
        note_saving(fibers, paths->saving);
}

bool has_switches(struct fibers *fibers)
{
    if (fibers->has_searched_code)
        return fibers->has_switches;
    fibers->has_searched_code = true;
    struct code_search search = {fibers_target(fibers)};
    SCOPED(vector_deinit) struct range_vector code = {0};
    vector_each (module, &search.target->modules)
        if (!module_is_runtime(*module))
            module_code_ranges(search.target, *module, &code);
    vector_each (range, &code)
        for (uint64_t at = range->start; at < range->end; at += CHUNK_SIZE)
            vector_push(&search.chunks,
                        {at, min_u64(at + CHUNK_SIZE + LONGEST_INSTRUCTION, range->end)});
    parallel_for(search.chunks.count, search_chunk, &search);
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++) {
        vector_each (load, &search.loads[worker])
            if (target_module_at(search.target, *load))
                study_load(fibers, *load);
        vector_deinit(&search.loads[worker]);
        free(search.buffers[worker]);
    }
    vector_deinit(&search.chunks);
    return fibers->has_switches;
}

static struct saving_call study_call(struct fibers *fibers, uint64_t return_address)
{
    const struct code_host *code = fibers_code(fibers);
    enum routine routine = routine_called(fibers, return_address);
    // glibc's contexts say more of themselves than their code does: see ucontext.c.
    if (!follows_call(code, return_address) || routine == ROUTINE_SWAPCONTEXT ||
        routine == ROUTINE_GETCONTEXT)
        return (struct saving_call){0};
    uint64_t callee = call_target(code, return_address);
    const struct code_paths *paths = callee ? code_paths_from(fibers, callee) : NULL;
    if (paths && paths->saving)
        return (struct saving_call){&paths->saving, 1, true};
    if (paths && !paths->jumps_through_pointer && direct_callee(fibers, return_address))
        return (struct saving_call){0};
    return has_switches(fibers)
               ? (struct saving_call){fibers->switches.items, fibers->switches.count}
               : (struct saving_call){0};
}

const struct saving_call *saving_call_at(struct fibers *fibers, uint64_t return_address)
{
    struct saving_call *call = map_get(&fibers->saving_calls, return_address);
    if (call)
        return call;
    call = ARENA_NEW(&fibers->arena, struct saving_call);
    *call = study_call(fibers, return_address);
    return map_insert(&fibers->saving_calls, return_address)->pointer = call;
}

// longjmp() is a few lines of C around the routine that loads the stack pointer.
bool leaves_stack(struct fibers *fibers, uint64_t function)
{
    const struct code_paths *paths = code_paths_from(fibers, function);
    if (paths->loads_stack_pointer ||
        !module_is_runtime(target_module_at(fibers_target(fibers), function)))
        return paths->loads_stack_pointer;
    for (size_t i = 0; i < paths->call_count; i++)
        if (paths->calls[i].callee &&
            code_paths_from(fibers, paths->calls[i].callee)->loads_stack_pointer)
            return true;
    return false;
}

bool follows_switch(struct fibers *fibers, uint64_t return_address)
{
    uint64_t callee = call_target(fibers_code(fibers), return_address);
    const struct code_paths *paths = callee ? code_paths_from(fibers, callee) : NULL;
    return paths && paths->call_count == 0 && paths->loads_stack_pointer;
}

// Whether a return address under `sp` shows a call, in the code from `pc` on, that left the stack.
static bool has_left_from(struct fibers *fibers, uint64_t pc, uint64_t sp, uint64_t reach,
                          int depth)
{
    const struct code_paths *paths = code_paths_from(fibers, pc);
    uint64_t word;
    for (uint64_t slot = sp - WORD_SIZE;
         sp - slot <= reach && target_read_word(fibers_target(fibers), slot, &word);
         slot -= WORD_SIZE) {
        const struct call_site *call = code_paths_call(paths, unsigned_return(word));
        if (call && call->callee &&
            (leaves_stack(fibers, call->callee) ||
             (depth > 0 &&
              has_left_from(fibers, call->callee, slot, LEAVING_FRAME_LIMIT, depth - 1))))
            return true;
    }
    return false;
}

bool was_left_after(struct fibers *fibers, const struct registers *registers)
{
    uint64_t pc = registers_pc(registers), sp = registers_sp(registers);
    if (architecture.link_register == NO_REGISTER)
        return has_left_from(fibers, pc, sp, WORD_SIZE, LEAVING_DEPTH_LIMIT);
    // A routine that calls nothing leaves no return address in memory.
    const struct code_paths *paths = code_paths_from(fibers, pc);
    for (size_t i = 0; i < paths->call_count; i++)
        if (follows_switch(fibers, paths->calls[i].return_address))
            return true;
    return has_left_from(fibers, pc, sp, LEAVING_FRAME_LIMIT, LEAVING_DEPTH_LIMIT);
}
