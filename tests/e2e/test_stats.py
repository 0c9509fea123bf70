"""stats counts frames and bytes, explains large frames, and ranks what is waited on."""

from support.build import build, line_of
from support.cores import crash
from support.diagnosis import CLIENTS, DEPTH, SESSIONS, SHAPES, SHOP, shapes_core, shop_core
from support.run import coro, coro_json, coroutines


def test_counts_and_bytes_by_function_and_point():
    stats = coro_json("stats", "-c", shop_core())
    assert stats["count"] == 2 * CLIENTS + 3
    assert stats["states"] == {
        "suspended": 2 * CLIENTS + 2,
        "running": 1,
        "unstarted": 0,
        "finished": 0,
    }
    serve = stats["functions"][0]
    assert (serve["function"], serve["count"]) == ("serve", CLIENTS)
    assert 4096 < serve["size"] < 4200
    assert serve["bytes"] == CLIENTS * serve["size"]
    (point,) = serve["points"]
    assert (point["label"], point["line"]) == ("await_payment", line_of(SHOP, "serve"))
    assert stats["bytes"] == sum(found["size"] for found in coroutines("-c", shop_core()))


def test_the_member_that_makes_a_frame_large():
    for core, function, member, size in [
        (shop_core(), "serve", "receipt", 4096),
        (shapes_core(), "session", "buffer", 3000),
    ]:
        largest = coro_json("stats", "-c", core)["largest_frames"][0]
        first = largest["members"][0]
        assert (largest["function"], first["name"], first["size"]) == (function, member, size)


def test_cxx_points():
    functions = coro_json("stats", "-c", shapes_core())["functions"]
    points = {point["line"]: point["count"] for f in functions for point in f["points"]}
    assert points[line_of(SHAPES, "descend")] == DEPTH - 1
    assert points[line_of(SHAPES, "session")] == points[line_of(SHAPES, "wait_for")] == SESSIONS


def test_the_busiest_object_and_its_holder():
    busiest = coro_json("stats", "-c", shop_core())["objects"][0]
    (holder,) = coroutines("-c", shop_core(), "--function", "count_money")
    assert (busiest["waiters"], busiest["waits_for"]["kind"]) == (CLIENTS, "mutex")
    assert busiest["holder"] == holder["address"]
    text = coro("stats", "-c", shop_core()).stdout
    assert f"{CLIENTS} wait on mutex" in text
    assert '<till>, held by task "owner-77' in text
    assert f"{holder['address']} shop.c:{line_of(SHOP, 'count_money')}" in text
    assert "\x1b" not in text


def test_top_limits_the_rows():
    text = coro("stats", "-c", shop_core(), "--top", "1").stdout
    assert "and 4 more functions" in text
    assert "--top" in coro("stats", "-c", shop_core(), "--top", "0", status=2).stderr


def test_stacks_of_fibers():
    core = crash(build("fiber/contexts.c"), "zoo")
    fibers = coroutines("-c", core, "--function", "worker")
    worker = coro_json("stats", "-c", core)["functions"][0]
    assert worker["stack_reserved"] == len(fibers) * 32 * 1024
    assert 0 < worker["most_stack_used"] < worker["stack_used"] < len(fibers) * 1024
    # Their stacks differ, but all that have started wait on one line.
    assert [point["count"] for point in worker["points"]] == [len(fibers) - 1, 1]
    assert coro_json("tree", "-c", core)["nodes"][0]["count"] == len(fibers) - 1
