#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

const char *fuzz_file(const void *bytes, size_t size)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof(path), "/dev/fd/%d", fd);
    }
    bool written = ftruncate(fd, (off_t)size) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size;
    assert(written);
    return path;
}

bool fuzz_accepts(struct error *error)
{
    if (!error)
        return true;
    assert(error->message[0] != '\0');
    error_free(error);
    return false;
}

void fuzz_mutate_in_place(uint8_t *data, size_t size, size_t place)
{
    size_t window = min_u64(size, 32);
    LLVMFuzzerMutate(data + min_u64(place, size - window), window, window);
}

static bool check_text(__attribute__((unused)) struct output *output, const char *bytes,
                       size_t size)
{
    for (size_t i = 0; i < size; i++)
        assert((uint8_t)bytes[i] >= ' ' || bytes[i] == '\n');
    return true;
}

struct output fuzz_output(void)
{
    return (struct output){.deliver = check_text};
}

void fuzz_command(struct inspection *inspection, const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    SCOPED(output_deinit) struct output output = fuzz_output();
    assert(find_verb(words[0]));
    command_run(&(struct front_end){&output, &output, inspection}, count, (char *const *)words);
}
