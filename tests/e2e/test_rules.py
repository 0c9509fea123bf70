"""Rules of the user's own, from --rules."""

import pytest

from support.awaiting import marked_awaiters, named_links
from support.build import build
from support.cores import crash
from support.paths import FIXTURES
from support.run import coro

SOURCE = "links/custom.cc"
RULES = (FIXTURES / "links/custom.rules").read_text()
EXPECTED = marked_awaiters(SOURCE)


def links_with(tmp_path, *texts, compiler="gcc"):
    options = []
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.rules").write_bytes(text.encode())
        options += ["--rules", tmp_path / f"{number}.rules"]
    links = named_links(crash(build(SOURCE, compiler, "-O0")), *options)
    return {each["function"]: names for each, names in links if each["function"] in EXPECTED}


def listing(rules, status):
    return coro("list", "-c", crash(build(SOURCE, "gcc", "-O0")), "--rules", rules, status=status)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_rules_give_what_the_general_rule_cannot(tmp_path, compiler):
    assert links_with(tmp_path, RULES, compiler=compiler) == EXPECTED
    without = links_with(tmp_path, compiler=compiler)
    assert all(without[name] != EXPECTED[name] for name in EXPECTED)


def test_several_files(tmp_path):
    first, _, second = RULES.partition("promise acme::listed_link")
    assert links_with(tmp_path, first, "promise listed_link" + second) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + RULES.replace("\n", "\r\n"),
        RULES.replace("\n", "\r").rstrip(),
        RULES.replace(" ", " \t").replace("\n", "  # why\n\n  "),
        RULES.replace(" ", "\u00a0"),
        RULES.replace("promise acme", "Promise struct ::acme").replace(".who", "->who"),
        RULES.replace("acme::packed_link", "*::packed_*<int, std::pair<a, b> >"),
    ],
    ids=["windows", "old-mac", "spaces", "pasted", "as-in-c++", "patterns"],
)
def test_files_as_people_write_them(tmp_path, text):
    assert links_with(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("task awaited-by x", 'expected `promise` or `handler`, but found "task"'),
        ("promise task x", 'expected `awaited-by`, but found "x"'),
        ("promise task<int awaited-by x", "expected `>`"),
        ("promise task awaited-by", "expected the name of a member, but found the end of the line"),
        ("promise task awaited-by a.(b", "expected `)`"),
        ("promise task awaited-by a if b = 1", "expected `==` or `!=`"),
        ("promise task awaited-by a if b == c", "expected a whole number"),
        ("promise task awaited-by a \033[2J", 'found "\\033[2J"'),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, line, complaint):
    (tmp_path / "bad.rules").write_text(f"# first\n\n{line}\n")
    (message,) = listing(tmp_path / "bad.rules", 2).stderr.splitlines()
    assert f"{tmp_path}/bad.rules:3: " in message and complaint in message


def test_files_that_are_no_rules(tmp_path):
    (tmp_path / "wide.rules").write_text(RULES, encoding="utf-16")
    assert "save it as UTF-8" in listing(tmp_path / "wide.rules", 2).stderr
    assert "No such file" in listing(tmp_path / "none.rules", 2).stderr
    assert "Is a directory" in listing(tmp_path, 2).stderr
    assert "too large" in listing("/dev/zero", 2).stderr


def test_a_rule_that_does_not_fit_its_type_is_warned_of(tmp_path):
    (tmp_path / "typo.rules").write_text("promise packed_link awaited-by c\n")
    warning = listing(tmp_path / "typo.rules", 0).stderr
    assert "typo.rules:1: " in warning and "there is no member `c`" in warning


def test_a_rule_that_fits_no_type_is_warned_of(tmp_path):
    (tmp_path / "typo.rules").write_text("\npromise paked_link awaited-by nothing\n")
    warning = listing(tmp_path / "typo.rules", 0).stderr
    assert "typo.rules:2: " in warning and "`paked_link`" in warning


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_built_in_rules(compiler):
    source = "links/libraries.cc"
    expected = marked_awaiters(source)
    links = [
        pair
        for pair in named_links(crash(build(source, compiler)))
        if pair[0]["function"] in expected
    ]
    assert {each["function"]: names for each, names in links} == expected
    assert not any("awaited_by" in each["inferred"] for each, _ in links)
