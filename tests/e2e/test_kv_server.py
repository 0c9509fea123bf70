"""The example server, with real Redis clients, on loopback."""

import contextlib
import random
import resource
import signal
import socket
import subprocess

import pytest

from support.build import check_run
from support.cores import TIMEOUT, running
from support.corolib_builds import sanitized_build
from support.paths import BUILD
from support.run import coro, coro_json, coroutines, variables

SERVER = BUILD / "examples/kv-server"


@contextlib.contextmanager
def serving(*command):
    """A server that must also end cleanly, with whatever clients are left."""
    with running(*command, 0) as process:
        process.port = int(process.output.rsplit(":", 1)[1])
        yield process
        process.send_signal(signal.SIGTERM)
        assert process.wait(TIMEOUT) == 0


@pytest.fixture
def server():
    with serving(sanitized_build() / "examples/kv-server") as process:
        yield process


def connect(server, request=b""):
    client = socket.create_connection(("127.0.0.1", server.port), TIMEOUT)
    client.sendall(request)
    return client


def expect(client, reply):
    received = b""
    while len(received) < len(reply) and (more := client.recv(len(reply) - len(received))):
        received += more
    assert received == reply


def read_to_end(client):
    client.shutdown(socket.SHUT_WR)
    with client, client.makefile("rb") as stream:
        return stream.read()


def block(server, words):
    """A client in BLPOP: the server sends what it owes just before it blocks."""
    client = connect(server, b"PING\r\nBLPOP " + words + b"\r\n")
    expect(client, b"+PONG\r\n")
    return client


def cli(server, *words):
    return check_run(["redis-cli", "-h", "127.0.0.1", "-p", server.port, *words], timeout=TIMEOUT)


def check_commands(server):
    assert cli(server, "PING") == "PONG\n"
    assert cli(server, "set", "a key", "a\r\nvalue") == "OK\n"
    assert cli(server, "GET", "a key").split() == ["a", "value"]
    assert cli(server, "GET", "missing") == "\n"
    assert cli(server, "RPUSH", "list", "x", "y") == "2\n"
    assert cli(server, "BLPOP", "missing", "list", "0") == "list\nx\n"
    assert cli(server, "BLPOP", "missing", "0.01") == "\n"
    assert cli(server, "GET", "list").startswith("WRONGTYPE")
    assert cli(server, "RPUSH", "a key", "x").startswith("WRONGTYPE")
    assert cli(server, "BLPOP", "list", "-1").startswith("ERR timeout is negative")
    assert cli(server, "BLPOP", "list", "nan").startswith("ERR timeout is not")
    assert cli(server, "GET").startswith("ERR wrong number")
    assert cli(server, "FLUSHALL").startswith("ERR unknown command")


def test_redis_cli(server):
    check_commands(server)


@pytest.mark.matrix
def test_under_valgrind():
    with serving("valgrind", "-q", "--error-exitcode=9", "--leak-check=full", SERVER) as server:
        check_commands(server)
        block(server, b"gone 100").close()
        left_blocked = block(server, b"one two 100")
    assert read_to_end(left_blocked) == b""


def test_redis_benchmark(server):
    options = ["-h", "127.0.0.1", "-p", server.port, "-n", 2000, "-P", 4, "-d", 300, "--csv"]
    output = check_run(["redis-benchmark", *options, "-t", "ping,set,get,rpush"], timeout=TIMEOUT)
    tests = [line.split(",")[0].strip('"') for line in output.splitlines()[1:]]
    assert tests == ["PING_INLINE", "PING_MBULK", "SET", "GET", "RPUSH"]
    assert cli(server, "RPUSH", "mylist", "last") == "2001\n"


def test_blocked_clients_are_served_in_order(server):
    first, gone, second = (block(server, words) for words in (b"a b a 0", b"b 0", b"b 100"))
    first.sendall(b"PING\r\n")
    assert read_to_end(gone) == b""
    assert cli(server, "RPUSH", "b", "1", "2", "3") == "3\n"
    expect(first, b"*2\r\n$1\r\nb\r\n$1\r\n1\r\n+PONG\r\n")
    expect(second, b"*2\r\n$1\r\nb\r\n$1\r\n2\r\n")
    assert cli(server, "BLPOP", "a", "b", "0") == "b\n3\n"


