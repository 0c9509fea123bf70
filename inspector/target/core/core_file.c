#include "target/core/core_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "target/core/unpack.h"
#include "target/modules/elf_image.h"

enum {
    SEGMENT_LIMIT = 1 << 22,
    SEGMENT_BATCH = 512,
};

struct error *core_check_header(const char *path, const void *bytes, size_t size)
{
    Elf64_Ehdr header;
    if (size == 0)
        return error_new("%s is empty; check `ulimit -c` and the disk where it was written", path);
    if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return error_new("%s is not a core file; give -c an ELF core, plain or compressed with "
                         "zstd, lz4, xz or gzip",
                         path);
    if (size < sizeof(header))
        return error_new("%s is cut short within its first header; copy or take it again", path);
    memcpy(&header, bytes, sizeof(header));
    if (!elf_processor(&header))
        return error_new("%s is for %s; coro reads only %s cores", path, elf_machine_name(&header),
                         processor_names());
    if (header.e_type != ET_CORE)
        return error_new("%s is not a core file but a program or library; give it to -e, and the "
                         "core to -c",
                         path);
    if (header.e_phentsize != sizeof(Elf64_Phdr))
        return error_new("%s has a damaged ELF header; copy or take the core again", path);
    return NULL;
}

// A count too large for the header is in the first section's, at the end of the file. If that is
// cut off, the table ends where the first contents begin.
static uint64_t count_segments(int fd, const Elf64_Ehdr *header)
{
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    Elf64_Shdr section;
    if (header->e_shoff &&
        file_read_at(fd, header->e_shoff, &section, sizeof(section)) == sizeof(section))
        return section.sh_info;
    Elf64_Phdr first[2] = {0};
    file_read_at(fd, header->e_phoff, first, sizeof(first));
    return (min_u64(first[0].p_offset, first[1].p_offset) - header->e_phoff) / sizeof(*first);
}

bool core_visit_segments(int fd, const Elf64_Ehdr *header,
                         void (*visit)(void *context, const Elf64_Phdr *segment), void *context)
{
    uint64_t count = count_segments(fd, header), done = 0;
    while (done < min_u64(count, SEGMENT_LIMIT)) {
        Elf64_Phdr batch[SEGMENT_BATCH];
        size_t size = file_read_at(fd, header->e_phoff + done * sizeof(*batch), batch,
                                   min_u64(count - done, SEGMENT_BATCH) * sizeof(*batch));
        if (size < sizeof(*batch))
            break;
        for (size_t i = 0; i < size / sizeof(*batch); i++, done++)
            visit(context, &batch[i]);
    }
    return done == count;
}

struct error *core_file_open(const char *path, int *out)
{
    struct stat status;
    bool is_pipe = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    SCOPED(file_close)
    int fd = is_pipe ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : file_open_regular(path);
    if (fd < 0)
        return error_new("cannot read the core %s: %s; %s", path, file_failure(errno),
                         errno == EACCES ? "run as its owner, or as root"
                                         : "give -c the path of a core file");
    if (is_pipe)
        return core_unpack(path, fd, 0, out);
    char magic[SELFMAG];
    if (file_read_at(fd, 0, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0)
        return core_unpack(path, fd, status.st_size, out);
    *out = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return NULL;
}
