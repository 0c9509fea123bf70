#include "target/modules/elf_file.h"

#include <gelf.h>

#include "target/modules/elf_image.h"

Elf *elf_file_open(const char *path)
{
    SCOPED(file_close) int fd = file_open_regular(path);
    Elf64_Ehdr header;
    if (fd < 0 || file_read_at(fd, 0, &header, sizeof(header)) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || elf_foreign_machine(&header))
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && elf_cntl(elf, ELF_C_FDREAD) == 0)
        return elf;
    elf_end(elf);
    return NULL;
}

bool elf_build_id(Elf *elf, struct build_id *out)
{
    *out = (struct build_id){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE)
            continue;
        const Elf_Data *data = elf_rawdata(section, NULL);
        if (data && data->d_buf &&
            notes_find_build_id(cursor_over(data->d_buf, data->d_size), header.sh_addralign, out))
            return true;
    }
    return false;
}
