"""report writes one whole page, with no secret in it, that works in a real browser."""

import re
import resource
import shlex
import shutil
import stat

import pytest

from support.build import build, check_run, generated, line_of
from support.cores import crash
from support.debugger import debugger
from support.diagnosis import CLIENTS, SESSIONS, SHOP, shapes_core, shop_core
from support.paths import CORO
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


def test_the_page_leads_with_the_crash_and_its_date(tmp_path):
    header = (
        page_of(shop_core(), tmp_path)
        .read_text()
        .partition("<header>")[2]
        .partition("</header>")[0]
    )
    assert " crashed</h1>" in header and f"shop.c:{line_of(SHOP, 'fault')}" in header
    assert re.search(r"<time>20\d\d-\d\d-\d\d [\d:]+ UTC", header) and "finding" not in header


def test_parties_of_a_deadlock_are_told_apart_without_their_names(tmp_path):
    holders = re.findall(r"held by \w+ at (0x\w+)", page_of(deadlock_core(), tmp_path).read_text())
    assert len(set(holders)) == len(holders) > 1


def test_what_limits_the_answer_comes_first(tmp_path):
    core, stripped = shapes_core(), tmp_path / "stripped"
    check_run(["strip", "-o", stripped, core.program])
    text = page_of(core, tmp_path, "-e", stripped).read_text()
    assert "This answer is incomplete" in text.partition("</header>")[0]
    assert "No coroutine is suspended" not in text
    both = check_run(["sh", "-c", '"$0" bt -c "$1" -e "$2" 2>&1', CORO, core, stripped])
    assert both.startswith("coro: warning: ")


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


def search(browser, text):
    (field,) = select(browser, "#search")
    field.clear()
    field.send_keys(text)
    return select(browser, "#status")[0].text


@pytest.mark.matrix
def test_search_in_chromium(browser, tmp_path):
    page = page_of(shop_core(), tmp_path, "--full").as_uri()
    browser.get(page)
    faulting = select(browser, "#crash .function")[0].text
    assert "in the crash" in search(browser, faulting)
    assert select(browser, "#crash mark")[0].text == faulting
    assert "1 task" in search(browser, "owner-77") and select(browser, "#tasks mark")
    assert search(browser, "fixtures/diagnosis").startswith("0 chains")  # a path that is not shown

    search(browser, "a")
    select(browser, ".group summary")[0].click()
    before = search(browser, "await_till")
    assert select(browser, ".group")[0].get_attribute("open") is None
    browser.get("about:blank")
    browser.back()
    assert select(browser, "#search")[0].get_attribute("value") == "await_till"
    assert select(browser, "#status")[0].text == before

    search(browser, "pay")
    select(browser, ".group summary")[0].click()
    verb, *words = shlex.split(select(browser, ".group .command")[0].text)
    assert verb == "coro" and "await_till" in coro(*words, cwd=tmp_path).stdout

    assert box(browser, "serve").text.startswith(f"{CLIENTS:,} serve")
    box(browser, "serve").send_keys("\n")
    assert browser.switch_to.active_element == box(browser, "serve")


@pytest.mark.matrix
def test_narrow_boxes_and_idle_frames_in_chromium(browser, tmp_path):
    kinds = 30
    rare = "".join(f"task rare{n}() {{ co_await suspend_always{{}}; }}\n" for n in range(kinds))
    source = """#include <coroutine>
    using std::suspend_always;
    struct task {
        struct promise_type {
            task get_return_object() { return {handle::from_promise(*this)}; }
            suspend_always initial_suspend() { return {}; }
            suspend_always final_suspend() noexcept { return {}; }
            void return_void() {}
            void unhandled_exception() {}
        };
        using handle = std::coroutine_handle<promise_type>;
        handle frame;
    };
    task common() { co_await suspend_always{}; }
    task brief() { co_return; }
    """
    starts = "".join(f"rare{n}().frame();" for n in range(kinds))
    main = "for (int i = 0; i < 5000; i++) common().frame(); brief(); brief(); brief().frame();"
    text = f"{source}{rare}int main() {{ {starts} {main} __builtin_trap(); }}"
    browser.get(page_of(crash(build(generated("many.cc", text), level="-O0")), tmp_path).as_uri())
    assert select(browser, "#narrow")[0].text.startswith(f"{kinds} boxes are too narrow")
    box(browser, f"in {kinds} narrow boxes").click()
    assert len(select(browser, "#flame button[title^=rare]")) == kinds
    rows = [row.text.split()[:3] for row in select(browser, "#idle tr")]
    assert rows == [["2", "brief", "[unstarted]"], ["1", "brief", "[finished]"]]


@pytest.mark.matrix
@pytest.mark.parametrize("make_core", [shop_core, shapes_core, deadlock_core])
def test_nothing_is_cut_off_on_a_phone(browser, make_core, tmp_path):
    size = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.get(page_of(make_core(), tmp_path, "--full").as_uri())
    browser.execute_script("for (const d of document.querySelectorAll('details')) d.open = true")
    too_wide = """return [...document.querySelectorAll('html, pre, section, details')]
        .filter((each) => each.scrollWidth > each.clientWidth + 1).length"""
    assert browser.execute_script(too_wide) == 0
    assert all(cell.size["width"] > 250 for cell in select(browser, "td.source") if cell.text)


def test_in_gdb_the_inferior_is_the_target(tmp_path):
    core, page = shop_core(), tmp_path / "incident.html"
    with debugger(core.program, core.path) as gdb:
        assert gdb.json("coro tree") == coro_json("tree", "-c", core)
        assert gdb.json(f"coro diff {core}")["unmoved_count"] == 2 * CLIENTS + 3
        assert "Wrote" in gdb(f"coro report -o {page}")
        assert "in a shell" in gdb("coro record")
    assert "SIGSEGV" in page.read_text()
