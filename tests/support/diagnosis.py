"""The programs that the tests of tree, stats, diff, record and report share."""

from support.build import build
from support.cores import crash

SHOP, SHAPES = "diagnosis/shop.c", "diagnosis/shapes.cpp"
CLIENTS, SESSIONS, DEPTH = 12, 30, 5000
# The name of the task that holds the shop's mutex.
OWNER = 'owner-77 <b>"\\&lt;\x1b[2J'


def shop():
    return build(SHOP, corolib=True)


def shop_core():
    return crash(shop(), CLIENTS, "crash")


def shapes_core(sessions=SESSIONS):
    return crash(build(SHAPES), sessions, DEPTH)


def advance(process):
    """Makes a running shop admit five clients and move its clock on."""
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"
