"""The cost of passing on one small event, as when a model streams its answer."""

import socket
import ssl
import time

from bench import stage
from harness.server import Server

STREAMS, EVENTS_A_SECOND, STREAMS_A_BEAT = 100, 40, 5
TITLE = f"CPU per streamed event ({STREAMS} streams, each with {EVENTS_A_SECOND} events a second)"
UNIT = "µs"
MUST, AIM = 1, 0.7

_HEAD = (b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n"
         b"X-Accel-Buffering: no\r\n\r\n")  # without which nginx would hold events back
_EVENT = b'event: content_block_delta\ndata: {"type":"text_delta","index":0,"text":" a few more words"}\n\n'
_CHUNK = b"%x\r\n%s\r\n" % (len(_EVENT), _EVENT)


class Origin(Server):
    """Answers each request with one event, and leaves the stream in `streams`."""

    FIRST_PORT = 8444

    def __init__(self, the_stage, number):
        super().__init__()
        self.port = self.FIRST_PORT + number
        self.streams = []
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(the_stage.origin_leaf)
        self._listen(stage.ORIGIN_ADDRESS, self.port, self._serve)

    def _serve(self, plain):
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._context.wrap_socket(plain.dup(), server_side=True) as tls:
            head = b""
            while b"\r\n\r\n" not in head:
                if not (more := tls.recv(4096)):
                    return
                head += more
            assert stage.REAL_KEY.encode() in head, "a request came without the real key"
            assert tls.cipher()[0] == stage.CIPHER, f"the cipher is {tls.cipher()}"
            self.streams.append(tls)
            tls.sendall(_HEAD + _CHUNK)
            self.stopping.wait()

    def pace(self, events, turn):
        """Each event is a write of its own. The streams take turns, a few at a time."""
        due = time.monotonic()
        for number in range(events * STREAMS):
            if number % STREAMS_A_BEAT == 0:
                time.sleep(max(0, due - time.monotonic()))
                turn.wait()
                due = time.monotonic() + STREAMS_A_BEAT / STREAMS / EVENTS_A_SECOND
            self.streams[number % STREAMS].sendall(_CHUNK)


def measure(contestant, seconds, origin):
    events = round(seconds * contestant.share_of_time * EVENTS_A_SECOND)
    with stage.on_cores(stage.OTHER_CORES):
        contestant.start_script("listener.py", contestant.host, contestant.port, STREAMS, events)
        assert contestant.shell.read_line() == "open", f"the streams did not open: {contestant.shell}"
        before_ns = contestant.cpu_ns()
        origin.pace(events, contestant.turn)
        # The streams are still open, so a proxy that holds events back fails here.
        assert contestant.shell.read_line() == "heard", f"events are missing: {contestant.shell}"
        spent_ns = contestant.cpu_ns() - before_ns
        for stream in origin.streams:
            stream.sendall(b"0\r\n\r\n")
        contestant.finish_client()
    contestant.require_logged(STREAMS)
    return spent_ns / (events * STREAMS) / 1000