def test_a_large_value_in_small_pieces(server):
    value = bytes(range(256)) * 20000
    bulk = b"$%d\r\n%s\r\n" % (len(value), value)
    client = connect(server)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n":
        client.sendall(bytes([byte]))
    client.sendall(bulk + b"\r\nGET k\nGET k\r\nQUIT\r\nPING\r\n")
    assert read_to_end(client) == b"+OK\r\n" + bulk * 2 + b"+OK\r\n"


def test_bad_requests_get_an_error(server):
    for request in [
        b"*-1\r\n",
        b"*x\r\n",
        b"*99999999999999999999999\r\n",
        b"*1\r\n:1\r\n",
        b"*1\r\n$-1\r\n",
        b"*1\r\n$4\r\nPINGPING\r\n",
        b"*1\r\n$" + b"0" * 100,
        b"*2\r\n$3\r\nGET\r\n$999999999\r\n" + b"x" * 3_000_000,
        b"*3\r\n$3\r\nSET\r\n$9000000\r\n" + b"k" * 9_000_000 + b"\r\n$9000000\r\n",
        b"x" * 100_000,
    ]:
        assert read_to_end(connect(server, request)).startswith(b"-ERR Protocol error"), request[
            :30
        ]
    dice = random.Random(1)
    pieces = [b"*", b"$", b"\r\n", b"\n", b" ", b"0", b"1", b"3", b"\0", b"GET", b"SET", b"BLPOP"]
    for _ in range(300):
        read_to_end(connect(server, b"".join(dice.choices(pieces, k=20))))
    assert cli(server, "PING") == "PONG\n"


def test_a_busy_port_and_a_bad_one_are_explained(server):
    for port, status, words in [(server.port, 1, "address already in use"), ("http", 2, "usage")]:
        done = subprocess.run([SERVER, str(port)], capture_output=True, text=True, timeout=TIMEOUT)
        assert done.returncode == status and words in done.stderr


@pytest.mark.parametrize("count", [500, pytest.param(10_000, marks=pytest.mark.matrix)])
def test_blocked_clients_are_one_group(count):
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    with serving(SERVER) as server:
        clients = [block(server, b"key-%d %d" % (i, i % 2 * 3600)) for i in range(count)]
        # The last one blocks in the turn that answered its PING, and so before this is served.
        idle = connect(server, b"PING\r\n")
        expect(idle, b"+PONG\r\n")
        groups = coro_json("bt", "--all", "-p", server.pid)["backtraces"]
        (blocked,) = [group for group in groups if group["frames"][0]["function"] == "blpop"]
        assert blocked["count"] == count
        assert [frame["function"] for frame in blocked["frames"]] == [
            "blpop",
            "answer",
            "serve_client",
        ]
        for frame in coroutines("-p", server.pid, "--function", "blpop")[:: count // 3]:
            shown = coro("show", frame["address"], "-p", server.pid).stdout
            number = int(shown.split('task "client-')[1].split('"')[0]) - 1
            assert f'"key-{number}"' in variables(frame["address"], "-p", server.pid)["key"]
            assert ("; it times out at " in shown) == (number % 2 == 1)
        assert coro_json("doctor", "-p", server.pid)["findings"] == []

        assert read_to_end(connect(server, b"RPUSH key-7 tea\r\n")) == b":1\r\n"
        expect(clients[7], b"*2\r\n$5\r\nkey-7\r\n$3\r\ntea\r\n")
        assert all(read_to_end(client) == b"" for client in clients)
        idle.sendall(b"PING\r\n")
        expect(idle, b"+PONG\r\n")
        left = sorted(each["function"] for each in coroutines("-p", server.pid))
        assert left == ["accept_clients", "read_more", "serve_client"]
