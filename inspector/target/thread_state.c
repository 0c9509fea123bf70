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
