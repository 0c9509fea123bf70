// Which processors can be read?
#include <elf.h>
#include <stdio.h>

#include "processor/processor.h"

extern const struct architecture x86_64_architecture, aarch64_architecture;

static const struct architecture *const processors[] = {&x86_64_architecture,
                                                        &aarch64_architecture};

struct architecture architecture;

const struct architecture *processor_at(size_t index)
{
    return index < COUNT_OF(processors) ? processors[index] : NULL;
}

const struct architecture *processor_of_machine(unsigned elf_machine)
{
    for (size_t i = 0; i < COUNT_OF(processors); i++)
        if (processors[i]->elf_machine == elf_machine)
            return processors[i];
    return NULL;
}

const struct architecture *processor_of_host(void)
{
    // The linker's name for the header of this very program.
    extern const Elf64_Ehdr own_header __asm__("__ehdr_start");
    return processor_of_machine(own_header.e_machine);
}

const char *processor_names(void)
{
    static char names[128];
    for (size_t i = 0, length = 0; i < COUNT_OF(processors) && length < sizeof(names); i++)
        length += snprintf(names + length, sizeof(names) - length, "%s%s",
                           i == 0                         ? ""
                           : i + 1 < COUNT_OF(processors) ? ", "
                                                          : " and ",
                           processors[i]->name);
    return names;
}

__attribute__((constructor)) static void start_with_host(void)
{
    architecture = *(processor_of_host() ?: processors[0]);
}
