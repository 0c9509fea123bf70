// The test program inspects its own file.
#include <dwarf.h>
#include <stdalign.h>
#include <stdio.h>
#include <unistd.h>

#include "debuginfo/locations/expression.h"
#include "unit.h"

static struct target *target;
static struct debuginfo *debuginfo;
static char *own_path;

static int open_self(void **state)
{
    (void)state;
    own_path = realpath("/proc/self/exe", NULL);
    assert_null(target_open(&(struct target_options){.program = own_path}, &target));
    debuginfo = debuginfo_create(target);
    return 0;
}

static int close_self(void **state)
{
    (void)state;
    debuginfo_destroy(debuginfo);
    target_close(target);
    free(own_path);
    return 0;
}

static uint64_t address_of_main(void)
{
    return debuginfo_find_symbol(debuginfo, NULL, "main")->address;
}

struct __attribute__((packed)) packed_pair {
    char tag;
    long value;
};

typedef enum {
    BELOW = -3,
    ABOVE = 200
} level;

struct specimen {
    const char *const *names;
    int (*callback)(void *, const struct specimen *, ...);
    short grid[2][3];
    unsigned flag : 1;
    int narrow : 11;
    union {
        double inner;
    };
    struct packed_pair packed;
    level level;
    char (*row)[4];
    alignas(32) char aligned;
} specimen;

static struct member member_named(const struct type *type, const char *name)
{
    struct member member;
    assert_true(type_find_member(type, name, &member));
    return member;
}

