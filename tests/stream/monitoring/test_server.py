import psutil
import pytest

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.monitoring.server import serving
from tests.faults.process import get, total


def test_readiness_waits_for_an_assignment_and_liveness_follows_progress():
    now = [0]
    monitor = Monitor(60, lambda: now[0])
    with serving(monitor, port=0) as port:

        def state():
            page = get(port, "/metrics")[1]
            gauges = total(page, "fraudscore_stalled"), total(page, "fraudscore_ready")
            return get(port, "/healthz")[0], get(port, "/readyz")[0], *gauges

        assert state() == (200, 503, 0, 0)
        monitor.assigned([])
        assert state() == (200, 200, 0, 1)
        now[0] = 61
        assert state() == (503, 503, 1, 0)
        monitor.progressed()
        assert state() == (200, 200, 0, 1)
        monitor.unassigned()
        assert state() == (200, 503, 0, 0)
        assert get(port, "/tables")[0] == 404


def test_a_long_recovery_is_progress_but_recovering_over_and_over_is_not():
    now = [0]
    monitor = Monitor(60, lambda: now[0])

    def healthy_after_recovering():
        monitor.unassigned()
        for _ in range(10):
            now[0] += 30
            monitor.progressed()
        monitor.assigned([0])
        return monitor.health.stall() is None

    assert [healthy_after_recovering() for _ in range(3)] == [True, True, False]
    monitor.progressed()
    assert healthy_after_recovering()


def test_two_servers_take_two_ports_on_loopback():
    with serving(Monitor()) as first, serving(Monitor()) as second:
        listening = {each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"}
        assert first != second and {("127.0.0.1", first), ("127.0.0.1", second)} <= listening


def test_a_named_port_that_is_taken_is_an_error():
    with (
        serving(Monitor(), port=0) as port,
        pytest.raises(FraudscoreError, match=f"port {port}: Address already in use"),
        serving(Monitor(), port=port),
    ):
        pass
