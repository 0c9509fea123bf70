// What do the kernel's notes say of a thread? A core and ptrace give the same ones.
#pragma once

#include "target/target.h"

enum {
    THREAD_NOTE_SIZE_LIMIT = 528, // AArch64's vector registers
};

// Takes a note of one of architecture.thread_notes; NT_PRSTATUS from its first register on, and
// before the others. The vector registers stay in `bytes`. False if it is too short.
bool thread_take_note(struct thread *thread, uint32_t type, const void *bytes, size_t size);

// Takes the bits in which the kernel says that return addresses are signed.
void take_signature_mask(uint64_t mask);

// Works out which system calls the stopped threads are in, once their memory can be read.
void settle_system_calls(struct target *target);
