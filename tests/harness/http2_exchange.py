"""One HTTP/2 request at a mock origin. A handler can answer it as it would one in HTTP/1.1."""

import contextlib

from h2.errors import ErrorCodes
from hyperframe.frame import GoAwayFrame, HeadersFrame

from harness.call import pairs_of
from harness.exchange import Exchange, Request, lines_of
from harness.http2_session import text_of
from harness.server import shut_down


def request_of(connection, stream):
    """`head` is made up, with :authority as Host. `fields` are hpack's tuples, as they came."""
    fields = stream.next_head()
    named = dict(text_of(fields))
    plain = [pair for pair in text_of(fields) if not pair[0].startswith(":")]
    request = Request(connection, f"{named[':method']} {named[':path']} HTTP/2\r\n".encode("latin-1")
                      + lines_of([("host", named[":authority"]), *plain]))
    request.fields = fields
    return request


class Http2Exchange(Exchange):
    """`hang_up` and `stall` concern only the stream; `send` and `reader` are not for it."""

    def __init__(self, origin, sock, session, stream, request):
        super().__init__(origin, sock, None, request)
        self.session = session
        self.stream = stream

    def reply(self, status=200, body=b"", headers=()):
        body = body.encode() if isinstance(body, str) else body
        is_sized = isinstance(body, bytes)
        length = [("content-length", len(body))] if is_sized and status not in (204, 304) else []
        is_last = self.request.method == "HEAD" or body == b""
        self.stream.send_head([(":status", status), *pairs_of(headers), *length], is_last)
        if not is_last:
            for piece in [body] if is_sized else body:
                self.write(piece)
            self.end()

    def inform(self, status, headers=()):
        self.stream.send_head([(":status", status), *pairs_of(headers)])

    def begin(self, status=200, headers=(), length=None):
        self.inform(status, {**dict(headers), **({} if length is None else {"content-length": length})})

    def write(self, piece):
        self.stream.write(piece)

    def end(self, trailers=()):
        self.stream.end(trailers)

    def abort(self, code=ErrorCodes.NO_ERROR):
        self.keeps_alive = False
        self.stream.reset(code)

    def hang_up(self):
        if not self.stream.has_ended:
            self.abort()
        self.keeps_alive = False

    def go_away(self, last_stream):
        """Says that later streams were not processed. Earlier ones can still be answered."""
        self.session.send_frame(GoAwayFrame(last_stream_id=last_stream))

    def disconnect(self):
        shut_down(self.socket)

    def send_any_head(self, fields):
        """A whole response of one frame, which h2 doesn't check."""
        with self.session.acting() as connection:
            block = connection.encoder.encode(fields)
            self.session.send_frame(HeadersFrame(self.stream.id, block, flags=["END_HEADERS", "END_STREAM"]))

    def body_blocks(self):
        yield from self.stream.pieces()
        self.request.trailers = self.stream.trailers

    def _read_to_the_end(self):
        with contextlib.suppress(ConnectionError):
            self.stream.wait_for(lambda: False)
