#include "runtime/descriptors.h"

#include <arpa/inet.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

// Columns of the files in /proc, counted from 0.
enum {
    INET_LOCAL = 1,
    INET_PEER = 2,
    INET_STATE = 3,
    INET_INODE = 9,
    UNIX_INODE = 6,
    UNIX_PATH = 7,
    STAT_CODE_START = 23, // after the program's name
};

void socket_table_deinit(struct socket_table *table)
{
    map_deinit(&table->by_inode);
    arena_deinit(&table->arena);
    *table = (struct socket_table){0};
}

static FILE *open_in_proc(const struct target *target, const char *name)
{
    SCOPED_FREE char *path = must_format("/proc/%d/%s", (int)target->pid, name);
    return fopen(path, "re");
}

static const char *column(const char *line, int number)
{
    for (line += strspn(line, " "); number > 0; number--) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return line;
}

bool runs_on_this_machine(const struct target *target)
{
    if (target->kind != TARGET_DEBUGGER || !target->program)
        return target->kind == TARGET_PROCESS;
    // A process here has that id, is held by a debugger, and has its code in the same place.
    FILE *file = open_in_proc(target, "stat");
    char line[1024];
    const char *name_end = file && fgets(line, sizeof(line), file) ? strrchr(line, ')') : NULL;
    if (file)
        fclose(file);
    return name_end && *column(name_end + 1, 0) == 't' &&
           target_module_at(target, strtoull(column(name_end + 1, STAT_CODE_START), NULL, 10)) ==
               target->program;
}

// From "0100007F:1F90": the address in words of 32 bits, as they lie in memory, and the port.
static void format_endpoint(const char *hex, struct text *out)
{
    enum {
        WORD_DIGITS = 8
    };
    struct in6_addr address = {0};
    size_t words = min_u64(strcspn(hex, ":") / WORD_DIGITS, COUNT_OF(address.s6_addr32));
    for (size_t i = 0; i < words; i++) {
        char word[WORD_DIGITS + 1] = {0};
        memcpy(word, hex + i * WORD_DIGITS, WORD_DIGITS);
        address.s6_addr32[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    char name[INET6_ADDRSTRLEN] = "";
    inet_ntop(words > 1 ? AF_INET6 : AF_INET, &address, name, sizeof(name));
    const char *port = strchr(hex, ':');
    text_format(out, words > 1 ? "[%s]:%lu" : "%s:%lu", name,
                port ? strtoul(port + 1, NULL, 16) : 0);
}

static void describe_socket(const char *line, struct text *out)
{
    // The line starts with the name of its protocol.
    const char *row = column(line, 1);
    text_format(out, "%.*s", (int)strcspn(line, " "), line);
    if (starts_with(line, "Unix")) {
        text_format(out, " socket%s%s", *column(row, UNIX_PATH) ? " " : "", column(row, UNIX_PATH));
        return;
    }
    unsigned long state = strtoul(column(row, INET_STATE), NULL, 16);
    if (state != TCP_LISTEN && state != TCP_CLOSE) {
        text_append(out, state == TCP_SYN_SENT ? ", connecting to " : " peer ");
        format_endpoint(column(row, INET_PEER), out);
    }
    text_append(out, state == TCP_LISTEN ? ", listening on " : ", local ");
    format_endpoint(column(row, INET_LOCAL), out);
}

static void read_sockets(struct socket_table *table, const struct target *target)
{
    static const struct {
        const char *file, *protocol;
        int inode_column;
    } lists[] = {
        {"net/tcp", "TCP", INET_INODE},   {"net/tcp6", "TCP", INET_INODE},
        {"net/udp", "UDP", INET_INODE},   {"net/udp6", "UDP", INET_INODE},
        {"net/unix", "Unix", UNIX_INODE},
    };
    socket_table_deinit(table);
    table->is_current = true;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        FILE *file = open_in_proc(target, lists[i].file);
        if (!file)
            continue;
        for (char line[512]; fgets(line, sizeof(line), file);) {
            uint64_t inode = strtoull(column(line, lists[i].inode_column), NULL, 10);
            if (inode)
                map_insert(&table->by_inode, inode)->pointer = arena_format(
                    &table->arena, "%s %.*s", lists[i].protocol, (int)strcspn(line, "\n"), line);
        }
        fclose(file);
    }
}

void format_descriptor_end(struct socket_table *table, const struct target *target, int descriptor,
                           struct text *out)
{
    static const char socket_prefix[] = "socket:[";
    SCOPED_FREE char *link = must_format("/proc/%d/fd/%d", (int)target->pid, descriptor);
    char path[PATH_MAX] = "";
    if (!runs_on_this_machine(target) || readlink(link, path, sizeof(path) - 1) <= 0)
        return;
    uint64_t inode =
        starts_with(path, socket_prefix) ? strtoull(path + strlen(socket_prefix), NULL, 10) : 0;
    if (inode && !table->is_current && !map_find(&table->by_inode, inode))
        read_sockets(table, target);
    const char *line = map_get(&table->by_inode, inode);
    text_append(out, " (");
    if (line)
        describe_socket(line, out);
    else
        text_append(out, path);
    text_append(out, ")");
}
