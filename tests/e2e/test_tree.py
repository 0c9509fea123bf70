"""tree folds siblings, follows awaits and spawns, and stays short on a deep chain."""

import xml.etree.ElementTree as ET

from support.build import check_run, line_of
from support.diagnosis import CLIENTS, DEPTH, OWNER, SESSIONS, SHOP, shapes_core, shop_core
from support.run import coro, coro_json


def branches(*arguments):
    nodes = coro_json("tree", *arguments)["nodes"]
    names = {None: None} | {node["id"]: node["function"].split("<")[0] for node in nodes}
    return [(names[n["parent"]], n["link"], n["count"], names[n["id"]]) for n in nodes], nodes


def test_awaits_and_spawns_are_folded_with_the_largest_first():
    found, nodes = branches("-c", shop_core())
    assert found == [
        (None, None, 1, "open_shop"),
        ("open_shop", "spawned", CLIENTS, "serve"),
        ("serve", "awaits", CLIENTS, "pay"),
        ("open_shop", "spawned", 1, "count_money"),
        (None, None, 1, "run_clock"),
    ]
    assert nodes[1]["tasks"]["names"] == ["client"]
    assert nodes[1]["tasks"]["line"] == line_of(SHOP, "spawn")
    assert nodes[3]["tasks"]["names"] == [OWNER]
    assert (nodes[4]["state"], nodes[4]["line"]) == ("running", line_of(SHOP, "fault"))


def test_text_draws_the_branches():
    text = coro("tree", "-c", shop_core()).stdout
    lines = text.splitlines()
    assert lines[1].startswith(f"|- spawned {CLIENTS} x serve [await_payment] shop.c:")
    assert lines[2] == f"|  `- {CLIENTS} x pay [await_till] shop.c:{line_of(SHOP, 'pay')}"
    assert lines[3].startswith("`- spawned count_money [await_auditor]")
    assert "\x1b" not in text


def test_the_middle_of_a_deep_chain_is_left_out_unless_asked_for():
    found, nodes = branches("-c", shapes_core())
    assert ("session", "awaits", SESSIONS, "wait_for") in found
    deep = [node for node in nodes if node["function"] == "descend"]
    assert len(deep) < 40
    assert len(deep) + sum(node["levels_skipped"] for node in deep) == DEPTH
    lines = coro("tree", "-c", shapes_core(), "--full").stdout.splitlines()
    assert sum("descend" in line for line in lines) == DEPTH
    assert max(map(len, lines)) < 200


def test_graphviz_draws_names_as_they_are():
    dot = coro("tree", "-c", shop_core(), "--dot").stdout
    picture = ET.fromstring(check_run(["dot", "-Tsvg"], input=dot))
    texts = [text.text for text in picture.iterfind(".//{*}text")]
    assert f"{CLIENTS} x pay" in texts
    assert any(OWNER.replace("\x1b", "\\033") in text for text in texts)
    assert len(picture.findall(".//{*}g[@class='edge']")) == 3


def test_two_formats_are_refused():
    assert "--dot" in coro("tree", "-c", shop_core(), "--dot", "--json", status=2).stderr
