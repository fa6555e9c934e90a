"""How many upstream connections are kept."""

import threading

from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.world import OTHER

CLIENTS = 300


def test_each_of_many_clients_finds_a_connection_to_reuse(keymoat, world):
    all_at_once = threading.Barrier(CLIENTS)

    @world.other.on("/")
    def answer_together(exchange):
        all_at_once.wait(TIMEOUT_S)
        exchange.reply(200, "together")

    with Inside(keymoat, options=["--allow", OTHER]) as inside:
        clients = [inside.http1(OTHER, 80) for _ in range(CLIENTS)]
        for _ in range(2):
            calls = [client.send("/") for client in clients]
            assert [call.response().status for call in calls] == [200] * CLIENTS
    assert len(world.other.connections) == CLIENTS
