"""A stand-in for a judge, as an add-on of mitmproxy. A real one would ask a model about each request."""

from mitmproxy import http


def request(flow):
    if "emails" in flow.request.path:
        flow.response = http.Response.make(403)


def responseheaders(flow):
    flow.response.stream = True
