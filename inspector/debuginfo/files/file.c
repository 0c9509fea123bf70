#include "debuginfo/files/file.h"

#include "base/activity.h"

#include "base/verbose.h"
#include "debuginfo/image.h"
#include "target/modules/elf_file.h"

#define NAMES(name)                                                                                \
    {                                                                                              \
        name, name ".dwo"                                                                          \
    }
static const char *const section_names[SECTION_KIND_COUNT][2] = {
    [SECTION_INFO] = NAMES(".debug_info"),
    [SECTION_TYPES] = NAMES(".debug_types"),
    [SECTION_ABBREV] = NAMES(".debug_abbrev"),
    [SECTION_STR] = NAMES(".debug_str"),
    [SECTION_STR_OFFSETS] = NAMES(".debug_str_offsets"),
    [SECTION_LINE] = NAMES(".debug_line"),
    [SECTION_LINE_STR] = NAMES(".debug_line_str"),
    [SECTION_ADDR] = NAMES(".debug_addr"),
    [SECTION_RANGES] = NAMES(".debug_ranges"),
    [SECTION_RNGLISTS] = NAMES(".debug_rnglists"),
    [SECTION_LOC] = NAMES(".debug_loc"),
    [SECTION_LOCLISTS] = NAMES(".debug_loclists"),
    [SECTION_ARANGES] = NAMES(".debug_aranges"),
    [SECTION_FRAME] = NAMES(".debug_frame"),
    [SECTION_CU_INDEX] = {".debug_cu_index", ".debug_cu_index"},
    [SECTION_TU_INDEX] = {".debug_tu_index", ".debug_tu_index"},
    [SECTION_SUP] = NAMES(".debug_sup"),
    [SECTION_DEBUGLINK] = NAMES(".gnu_debuglink"),
    [SECTION_ALTLINK] = NAMES(".gnu_debugaltlink"),
};

const char *section_kind_name(enum section_kind kind, bool is_split)
{
    return section_names[kind][is_split];
}

static enum section_kind kind_named(const char *name, bool is_split)
{
    enum section_kind kind = 0;
    if (name[0] != '.')
        return SECTION_KIND_COUNT;
    const char *stem = name + (starts_with(name, ".zdebug") ? 2 : 1);
    while (kind < SECTION_KIND_COUNT && strcmp(stem, section_kind_name(kind, is_split) + 1) != 0)
        kind++;
    return kind;
}

static void add_section(struct debug_file *file, const Elf64_Shdr *header, const char *name)
{
    enum section_kind kind = kind_named(name, file->is_split);
    if (kind == SECTION_INFO || kind == SECTION_TYPES) {
        struct unit_section *units = NEW(struct unit_section);
        *units = (struct unit_section){.holds_types = kind == SECTION_TYPES, .file = file};
        section_init(&units->section, file->elf, header, name, file->path);
        vector_push(&file->unit_sections, units);
        if (kind == SECTION_INFO && !file->info && units->section.bytes)
            file->info = units;
    } else if (kind < SECTION_KIND_COUNT && !file->sections[kind].bytes) {
        section_init(&file->sections[kind], file->elf, header, name, file->path);
    }
}

static void read_sections(struct debug_file *file)
{
    bool is_banned = activity_is_banned(ACTIVITY_DEBUG_INFO, file->path);
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr copy;
        const GElf_Shdr *header = gelf_getshdr(section, &copy);
        const char *name = header ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (!name)
            continue;
        if (header->sh_type == SHT_SYMTAB) {
            file->symtab = section;
        } else if (header->sh_type == SHT_DYNSYM) {
            file->dynsym = section;
        } else if (header->sh_flags & SHF_EXECINSTR) {
            file->code.start = min_u64(file->code.start, header->sh_addr);
            file->code.end = max_u64(file->code.end, header->sh_addr + header->sh_size);
        } else if (strcmp(name, ".note.gnu.gold-version") == 0) {
            file->is_from_gold = true;
        } else if (!(header->sh_flags & SHF_ALLOC) && !is_banned) {
            add_section(file, header, name);
        }
    }
}

struct debug_file *debug_file_borrow(struct image *image, Elf *elf, const char *path, bool is_split)
{
    if (!elf)
        return NULL;
    struct debug_file *file = NEW(struct debug_file);
    *file = (struct debug_file){
        .image = image,
        .elf = elf,
        .path = arena_string(image->arena, path),
        .is_split = is_split,
        .code.start = UINT64_MAX,
    };
    ACTIVITY(ACTIVITY_DEBUG_INFO, file->path);
    read_sections(file);
    return file;
}

struct debug_file *debug_file_open(struct image *image, const char *path, bool is_split)
{
    ACTIVITY(ACTIVITY_DEBUG_INFO, path);
    struct debug_file *file = debug_file_borrow(image, elf_file_open(path), path, is_split);
    if (file)
        file->owns_elf = true;
    else
        verbose("  %s: no such ELF file", path);
    return file;
}

void debug_file_close(struct debug_file *file)
{
    if (!file)
        return;
    vector_each (units, &file->unit_sections) {
        vector_deinit(&(*units)->starts);
        section_deinit(&(*units)->section);
        free(*units);
    }
    vector_deinit(&file->unit_sections);
    for (size_t kind = 0; kind < SECTION_KIND_COUNT; kind++)
        section_deinit(&file->sections[kind]);
    if (file->owns_elf)
        elf_end(file->elf);
    free(file);
}

void debug_file_prepare(struct unit_section *units, uint64_t end)
{
    struct section *info = &units->section, *others = units->file->sections;
    if (!info->inflation || end > info->size)
        return;
    section_prepare_ahead(info, end);
    section_prepare_ahead(&others[SECTION_STR], UINT64_MAX);
    section_prepare_ahead(&others[SECTION_ABBREV], UINT64_MAX);
    // Line tables come in the order of their units.
    double share = (double)end / (double)info->size;
    section_prepare_ahead(&others[SECTION_LINE],
                          (uint64_t)(share * (double)others[SECTION_LINE].size));
}
