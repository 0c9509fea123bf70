// What is particular to the target's processor? Each processor fills in this table in its own
// folder, and is listed in processors.c. Registers have their DWARF numbers.
#pragma once

#include "base/macros.h"

enum {
    REGISTER_LIMIT = 33, // on any processor
    NO_REGISTER = 0xff,
    VECTOR_REGISTER_SIZE = 16,
    WORD_SIZE = 8,
    THREAD_NOTE_LIMIT = 4,
};

// The system calls that the inspector tells apart, whatever their numbers.
enum system_call {
    SYSCALL_OTHER,
    SYSCALL_RESTART, // goes on with a timed wait that was interrupted
    SYSCALL_FUTEX,
    SYSCALL_SLEEP,     // waits for time to pass, or for a signal
    SYSCALL_SELECT,    // the first argument bounds the descriptors
    SYSCALL_POLL,      // the second argument counts them
    SYSCALL_IO,        // may wait for a file, a socket or a child
    SYSCALL_EXIT,      // ends the thread
    SYSCALL_SIGRETURN, // ends a signal's handler
};

// Where a record in memory or in a note keeps each register: 1 + the index of its word, or 0.
typedef uint8_t register_slots[REGISTER_LIMIT];
#define IN_WORD(index) (1 + (index))

struct instruction;
struct saved_ucontext;
typedef void address_visitor(void *context, uint64_t place, uint64_t loaded);

struct architecture {
    const char *name;

    // Files.

    unsigned elf_machine;
    const char *library_folder; // as Debian names it
    struct {
        unsigned relative, absolute, global_data, jump_slot;
    } relocations;

    // Registers.

    unsigned register_count; // the general ones, and pc
    unsigned general_count;
    const char *register_names[REGISTER_LIMIT]; // GDB's too
    unsigned pc, sp, frame_pointer;
    unsigned first_vector, vector_count;

    // Calls.

    uint64_t callee_saved;     // one bit for each register
    unsigned arguments[6];     // the first, which every processor passes in registers
    uint32_t passed_registers; // a bit for each of all that do, with that for a result's address
    unsigned result;
    unsigned result_address; // says where to put a result of more than two words
    unsigned link_register;  // where a call puts its return address; NO_REGISTER if it pushes it
    uint32_t stub_registers; // those that a linker's stub may change on the way to the callee
    unsigned red_zone;       // bytes below the stack pointer that a leaf function may use

    // Memory. A target amends the first two with what its kernel says.

    uint64_t page_size;
    uint64_t signature_mask; // the bits in which a return address may be signed
    uint64_t tag_mask;       // the bits of any pointer that the processor ignores
    // The program's thread-local data starts this far above the thread pointer, before alignment.
    // 0 if it ends at the thread pointer instead.
    unsigned thread_data_offset;

    // Threads, as the notes of a core and ptrace describe them.

    uint32_t thread_notes[THREAD_NOTE_LIMIT]; // their types; NT_PRSTATUS and NT_FPREGSET are first
    register_slots status_slots;              // in NT_PRSTATUS, from its first register
    unsigned status_words;
    uint8_t thread_pointer_slot, syscall_slot;    // there too, or 0
    unsigned vectors_offset;                      // in NT_FPREGSET
    uint32_t thread_pointer_note, signature_note; // these have it as their first and second word

    // System calls.

    enum system_call (*system_call)(int64_t number);
    unsigned syscall_number; // the register that holds it
    unsigned syscall_arguments[6];

    // Saved contexts.

    struct {
        register_slots slots;
        uint64_t mangled;  // the registers that glibc XORs with its guard
        unsigned rotation; // and then rotates left by this
    } jmp_buf;
    struct {
        register_slots slots;
        bool (*is_from_signal)(const struct saved_ucontext *context);
        // A word by which a scan knows one that glibc has saved: its values, where it is, and
        // perhaps a closer test of it and the next word.
        struct {
            uint64_t first, last;
            unsigned offset;
            bool (*holds)(uint64_t word, uint64_t next);
        } mark;
        unsigned signal_offset; // from the stack pointer with which a signal's handler returns
    } ucontext;

    // Machine code.

    // Returns the number of parts (see instruction.h), or 0 if the bytes start with no instruction.
    size_t (*decode)(const uint8_t *bytes, size_t size, uint64_t address,
                     struct instruction *parts);
    // Visits each place in a run of code that may load an address, with that address. Far quicker
    // than decoding, but some of the places are no instructions.
    void (*find_addresses)(const uint8_t *bytes, size_t size, uint64_t address,
                           address_visitor *visit, void *context);
    // Likewise each place that may set the stack pointer from memory, or from a register other than
    // the frame pointer. `loaded` is 0.
    void (*find_stack_loads)(const uint8_t *bytes, size_t size, uint64_t address,
                             address_visitor *visit, void *context);
    uint8_t shortest_instruction, longest_instruction;
    uint8_t call_lengths[8]; // the likeliest first; ends with 0

    // What GDB calls things. A register that it lacks is "-".

    struct {
        const char *architecture;
        const char *syscall, *thread_pointer, *signature_mask;
        const char *vector_prefix, *vector_halves; // as in xmm0.v2_int64
    } gdb;
};

// The target's, from when it is opened; before that, this machine's.
extern struct architecture architecture;

// The processors that can be read, by index; NULL past the last.
const struct architecture *processor_at(size_t index);

// The one with this number in an ELF header, or NULL.
const struct architecture *processor_of_machine(unsigned elf_machine);

// The one that coro itself runs on.
const struct architecture *processor_of_host(void);

// Their names, as in "x86-64 and AArch64".
const char *processor_names(void);

// Where a pointer leads, without its tag.
static inline uint64_t untagged(uint64_t pointer)
{
    return pointer & ~architecture.tag_mask;
}

// Where a word that may be a return address leads, without its signature.
static inline uint64_t unsigned_return(uint64_t word)
{
    return word & ~(architecture.signature_mask | architecture.tag_mask);
}
