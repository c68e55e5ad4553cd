"""uvicorn's fast HTTP parser, mended for requests that offer an upgrade or have a long query."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from penchant.server.http.wire import refusal
from penchant.server.limits import MAX_URL_BYTES


class HttpProtocol(HttpToolsProtocol):
    """httptools drops the body after any Upgrade header, and fails on a URL over 64 KiB."""

    url = b""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as stop:
                data = self._head_without_upgrade() + data[stop.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                return self._refuse()

    def on_url(self, url: bytes) -> None:
        super().on_url(url)
        if len(self.url) > MAX_URL_BYTES or self.parser.get_method() == b"CONNECT":
            raise ValueError  # the parser passes it on as an HttpParserError

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            self.url, _, query = self.url.partition(b"#")[0].partition(b"?")
            super().on_headers_complete()  # the request only starts in the loop's next turn
            self.scope["query_string"] = query

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _head_without_upgrade(self) -> bytes:
        """A server may ignore the offer, and answer in the protocol that it was made in."""
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b": ".join(header) for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])

    def _refuse(self) -> None:
        status, cause = 400, "The request is not valid HTTP/1.1. Use http://, and encode the query."
        if len(self.url) > MAX_URL_BYTES:
            status, cause = 414, f"The URL is over {MAX_URL_BYTES:,} bytes. Send it in parts."
        answer = refusal(status, cause, {"Connection": "close"})
        lines = [b"HTTP/1.1 %d " % status, *map(b": ".join, answer.raw_headers), b"", answer.body]
        self.transport.write(b"\r\n".join(lines))
        self.transport.close()
