#include "target/core/core_notes.h"

#include <signal.h>
#include <sys/procfs.h>

#include "target/modules/elf_image.h"
#include "target/thread_state.h"

#define NOTES_LIMIT (256 * MIB)

static bool describes_thread(uint32_t type)
{
    for (size_t i = 0; i < THREAD_NOTE_LIMIT && type != 0; i++)
        if (architecture.thread_notes[i] == type)
            return true;
    return false;
}

bool core_notes_gather(int fd, struct range place, struct text *out)
{
    static const char owner[] = "CORE";
    uint8_t window[2 * KIB];
    struct cursor ahead = {0};
    for (uint64_t at = place.start, size; at < place.end; at += size) {
        Elf64_Nhdr header;
        if (ahead.left < sizeof(header) + sizeof(owner))
            ahead = cursor_over(window, file_read_at(fd, at, window, sizeof(window)));
        struct cursor start = ahead;
        cursor_copy(&start, &header, sizeof(header));
        size = sizeof(header) + align_up(header.n_namesz, 4) + align_up(header.n_descsz, 4);
        if (header.n_namesz == 0 || size > place.end - at || out->length + size > NOTES_LIMIT)
            return false;
        bool matters =
            (start.left >= sizeof(owner) && memcmp(start.next, owner, sizeof(owner)) == 0) ||
            describes_thread(header.n_type);
        for (uint64_t done = 0; matters && done < size;) {
            if (ahead.left == 0)
                ahead = cursor_over(window, file_read_at(fd, at + done, window, sizeof(window)));
            size_t part = min_u64(ahead.left, size - done);
            if (part == 0)
                return false;
            text_append_bytes(out, cursor_take(&ahead, part), part);
            done += part;
        }
        if (!matters)
            cursor_take(&ahead, size);
    }
    return true;
}

static void parse_status(struct core_notes *notes, struct cursor *contents)
{
    // All that comes before the registers is the same on every 64-bit processor.
    struct elf_prstatus status;
    if (!cursor_copy(contents, &status, offsetof(struct elf_prstatus, pr_reg)))
        return;
    struct thread thread = {.id = status.pr_pid};
    contents->failed = !thread_take_note(&thread, NT_PRSTATUS, contents->next, contents->left);
    if (contents->failed)
        return;
    // Every thread is given the signal, but only the first took it. SIGSTOP is GDB attaching.
    if (notes->threads.count == 0 && status.pr_cursig > 0 && status.pr_cursig < NSIG &&
        status.pr_cursig != SIGSTOP)
        thread.signal = status.pr_cursig;
    vector_push(&notes->threads, thread);
}

static void parse_signal(struct thread *thread, struct cursor *contents)
{
    siginfo_t info;
    if (!cursor_copy(contents, &info, sizeof(info)) || info.si_signo != thread->signal)
        return;
    bool is_fault = info.si_signo == SIGSEGV || info.si_signo == SIGBUS ||
                    info.si_signo == SIGILL || info.si_signo == SIGFPE;
    // One that was sent has no address, nor has a general protection fault (SI_KERNEL).
    thread->has_fault_address = is_fault && info.si_code > 0 && info.si_code != SI_KERNEL;
    thread->fault_address = thread->has_fault_address ? untagged((uintptr_t)info.si_addr) : 0;
}

static void parse_process(struct core_notes *notes, struct cursor *contents)
{
    struct elf_prpsinfo info;
    if (!cursor_copy(contents, &info, sizeof(info)))
        return;
    notes->pid = info.pr_pid;
    memcpy(notes->name, info.pr_fname, sizeof(notes->name) - 1);
}

static void parse_files(struct core_notes *notes, struct cursor *contents)
{
    uint64_t count = cursor_unsigned(contents, WORD_SIZE);
    uint64_t page_size = cursor_unsigned(contents, WORD_SIZE);
    uint64_t table_size = min_u64(count, UINT32_MAX) * 3 * WORD_SIZE;
    struct cursor table = cursor_over(cursor_take(contents, table_size), table_size);
    if (contents->failed)
        return;
    vector_reserve(&notes->files, count);
    for (const char *path; table.left > 0 && (path = cursor_string(contents));) {
        struct region file = {.readable = true, .guessed = true, .path = path};
        file.start = cursor_unsigned(&table, WORD_SIZE);
        file.end = cursor_unsigned(&table, WORD_SIZE);
        file.offset = cursor_unsigned(&table, WORD_SIZE) * page_size;
        vector_push(&notes->files, file);
    }
}

void core_notes_parse(struct core_notes *notes, struct cursor bytes)
{
    for (struct note note; note_next(&bytes, 4, &note);) {
        struct thread *thread = notes->threads.count > 0 ? vector_last(&notes->threads) : NULL;
        if (note.type == NT_PRSTATUS)
            parse_status(notes, &note.contents);
        else if (note.type == NT_SIGINFO && thread)
            parse_signal(thread, &note.contents);
        else if (describes_thread(note.type) && thread)
            notes->damaged |=
                !thread_take_note(thread, note.type, note.contents.next, note.contents.left);
        else if (note.type == NT_PRPSINFO)
            parse_process(notes, &note.contents);
        else if (note.type == NT_FILE)
            parse_files(notes, &note.contents);
        else if (note.type == NT_AUXV)
            notes->auxv = auxv_parse(note.contents.next, note.contents.left);
        notes->damaged |= note.contents.failed;
    }
    notes->damaged |= bytes.failed;
    // A core names only the process, which goes by its first thread's name.
    vector_each (thread, &notes->threads)
        if (thread->id == notes->pid)
            memcpy(thread->name, notes->name, sizeof(thread->name));
}

void core_notes_deinit(struct core_notes *notes)
{
    vector_deinit(&notes->threads);
    vector_deinit(&notes->files);
}
