"""A real Orthanc with its DICOMweb plugin.

It cannot bind to one address, so it runs in a network of its own, behind a relay on the loopback address. Where the
system allows no such network, it still refuses every other machine.
"""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import requests

from support.programs import require_program

PLUGIN = "/usr/share/orthanc/plugins/libOrthancDicomWeb.so"
ISOLATED = ["unshare", "--user", "--map-root-user", "--net"]
USER, PASSWORD = "annotator", "not a secret"
SIGN_IN = {"TUMORLABEL_PACS_USER": USER, "TUMORLABEL_PACS_PASSWORD": PASSWORD}


class Orthanc:
    """Use it in a `with`. It can be stopped and started again, and keeps its studies and its address."""

    def __enter__(self):
        self._folder, self._processes = tempfile.TemporaryDirectory(), []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}/dicom-web"
        settings = {
            "HttpPort": self._port,
            "RemoteAccessAllowed": False,
            "DicomServerEnabled": False,
            "AuthenticationEnabled": True,
            "RegisteredUsers": {USER: PASSWORD},
            "SyncStorageArea": False,
            "StorageDirectory": self._folder.name,
            "Plugins": [PLUGIN],
            "DicomWeb": {"Enable": True, "Root": "/dicom-web/"},
        }
        Path(self._folder.name, "orthanc.json").write_text(json.dumps(settings))
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def start(self):
        orthanc, socat, ip = map(require_program, ("Orthanc", "socat", "ip"))
        commands = [[orthanc, "orthanc.json"]]
        if subprocess.run([*ISOLATED, ip, "link", "set", "lo", "up"], capture_output=True).returncode == 0:
            inner = f"{socat} UNIX-LISTEN:relay,fork,unlink-early TCP:127.0.0.1:{self._port},nodelay"
            commands = [
                [*ISOLATED, "sh", "-c", f"{ip} link set lo up; {inner} & exec {orthanc} orthanc.json"],
                [socat, f"TCP-LISTEN:{self._port},bind=127.0.0.1,fork,reuseaddr,nodelay", "UNIX-CONNECT:relay"],
            ]
        log = Path(self._folder.name, "log")
        with log.open("w") as output:
            options = {"cwd": self._folder.name, "stdout": output, "stderr": output, "start_new_session": True}
            self._processes = [subprocess.Popen(command, **options) for command in commands]
        deadline = time.monotonic() + 120
        while self._processes[0].poll() is None and time.monotonic() < deadline:
            with suppress(requests.ConnectionError):
                self.call("GET", "/system")
                return self
            time.sleep(0.05)
        self.stop()
        raise AssertionError(f"Orthanc did not start:\n{log.read_text()}")

    def stop(self):
        while self._processes:
            process = self._processes.pop()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def call(self, method, path, **options):
        url = f"http://127.0.0.1:{self._port}{path}"
        reply = requests.request(method, url, auth=(USER, PASSWORD), timeout=120, **options)
        reply.raise_for_status()
        return reply

    def add(self, *files):
        for file in files:
            self.call("POST", "/instances", data=file.read_bytes())

    def clear(self):
        for patient in self.call("GET", "/patients").json():
            self.call("DELETE", f"/patients/{patient}")

    def segs(self, folder, patient="*"):
        """Download the SEGs that tumorlabel made, oldest first."""
        query = {"Modality": "SEG", "Manufacturer": "tumorlabel", "PatientID": patient}
        found = self.call("POST", "/tools/find", json={"Level": "Instance", "Query": query}).json()
        tags = {name: self.call("GET", f"/instances/{name}/simplified-tags").json() for name in found}
        for name in found:
            (folder / name).write_bytes(self.call("GET", f"/instances/{name}/file").content)
        return [folder / name for name in sorted(found, key=lambda n: tags[n]["ContentDate"] + tags[n]["ContentTime"])]
