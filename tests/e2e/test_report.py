"""report writes one whole page, with no secret in it, that works in a real browser."""

import resource
import shutil
import stat

import pytest

from support.build import build, line_of
from support.cores import crash
from support.debugger import debugger
from support.diagnosis import CLIENTS, SESSIONS, SHOP, shapes_core, shop_core
from support.run import coro, coro_json


def page_of(core, folder, *options):
    page = folder / "incident.html"
    coro("report", "-c", core, "-o", page, *options)
    return page


def deadlock_core():
    return crash(build("diagnosis/bugs.c", corolib=True), "lock_order", "buggy")


@pytest.mark.parametrize(
    ("make_core", "shown", "secrets"),
    [
        (shop_core, "SIGSEGV", ["card-4242", "owner-77"]),
        (shapes_core, "std::runtime_error", ["password-1234"]),
        (deadlock_core, "wait for each other", ["refund", "deposit"]),
    ],
)
def test_values_are_left_out_unless_asked_for(make_core, shown, secrets, tmp_path):
    text = page_of(make_core(), tmp_path).read_text()
    assert shown in text
    assert not any(secret in text for secret in secrets)
    full = page_of(make_core(), tmp_path, "--full")
    assert all(secret in full.read_text() for secret in secrets)
    assert stat.S_IMODE(full.stat().st_mode) == 0o600


def test_page_is_small_and_self_contained_with_a_deep_chain(tmp_path):
    text = page_of(shapes_core(), tmp_path).read_text()
    assert len(text) < 40000
    assert "http:" not in text and "https:" not in text
    assert "script<long>" not in text


def test_a_failed_write_leaves_the_old_file(tmp_path):
    page = tmp_path / "incident.html"
    page.write_text("old")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    done = coro("report", "-c", shop_core(), "-o", page, status=2, preexec_fn=limit)
    assert "incident.html: File too large" in done.stderr
    assert page.read_text() == "old"
    assert list(tmp_path.iterdir()) == [page]


def test_a_link_is_followed_and_the_core_is_never_replaced(tmp_path):
    core, real, link = tmp_path / "core", tmp_path / "real.html", tmp_path / "incident.html"
    real.write_text("old")
    link.symlink_to(real)
    shutil.copy(shop_core().path, core)
    page_of(core, tmp_path)
    assert link.is_symlink() and real.read_text().endswith("</html>\n")
    assert "being inspected" in coro("report", "-c", core, "-o", core, status=2).stderr
    assert core.read_bytes() == shop_core().path.read_bytes()


def test_output_must_be_named():
    assert "-o FILE.html" in coro("report", "-c", shop_core(), status=2).stderr


@pytest.fixture
def browser():
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    for flag in ["headless=new", "no-sandbox", "disable-gpu", "disable-background-networking"]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.add_argument("--window-size=1280,1400")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver
        assert driver.get_log("browser") == []


def select(browser, selector):
    return browser.find_elements("css selector", selector)


def box(browser, name):
    (found,) = select(browser, f"#flame button[title^='{name}']")
    return found


@pytest.mark.matrix
def test_page_in_chromium(browser, tmp_path):
    browser.get(page_of(shop_core(), tmp_path, "--full").as_uri())
    assert f"shop.c:{line_of(SHOP, 'fault')}" in select(browser, "#crash table")[0].text
    groups = select(browser, ".group")
    assert len(groups) == 4
    assert groups[0].text.split()[:3] == [str(CLIENTS), "pay", "[await_till]"]

    # Markup in source lines and task names stays text.
    assert '</script><img src=x onerror="window.hacked=1">' in groups[0].text
    assert 'task "owner-77 <b>"' in groups[0].text
    assert select(browser, "img") == []
    assert browser.execute_script("return window.hacked") is None

    whole = box(browser, "all chains").size["width"]
    assert box(browser, "serve").size["width"] == pytest.approx(
        whole * CLIENTS / (CLIENTS + 3), abs=2
    )
    box(browser, "count_money").click()
    assert box(browser, "count_money").size["width"] == box(browser, "all chains").size["width"]
    assert len(select(browser, ".group")) == 1
    select(browser, "#reset")[0].click()
    select(browser, "#search")[0].send_keys("AWAIT_AUD")
    (group,) = select(browser, ".group")
    assert "count_money" in group.text
    assert "dimmed" in box(browser, "serve").get_attribute("class")

    browser.get(page_of(shapes_core(), tmp_path).as_uri())
    assert f"{SESSIONS} chains" in box(browser, "wait_for<script<long").get_attribute("title")
    assert "frames left out" in select(browser, ".group")[1].text

    browser.get(page_of(deadlock_core(), tmp_path).as_uri())
    assert select(browser, ".finding")[0].text.startswith("deadlock")


def test_in_gdb_the_inferior_is_the_target(tmp_path):
    core, page = shop_core(), tmp_path / "incident.html"
    with debugger(core.program, core.path) as gdb:
        assert gdb.json("coro tree") == coro_json("tree", "-c", core)
        assert gdb.json(f"coro diff {core}")["unmoved_count"] == 2 * CLIENTS + 3
        assert "Wrote" in gdb(f"coro report -o {page}")
        assert "in a shell" in gdb("coro record")
    assert "SIGSEGV" in page.read_text()
