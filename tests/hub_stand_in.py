"""A Hub on loopback: enough of its HTTP API for the real clients to create, upload to and load from repositories.

with HubStandIn(tmp_path) as hub:
    subprocess.run(["plato-fiction", "push", "out", "me/model"], env=hub.environment())
    hub.repos["me/model"].files
"""

import base64
import hashlib
import json
import os
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

TOKEN, USER = "hf_stand_in_token", "me"
_API = re.compile(r"/api/(model|dataset)s/([^/]+/[^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?")
_DOWNLOAD = re.compile(r"/(?:(dataset)s/)?([^/]+/[^/]+)/(resolve)/([^/]+)/(.+)")


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)
    commits: int = 0
    branches: dict = field(default_factory=dict)

    @property
    def sha(self):
        return hashlib.sha1(f"{id(self)} {self.commits} {sorted(self.files)}".encode()).hexdigest()

    @property
    def metadata(self):
        return _metadata(self.files.get("README.md", b"").decode())


class HubStandIn(ThreadingHTTPServer):
    """`repos` maps "owner/name" and "datasets/owner/name" to a Repo. Commits fail while `failing` is true."""

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.home, self.repos, self.large_files, self.failing = home, {}, {}, False
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def environment(self, token=TOKEN):
        """For a new process: it talks only to this Hub, and has its own cache and login."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        own = {"HF_ENDPOINT": self.url, "HF_HOME": str(self.home), "HF_TOKEN": token or "", "NO_PROXY": "127.0.0.1"}
        return (
            kept | own | {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        )

    def patch(self, monkeypatch, token=TOKEN):
        """The same for clients that this process makes from now on. transformers keeps one of its own."""
        from huggingface_hub import constants

        monkeypatch.setenv("HF_TOKEN", token or "")
        for name, value in {
            "ENDPOINT": self.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": self.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(self.home / "hub"),
            "HF_TOKEN_PATH": str(self.home / "token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
        }.items():
            monkeypatch.setattr(constants, name, value)


def _metadata(card):
    found = re.match(r"---\n(.*?)\n---", card, re.DOTALL)
    return yaml.safe_load(found[1]) if found else {}


def _entry(name, content):
    return {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/api/validate-yaml":
            _metadata(json.loads(self.body)["content"])
            return self.send({})
        if path.endswith(".git/info/lfs/objects/batch"):
            return self.large_file(path)
        if path in ("/api/repos/create", "/api/whoami-v2"):
            return self.create() if self.known else self.refuse(401, "Invalid credentials")
        if not (found := _API.fullmatch(path) or _DOWNLOAD.fullmatch(path)):
            return self.refuse(404, "No such route", "RepoNotFound")
        kind, name, action, revision, rest = found.groups()
        repo = self.server.repos.get(f"datasets/{name}" if kind == "dataset" else name)
        if repo is None or (repo.private and not self.known):
            return self.refuse(404, "Repository not found", "RepoNotFound")
        if action == "branch":
            repo.branches.setdefault(revision, Repo(repo.private, dict(repo.files)))
            return self.send({})
        repo = repo.branches.get(revision, repo)
        if action in ("preupload", "commit"):
            return getattr(self, action)(repo, name) if self.known else self.refuse(401, "Invalid credentials")
        return self.read(repo, name, action, rest)

    do_HEAD = do_POST = do_PUT = do_GET

    def create(self):
        if not self.body:
            return self.send({"name": USER})
        asked = json.loads(self.body)
        name = f"{asked.get('organization') or USER}/{asked['name']}"
        key = f"datasets/{name}" if asked.get("type") == "dataset" else name
        status = 409 if key in self.server.repos else 200
        self.server.repos.setdefault(key, Repo(private=asked.get("visibility") == "private"))
        return self.send({"url": f"{self.server.url}/{key}"}, status)

    def read(self, repo, name, action, rest):
        if action in (None, "revision"):
            siblings = [{"rfilename": file} for file in repo.files]
            tags = repo.metadata.get("tags", [])
            return self.send({"id": name, "sha": repo.sha, "private": repo.private, "siblings": siblings, "tags": tags})
        if action == "tree":
            inside = [_entry(*file) for file in repo.files.items() if file[0].startswith(rest and f"{rest}/")]
            if inside or not rest:
                return self.send(inside)
        if action == "resolve" and rest in repo.files:
            etag = f'"{hashlib.sha1(repo.files[rest]).hexdigest()}"'
            return self.send(repo.files[rest], headers={"ETag": etag, "X-Repo-Commit": repo.sha})
        return self.refuse(404, "Entry not found", "EntryNotFound")

    def preupload(self, repo, name):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith((".parquet", ".safetensors")) else "regular" for path in paths}
        self.send({"files": [{"path": path, "uploadMode": modes[path], "shouldIgnore": False} for path in paths]})

    def large_file(self, path):
        if self.command == "PUT":
            self.server.large_files[hashlib.sha256(self.body).hexdigest()] = self.body
            return self.send({})
        upload = {"actions": {"upload": {"href": self.server.url + path}}}
        return self.send({"transfer": "basic", "objects": [file | upload for file in json.loads(self.body)["objects"]]})

    def commit(self, repo, name):
        if self.server.failing:
            return self.refuse(400, "Storage is full")
        for line in map(json.loads, self.body.splitlines()):
            if line["key"] == "file":
                repo.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "lfsFile":
                repo.files[line["value"]["path"]] = self.server.large_files[line["value"]["oid"]]
            elif line["key"] == "deletedFile":
                del repo.files[line["value"]["path"]]
        repo.commits += 1
        return self.send({"commitUrl": f"{self.server.url}/{name}/commit/{repo.sha}", "commitOid": repo.sha})

    def refuse(self, status, message, code=""):
        self.send({"error": message}, status, {"X-Error-Code": code})

    def send(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
