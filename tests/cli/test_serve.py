import socket
import subprocess

import numpy as np
import pytest

from support import scenarios
from support.server import SCRIPTS, Server, numbered_mask, write_picture


def run(*arguments, **more):
    return subprocess.run([SCRIPTS / "tumorlabel", *map(str, arguments)], capture_output=True, text=True, **more)


def test_with_no_studies_it_serves_phantoms_that_last_and_says_what_to_open(tmp_path):
    with Server(None, "tumorlabel", env={"XDG_DATA_HOME": str(tmp_path)}) as server:
        assert f"enter {server.url} " in server.log
        assert server.next_sample("informative", "ann").json()["path"].startswith(str(tmp_path / "tumorlabel"))


def test_it_opens_to_other_machines_only_with_accounts(tmp_path):
    refused = run("serve", tmp_path, "--host", "192.0.2.1")
    assert (refused.returncode, "users add" in refused.stderr) == (2, True)


def test_a_port_in_use_and_missing_studies_get_a_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in run("serve", tmp_path, "--port", taken.getsockname()[1]).stderr
    assert "no folder" in run("serve", tmp_path / "missing", "--port", 0).stderr
    assert not (tmp_path / "missing").exists()


@pytest.mark.skipif(not scenarios.can_unshare(), reason="needs Linux user namespaces")
def test_read_only_studies_work_with_a_workspace(tmp_path):
    studies = write_picture(tmp_path / "studies" / "a.png", 0).parent
    read_only = (*scenarios.OWN_MOUNTS, "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', studies)
    with pytest.raises(AssertionError, match="--workspace DIR"):
        Server(studies, "tumorlabel", wrapper=read_only).start()
    with Server(studies, "tumorlabel", workspace=tmp_path / "work", wrapper=read_only) as server:
        assert server.submit(server.next_sample("first", "ann").json()["id"], numbered_mask(1)).ok


def test_labels_are_listed_and_restored_while_the_server_runs(tmp_path):
    write_picture(tmp_path / "a b.png", 0)
    with Server(tmp_path, "tumorlabel") as server:
        for number in (1, 2):
            server.submit("a b", numbered_mask(number), client_id="ann")
        assert run("labels", "restore", tmp_path, "a b", 1).returncode == 0
        assert np.array_equal(server.label("a b"), numbered_mask(1))
    header, *rows = (line.split("\t") for line in run("labels", "history", tmp_path, "a b").stdout.splitlines())
    assert [row[header.index("action")] for row in rows] == ["submit", "submit", "restore"]
    assert run("labels", "list", tmp_path).stdout.splitlines()[1:] == ["\t".join(rows[-1])]
    (tmp_path / "a b.png").unlink()
    assert len(run("labels", "list", tmp_path, "--detached").stdout.splitlines()) == 4
