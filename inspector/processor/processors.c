// Which processors can be read?
#include "processor/processor.h"

extern const struct architecture x86_64_architecture;

static const struct architecture *const processors[] = {&x86_64_architecture};

struct architecture architecture;

const struct architecture *processor_of_machine(unsigned elf_machine)
{
    for (size_t i = 0; i < COUNT_OF(processors); i++)
        if (processors[i]->elf_machine == elf_machine)
            return processors[i];
    return NULL;
}

const struct architecture *processor_of_host(void)
{
    return &x86_64_architecture;
}

__attribute__((constructor)) static void start_with_host(void)
{
    architecture = *processor_of_host();
}