#define CHECK_MEMBER(record, name, spelling)                                                       \
    assert_int_equal(member_named(record, #name).offset, offsetof(struct specimen, name));         \
    assert_int_equal(type_size(member_named(record, #name).type),                                  \
                     sizeof(__typeof__(specimen.name)));                                           \
    assert_string_equal(type_spelling(member_named(record, #name).type), spelling)

static void types_agree_with_the_compiler(void **state)
{
    (void)state;
    const struct type *record = debuginfo_find_type(debuginfo, address_of_main(), "specimen");
    assert_int_equal(type_size(record), sizeof(specimen));
    assert_int_equal(type_alignment(record), alignof(struct specimen));
    CHECK_MEMBER(record, names, "const char *const *");
    CHECK_MEMBER(record, callback, "int (*)(void *, const struct specimen *, ...)");
    CHECK_MEMBER(record, inner, "double");
    CHECK_MEMBER(record, packed, "struct packed_pair");
    CHECK_MEMBER(record, row, "char (*)[4]");
    assert_int_equal(type_alignment(member_named(record, "packed").type),
                     alignof(struct packed_pair));
    assert_int_equal(type_size(type_target(member_named(record, "grid").type)),
                     sizeof(specimen.grid[0]));

    specimen.narrow = -1;
    struct member narrow = member_named(record, "narrow");
    struct cursor bytes = cursor_over((char *)&specimen + narrow.offset, 4);
    assert_int_equal(cursor_unsigned(&bytes, 4), ((1 << narrow.bit_size) - 1) << narrow.bit_offset);

    const struct enumerator *enumerators;
    assert_int_equal(type_enumerators(member_named(record, "level").type, &enumerators), 2);
    assert_true(enumerators[0].value == BELOW && enumerators[1].value == ABOVE);
    assert_null(debuginfo_find_type(debuginfo, address_of_main(), "no_such_type"));
}

static void frames_agree_with_llvm(void **state)
{
    (void)state;
    const struct symbol *symbols;
    size_t symbol_count = debuginfo_symbols(debuginfo, target->program, &symbols);
    SCOPED(vector_deinit) struct address_vector addresses = {0};
    SCOPED(text_deinit) struct text command = {0};
    setenv("PROGRAM", own_path, true);
    text_append(&command, "llvm-symbolizer --functions=short --obj \"$PROGRAM\"");
    for (uint64_t seed = 1; addresses.count < 1000;) {
        const struct symbol *symbol = &symbols[next_random(&seed) % symbol_count];
        uint64_t pc = symbol->address + next_random(&seed) % max_u64(symbol->size, 1);
        if (symbol->is_function && debuginfo_function_at(debuginfo, symbol->address)) {
            vector_push(&addresses, pc);
            text_format(&command, " %#jx", (uintmax_t)(pc - target->program->bias));
        }
    }
    FILE *oracle = popen(command.chars, "r");
    char line[4096];
    vector_each (pc, &addresses) {
        const struct source_frame *frames;
        for (size_t i = 0, count = debuginfo_frames_at(debuginfo, *pc, &frames); i < count; i++) {
            struct source_place place = frames[i].place;
            SCOPED_FREE char *name = must_format("%s\n", frames[i].function);
            SCOPED_FREE char *where = must_format(
                "%s:%d:%d\n", path_name(place.file ? place.file : "??"), place.line, place.column);
            assert_string_equal(fgets(line, sizeof(line), oracle), name);
            assert_string_equal(path_name(fgets(line, sizeof(line), oracle)), where);
        }
        assert_string_equal(fgets(line, sizeof(line), oracle), "\n");
    }
    assert_int_equal(pclose(oracle), 0);
}

static void names_from_symbols(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        {"work.constprop.0", "work"},
        {"_ZN4shop4cart5totalB5cxx11Ei.cold", "shop::cart::total"},
        {"_ZZNK4shop4cart3sumEvENKUliE0_clEi", "shop::cart::sum::{lambda}::operator()"},
        {"_ZZ4mainENK3$_1clEv.resume", "main::{lambda}::operator()"},
        {"_ZZZ4mainENKUlvE_clEvENKUlvE_clEv", "main::{lambda}::operator()::{lambda}::operator()"},
        {"_ZN12_GLOBAL__N_14stepEv", "(anonymous namespace)::step"},
        {"_Z5applyIFviEEvPT_", "apply<void (int)>"},
        {"_Znonsense", "_Znonsense"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(debuginfo_source_name(debuginfo, names[i][0]), names[i][1]);
}

// Each template argument names the one before it twice.
static void demangling_is_bounded(void **state)
{
    (void)state;
    SCOPED(text_deinit) struct text name = {0};
    text_append(&name, "_Z1f1aIiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        text_format(&name, "S_IS%c_S%c_E", *digit, *digit);
    assert_ptr_equal(debuginfo_demangle(debuginfo, name.chars, true), name.chars);
    text_truncate(&name, strlen("_Z1f1aIiES_IS0_S0_E"));
    assert_string_equal(debuginfo_demangle(debuginfo, name.chars, true),
                        "f(a<int>, a<a<int>, a<int> >)");
}

static void spans_agree_with_a_plain_search(void **state)
{
    (void)state;
    SCOPED(spans_deinit) struct spans spans = {0};
    struct range ranges[200];
    uint64_t seed = 2;
    for (size_t count = 1; count <= COUNT_OF(ranges); count++) {
        uint64_t start = next_random(&seed) % 1000;
        ranges[count - 1] = (struct range){start, start + next_random(&seed) % 50};
        spans_add(&spans, ranges[count - 1], count - 1);
        for (size_t query = 0; query < 100; query++) {
            uint64_t address = next_random(&seed) % 1100, values[3];
            size_t found = spans_find(&spans, address, values, COUNT_OF(values)), seen = 0;
            for (size_t i = 0; i < count && seen < COUNT_OF(values); i++)
                if (range_holds(ranges[i], address))
                    assert_true(seen < found && values[seen++] == i);
            assert_int_equal(seen, found);
        }
    }
    assert_true(spans.sorted_count > 0);
}

// Register 3 holds 100, and no other is known.
static bool evaluate(const uint8_t *code, size_t size, uint64_t *out)
{
    const struct scope *function = debuginfo_function_at(debuginfo, address_of_main());
    struct activation activation = {.pc = function->entry};
    registers_set(&activation.registers, 3, 100);
    unsigned steps = 0;
    struct evaluation evaluation = {node_of_scope(function)->entry.unit, function, &activation,
                                    .steps = &steps};
    return machine_value(&evaluation, cursor_over(code, size), out);
}

#define CODE(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

static void expressions_compute(void **state)
{
    (void)state;
    const struct {
        const uint8_t *code;
        size_t size;
        int64_t value;
    } cases[] = {
        {CODE(DW_OP_breg3, 0x7f, DW_OP_plus_uconst, 5), 104},
        {CODE(DW_OP_const1s, 0xf9, DW_OP_lit2, DW_OP_div), -3},
        {CODE(DW_OP_const2u, 0, 0x80, DW_OP_lit7, DW_OP_mod), 0x8000 % 7},
        {CODE(DW_OP_const1s, 0xf0, DW_OP_lit2, DW_OP_shra, DW_OP_abs), 4},
        {CODE(DW_OP_const1s, 0xff, DW_OP_lit0, DW_OP_lt), 1},
        {CODE(DW_OP_lit1, DW_OP_const1u, 64, DW_OP_shl), 0},
        {CODE(DW_OP_lit1, DW_OP_lit4, DW_OP_lit9, DW_OP_rot, DW_OP_minus, DW_OP_mul), -27},
        {CODE(DW_OP_lit1, DW_OP_lit4, DW_OP_swap, DW_OP_over, DW_OP_minus, DW_OP_stack_value), -3},
        {CODE(DW_OP_lit8, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_neg), 8},
        {CODE(DW_OP_lit8, DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_neg), -8},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value;
        assert_true(evaluate(cases[i].code, cases[i].size, &value));
        assert_int_equal(value, cases[i].value);
    }
}

static void expressions_never_guess(void **state)
{
    (void)state;
    uint64_t value;
    assert_false(evaluate(CODE(DW_OP_breg4, 0), &value));
    assert_false(evaluate(CODE(DW_OP_call_frame_cfa), &value));
    assert_false(evaluate(CODE(DW_OP_entry_value, 1, DW_OP_reg3), &value));
    assert_false(evaluate(CODE(DW_OP_lit1, DW_OP_lit0, DW_OP_div), &value));
    assert_false(evaluate(CODE(DW_OP_lit1, DW_OP_plus), &value));
    assert_false(evaluate(CODE(DW_OP_const4u, 1), &value));
    assert_false(evaluate(CODE(DW_OP_lit1, DW_OP_skip, 0xfd, 0xff), &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_agree_with_the_compiler),
        cmocka_unit_test(frames_agree_with_llvm),
        cmocka_unit_test(names_from_symbols),
        cmocka_unit_test(demangling_is_bounded),
        cmocka_unit_test(spans_agree_with_a_plain_search),
        cmocka_unit_test(expressions_compute),
        cmocka_unit_test(expressions_never_guess),
    };
    return cmocka_run_group_tests(tests, open_self, close_self);
}
