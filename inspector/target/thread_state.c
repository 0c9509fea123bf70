#include "target/thread_state.h"

#include <elf.h>

#include "processor/instruction.h"

enum {
    // The kernel's own error numbers for a call that it will start again.
    RESTART_FIRST = -516,
    RESTART_LAST = -512,
    // No processor has fewer bits of address, so a mask that covers one of them is damaged.
    FEWEST_ADDRESS_BITS = 36,
};

static uint64_t word_in(const void *bytes, size_t index)
{
    uint64_t word;
    memcpy(&word, (const char *)bytes + index * WORD_SIZE, WORD_SIZE);
    return word;
}

static void take_status(struct thread *thread, const void *bytes)
{
    thread->registers = registers_from_slots(architecture.status_slots, bytes);
    if (architecture.thread_pointer_slot)
        thread->thread_pointer = word_in(bytes, architecture.thread_pointer_slot - 1);
    int64_t number =
        architecture.syscall_slot ? (int64_t)word_in(bytes, architecture.syscall_slot - 1) : -1;
    thread->syscall = number < 0 ? -1 : number;
}

void take_signature_mask(uint64_t mask)
{
    if (mask != 0 && __builtin_ctzll(mask) >= FEWEST_ADDRESS_BITS)
        architecture.signature_mask = mask;
}

bool thread_take_note(struct thread *thread, uint32_t type, const void *bytes, size_t size)
{
    if (type == NT_PRSTATUS) {
        if (size / WORD_SIZE < architecture.status_words)
            return false;
        take_status(thread, bytes);
    } else if (type == NT_FPREGSET) {
        if (size < architecture.vectors_offset + architecture.vector_count * VECTOR_REGISTER_SIZE)
            return false;
        thread->registers.vectors =
            (const void *)((const char *)bytes + architecture.vectors_offset);
    } else if (type && type == architecture.thread_pointer_note && size >= WORD_SIZE) {
        thread->thread_pointer = word_in(bytes, 0);
    } else if (type && type == architecture.signature_note && size / WORD_SIZE >= 2) {
        take_signature_mask(word_in(bytes, 1));
    }
    return true;
}

static bool is_system_call(struct target *target, uint64_t address)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    struct instruction parts[PART_LIMIT];
    return target_read(target, address, bytes, architecture.longest_instruction) &&
           architecture.decode(bytes, architecture.longest_instruction, address, parts) > 0 &&
           parts[0].operation == OP_SYSTEM_CALL;
}

// A kernel that keeps no number for an interrupted call has already set the thread back to make it
// again: pc is at the instruction, and the arguments are as they were.
static void find_restarted_call(struct target *target, struct thread *thread)
{
    uint64_t number;
    if (registers_get(&thread->registers, architecture.syscall_number, &number) &&
        is_system_call(target, registers_pc(&thread->registers))) {
        thread->syscall = (int32_t)number;
        thread->was_asleep = true;
    }
}

void settle_system_calls(struct target *target)
{
    vector_each (thread, &target->threads) {
        int64_t result = (int64_t)thread->registers.values[architecture.result];
        if (architecture.syscall_slot)
            thread->was_asleep = result >= RESTART_FIRST && result <= RESTART_LAST;
        else
            find_restarted_call(target, thread);
    }
}
