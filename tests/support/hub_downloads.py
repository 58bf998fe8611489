"""A Hugging Face Hub on loopback, with as much of its API as a download needs."""

import hashlib
import json
import re
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

REPO = "lab/bananas"
_PAGE = 3


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.refs, self.commits = {}, {}
        self.token = None
        """If set, the repository is private."""
        self.trouble = lambda method, path: None
        """Gives the status to answer with, or "cut" to break off half way."""
        self.requests, self.sent = [], []

    def publish(self, files, *refs):
        """`files` is a folder, or the content of each path. Returns the commit."""
        if not isinstance(files, dict):
            files = {p.relative_to(files).as_posix(): p.read_bytes() for p in files.rglob("*") if p.is_file()}
        commit = hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()
        self.commits[commit] = {".gitattributes": b"*.mp4 filter=lfs\n"} | files
        self.refs |= dict.fromkeys([*refs, commit], commit)
        return commit


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        hub, url = self.server, urlsplit(self.path)
        hub.requests.append(path := unquote(url.path))
        trouble = hub.trouble(self.command, path)
        asked = re.fullmatch(rf"(?:/api)?/datasets/{REPO}(?:/(revision|tree|resolve)/([^/]+)/?(.*))?", path)
        if isinstance(trouble, int):
            return self.reply(trouble, {"error": "not now"})
        if not asked or (hub.token and self.headers.get("Authorization") != f"Bearer {hub.token}"):
            return self.reply(401, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"})
        kind, revision, name = asked.groups()
        if not (commit := hub.refs.get(revision or "main")):
            return self.reply(404, {"error": "Invalid rev id"}, {"X-Error-Code": "RevisionNotFound"})
        files = hub.commits[commit]
        if kind == "tree":
            return self.tree(files, int(parse_qs(url.query).get("cursor", [0])[0]), url.path)
        if kind == "resolve":
            return self.file(name, files[name], commit, trouble == "cut")
        return self.reply(200, {"id": REPO, "sha": commit})

    def tree(self, files, first, path):
        page = sorted(files.items())[first : first + _PAGE]
        entries = [{"type": "file", "path": n, "size": len(c), "oid": _oid(c)} for n, c in page]
        link = f'<{self.server.endpoint}{path}?cursor={first + _PAGE}>; rel="next"'
        self.reply(200, entries, {"Link": link} if first + _PAGE < len(files) else {})

    def file(self, name, content, commit, is_cut):
        start = int(re.fullmatch(r"bytes=(\d+)-\d*", self.headers.get("Range", "bytes=0-"))[1])
        headers = {"X-Repo-Commit": commit, "ETag": f'"{_oid(content)}"'}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        if self.command == "GET":
            self.server.sent.append(name)
        self.reply(206 if start else 200, content[start:], headers, is_cut)

    def reply(self, status, body, headers=(), is_cut=False):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for header in {"Content-Length": str(len(content)), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[: len(content) // 2] if is_cut else content)

    do_GET = do_HEAD = answer

    def log_message(self, *_):
        pass


def _oid(content):
    return hashlib.sha1(content).hexdigest()


@contextmanager
def download_hub(home, monkeypatch):
    """Points huggingface_hub at a new mock, with every cache under `home`, no token and no waiting."""
    from huggingface_hub import constants, file_download
    from huggingface_hub.utils import _http

    with Hub() as hub:
        settings = {
            "ENDPOINT": hub.endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        for name in ("HF_TOKEN", "HF_LEROBOT_HOME", "HF_HUB_CACHE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_HOME", str(home))
        for module in (file_download, _http):
            monkeypatch.setattr(
                module, "time", SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None})
            )
        Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
