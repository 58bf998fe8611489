"""A Hugging Face Hub on loopback, with as much of its API as an upload needs."""

import base64
import json
import shutil
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

_COMMIT = "1" * 40


class _Hub(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        repo = f"{self.server.endpoint}/datasets/local/test"
        reply = {"url": repo, "id": "local/test", "sha": _COMMIT, "private": False}
        if "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            reply = {"files": [{"path": file["path"], **mode} for file in json.loads(body)["files"]]}
        elif "/tree/" in self.path:
            folder = self.server.folder
            names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
            reply = [{"type": "file", "path": name, "size": 0, "oid": _COMMIT} for name in names]
        elif "/tag/" in self.path and self.command == "POST":
            shutil.rmtree(tagged := self.server.folder.with_name("tagged"), ignore_errors=True)
            shutil.copytree(self.server.folder, tagged)
        elif "/commit/" in self.path:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    path = self.server.folder / line["value"]["path"]
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(base64.b64decode(line["value"]["content"]))
                elif line["key"] == "deletedFile":
                    (self.server.folder / line["value"]["path"]).unlink()
            reply = {"commitUrl": f"{repo}/commit/{_COMMIT}", "commitOid": _COMMIT}
        content = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub(folder):
    """Yields the endpoint. `folder` holds the repository, and `tagged` beside it the last tagged revision."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.folder, server.endpoint = folder, f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.endpoint
        finally:
            server.shutdown()
