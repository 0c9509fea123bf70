// One step from a frame to its caller, by the call-frame information. Where there is none, by
// reading the code; and if that fails too, by the frame pointer.
#pragma once

#include "processor/registers.h"
#include "unwind/host.h"

enum step_result {
    STEP_CALLER,
    STEP_INTERRUPTED, // the frame was a signal trampoline, and these are the registers it restores
    STEP_OUTERMOST,
    STEP_NO_TABLES,
    STEP_BAD_TABLES,
    STEP_UNREADABLE,
    STEP_UNKNOWN_REGISTER,
};

struct step {
    enum step_result result;
    uint64_t fault;           // the address that was unreadable, or the register that was unknown
    bool is_by_frame_pointer; // so a caller may have been passed over
};

// The host must outlive it, and its modules must not change meanwhile.
struct cfi *cfi_create(const struct unwind_host *host);
void cfi_destroy(struct cfi *cfi);

// Turns the registers of a frame that is at `pc` into its caller's. Only those that are certain
// are left known. Where there is no caller, they are unchanged.
struct step cfi_step(struct cfi *cfi, uint64_t pc, bool is_in_call, struct registers *registers);

// Where a frame's record is not at its top, a step by the frame pointer cannot tell the caller's
// stack pointer. This puts it right, from the caller's own frame pointer and the place of its
// record.
void cfi_mend_stack_pointer(struct cfi *cfi, struct registers *caller);

// Whether a step has already found tables for this pc, which is then code. Quick.
bool cfi_knows(const struct cfi *cfi, uint64_t pc);
