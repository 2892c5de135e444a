import pytest

from benchmarks.board import serve_with_tls


@pytest.fixture(scope="session")
def lan(tmp_path_factory):
    """The real service with TLS, and its address. It is slow to start, so the agent's tests share it."""
    service, address = serve_with_tls(tmp_path_factory.mktemp("service"))
    with service:
        yield service, address
