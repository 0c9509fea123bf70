#include "target/modules/link_map.h"

#include <limits.h>
#include <link.h>

#include "base/map.h"

enum {
    DYNAMIC_ENTRY_LIMIT = 4096,
    OBJECT_LIMIT = 32768,
};

static bool find_dynamic_entry(struct target *target, const struct elf_image *image, uint64_t bias,
                               int64_t tag, uint64_t *out)
{
    const Elf64_Phdr *dynamic = elf_image_segment(image, PT_DYNAMIC);
    if (!dynamic)
        return false;
    size_t count = min_u64(dynamic->p_memsz / sizeof(Elf64_Dyn), DYNAMIC_ENTRY_LIMIT);
    for (size_t i = 0; i < count; i++) {
        Elf64_Dyn entry;
        uint64_t address = bias + dynamic->p_vaddr + i * sizeof(entry);
        if (!target_read(target, address, &entry, sizeof(entry)) || entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == tag) {
            *out = entry.d_un.d_ptr;
            return true;
        }
    }
    return false;
}

bool link_map_is_program(struct target *target, const struct elf_image *image, uint64_t bias)
{
    uint64_t list;
    return image->header.e_type == ET_EXEC ||
           find_dynamic_entry(target, image, bias, DT_DEBUG, &list);
}

bool link_map_own_name(struct target *target, const struct elf_image *image, uint64_t bias,
                       struct text *out)
{
    uint64_t strings, name;
    if (!find_dynamic_entry(target, image, bias, DT_STRTAB, &strings) ||
        !find_dynamic_entry(target, image, bias, DT_SONAME, &name))
        return false;
    // The dynamic linker adds the bias in place where it can.
    uint64_t address = strings + name + (strings < bias ? bias : 0);
    return reader_string(target->reader, address, NAME_MAX, out) == STRING_WHOLE && out->length > 0;
}

void link_map_read(struct target *target, const struct elf_image *program, uint64_t bias,
                   struct linked_object_vector *out)
{
    uint64_t list, next;
    if (!find_dynamic_entry(target, program, bias, DT_DEBUG, &list) ||
        !target_read_word(target, list + offsetof(struct r_debug, r_map), &next))
        return;
    SCOPED(map_deinit) struct map seen = {0};
    struct link_map entry;
    while (next && seen.count < OBJECT_LIMIT && map_add(&seen, next) &&
           target_read(target, next, &entry, sizeof(entry))) {
        SCOPED(text_deinit) struct text path = {0};
        if (reader_string(target->reader, (uintptr_t)entry.l_name, PATH_MAX, &path) ==
                STRING_WHOLE &&
            path.length > 0)
            vector_push(out, (struct linked_object){entry.l_addr, must_copy_string(path.chars)});
        next = (uintptr_t)entry.l_next;
    }
    vector_sort(out, compare_leading_u64);
}

void link_map_deinit(struct linked_object_vector *objects)
{
    vector_each (object, objects)
        free(object->path);
    vector_deinit(objects);
}
