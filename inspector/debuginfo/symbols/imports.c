// The functions that a module takes from others, by the words that the dynamic linker fills in.
#include "base/activity.h"
#include "debuginfo/files/search.h"

static void read_relocations(struct image *image, struct debug_file *file, Elf_Scn *section)
{
    Elf_Data *entries = elf_getdata(section, NULL), *symbols = elf_getdata(file->dynsym, NULL);
    GElf_Shdr table = {0};
    gelf_getshdr(file->dynsym, &table);
    GElf_Rela entry;
    GElf_Sym symbol;
    // Those with no symbol come first, and may be millions.
    for (size_t i = entries ? entries->d_size / sizeof(entry) : 0;
         i-- > 0 && gelf_getrela(entries, (int)i, &entry) &&
         GELF_R_TYPE(entry.r_info) != architecture.relocations.relative;) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        if ((type == architecture.relocations.jump_slot ||
             type == architecture.relocations.global_data) &&
            gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol))
            map_insert(&image->imports, entry.r_offset + image->module->bias)->pointer =
                elf_strptr(file->elf, table.sh_link, symbol.st_name);
    }
}

static void read_imports(struct image *image)
{
    struct debug_file *file = image_own_file(image);
    if (!file || !file->dynsym || activity_is_banned(ACTIVITY_DEBUG_INFO, file->path))
        return;
    ACTIVITY(ACTIVITY_DEBUG_INFO, file->path);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            header.sh_flags & SHF_ALLOC)
            read_relocations(image, file, section);
    }
}

const char *debuginfo_import_at(struct debuginfo *debuginfo, uint64_t slot)
{
    struct image *image = debuginfo_image_at(debuginfo, slot);
    if (!image)
        return NULL;
    if (!image->has_imports)
        read_imports(image);
    image->has_imports = true;
    return map_get(&image->imports, slot);
}
