// Shortening C++ names, and the words that names are searched for.

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/names.h"
#include "model/cxx/links/name_hints.h"

static void check(const char *name, const char *expected)
{
    SCOPED(text_deinit) struct text text = {0};
    name_shorten(name, &text);
    assert_string_equal(text.chars, expected);
}

static void defaults_and_inline_namespaces_go(void **state)
{
    (void)state;
    check("const std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> > &",
          "const std::string &");
    check("std::__1::map<int, long, std::__1::less<int>, "
          "std::__1::allocator<std::__1::pair<const int, long> > >::iterator",
          "std::map<int, long>::iterator");
    check("std::unique_ptr<int [], std::default_delete<int []> >", "std::unique_ptr<int []>");
    check("std::__n4861::coroutine_handle<void>", "std::coroutine_handle<>");
    check("describe[abi:cxx11]", "describe");
}

static void what_only_looks_like_a_default_stays(void **state)
{
    (void)state;
    check("heap<int, std::less<int> >", "heap<int, std::less<int>>");
    check("std::set<int, std::greater<int>, std::allocator<int> >",
          "std::set<int, std::greater<int>>");
    check("std::allocator<int>", "std::allocator<int>");
    check("mine::__1::thing", "mine::__1::thing");
}

static void long_arguments_are_cut_from_the_inside(void **state)
{
    (void)state;
    check("task<wrapper<a_very_long_name_for_a_type, another_very_long_name>>::run",
          "task<wrapper<...>>::run");
}

static void operators_and_functions_are_no_brackets(void **state)
{
    (void)state;
    check("box<int>::operator<", "box<int>::operator<");
    check("log::operator<< <int>", "log::operator<< <int>");
    check("call<&box::operator->, 1>", "call<&box::operator->, 1>");
    check("std::function<void (int, std::less<int>)>", "std::function<void (int, std::less<int>)>");
}

static void damaged_names_come_through(void **state)
{
    (void)state;
    check("", "");
    check("a<b, c<d", "a<b, c<d");
    check("a>b<>", "a>b<>");
    char deep[4000] = {0};
    memset(deep, '<', sizeof(deep) - 1);
    check(deep, deep);
}

static void check_argument(const char *name, size_t number, const char *expected)
{
    SCOPED(text_deinit) struct text text = {0};
    assert_int_equal(name_argument(name, number, &text), expected != NULL);
    assert_string_equal(text_string(&text), expected ? expected : "");
}

static void names_come_apart(void **state)
{
    (void)state;
    check_argument("map<int, pair<a, b> >", 1, "pair<a, b>");
    check_argument("function<void (int, long)>", 0, "void (int, long)");
    check_argument("when<(1 > 2), (1 < 2), &a::operator>, x>", 3, "x");
    check_argument("handle<>", 0, NULL);
    check_argument("box<int>::item<long>", 1, NULL);
    check_argument("cut<a, b", 1, "b");
    assert_string_equal(name_unqualified("std::vector<a::b>"), "vector<a::b>");
    assert_string_equal(name_unqualified("f(a::b)::operator<::c"), "c");
    assert_int_equal(name_stem_length("operator<< <int>"), strlen("operator<< "));
    assert_true(name_has_stem("vector<int>", "vector"));
    assert_false(name_has_stem("vectors<int>", "vector"));
    SCOPED(text_deinit) struct text text = {0};
    name_drop_arguments("a<b<c>>::operator<(d<e>)", &text);
    assert_string_equal(text.chars, "a::operator<(d)");
}

static void words_are_found_in_any_style(void **state)
{
    (void)state;
    assert_true(name_has_any("m_AwaitedBy", "other awaitedby"));
    assert_true(name_has_any("awaited_by_", "awaitedby"));
    assert_true(name_has_any("peerFd", "=fd"));
    assert_false(name_has_any("stop", "=top"));
    assert_false(name_has_any("vector<mutex>", "mutex"));
    assert_false(name_has_any(NULL, "mutex"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_and_inline_namespaces_go),
        cmocka_unit_test(what_only_looks_like_a_default_stays),
        cmocka_unit_test(long_arguments_are_cut_from_the_inside),
        cmocka_unit_test(operators_and_functions_are_no_brackets),
        cmocka_unit_test(damaged_names_come_through),
        cmocka_unit_test(names_come_apart),
        cmocka_unit_test(words_are_found_in_any_style),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
