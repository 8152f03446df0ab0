import pytest

from support.server import LAUNCHERS, Server, write_picture


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """Start each launcher once, when a test first wants it. The stock one splits its arguments at spaces."""
    servers = {}

    def running(launcher):
        if launcher not in servers:
            studies = tmp_path_factory.mktemp(launcher) / ("studies" if launcher == "stock" else "my studies é")
            write_picture(studies / "Jane Doe.png", 0)
            options = ["--access_log"] if launcher == "stock" else []
            servers[launcher] = Server(
                studies, launcher, options=options, env={"TUMORLABEL_HOSTS": "pacs.test"}
            ).start()
        return servers[launcher]

    yield running
    for server in servers.values():
        server.kill()


@pytest.fixture(params=LAUNCHERS)
def server(request, running):
    return running(request.param)


@pytest.fixture
def stock(running):
    return running("stock")


@pytest.fixture
def image(server, request):
    """The id of a picture that is this test's own, and that is added while the server runs."""
    name = f"Jane Doe {abs(hash(request.node.nodeid))}"
    write_picture(server.studies / f"{name}.png", 1)
    return name
