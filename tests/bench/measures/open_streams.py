"""What the proxy holds for an event stream that is open and quiet."""

import concurrent.futures
import threading

from bench.figure import Figure
from bench.scene import VERSIONS, Scene
from harness.usage import KIB, peak_resident_bytes, resident_bytes

STREAMS = 4000
OPENERS = 8
STREAMS_A_CONNECTION = {"HTTP/1.1": 1, "HTTP/2": 250}
EVENT = b"data: %s\n\n" % (b"x" * 200)
TITLE = f"The proxy's memory for each of {STREAMS:,} open streams"
TARGET_KIB = 64


def open_connection(scene):
    client = scene.connect()
    calls = [client.send("/events", "POST", scene.headers, bytes(KIB))
             for _ in range(STREAMS_A_CONNECTION[scene.version])]
    for call in calls:
        assert (call.head().status, call.read(len(EVENT))) == (200, EVENT), "a stream did not open"
    return calls


def bytes_a_stream(scene):
    is_measured = threading.Event()
    scene.callback(is_measured.set)

    @scene.origin.on("/events")
    def _(exchange):
        exchange.read_body()
        exchange.begin(200, {"content-type": "text/event-stream"})
        exchange.write(EVENT)
        is_measured.wait()
        exchange.write(EVENT)
        exchange.end()

    scene.connect().ask(headers=scene.headers)  # what only the first request allocates is no stream's cost
    before = resident_bytes(scene.proxy_pid)
    with concurrent.futures.ThreadPoolExecutor(OPENERS) as openers:
        batches = openers.map(open_connection, [scene] * (STREAMS // STREAMS_A_CONNECTION[scene.version]))
        calls = [call for batch in batches for call in batch]
    grown = peak_resident_bytes(scene.proxy_pid) - before
    is_measured.set()
    assert all(b"".join(call.pieces) == EVENT for call in calls), "a stream did not stay open"
    scene.require_relayed(1 + len(calls))
    return grown / len(calls)


def figures(stage, _arguments):
    for version in VERSIONS:
        with Scene(stage, version) as scene:
            figure = bytes_a_stream(scene)
        yield Figure.under(TARGET_KIB, version, figure / KIB, "KiB")
