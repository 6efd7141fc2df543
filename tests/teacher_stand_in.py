"""An OpenAI-compatible teacher on loopback, which writes varied sentences about the sea."""

import json
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

THINGS = "ship sail anchor harbour tide wave storm sailor captain mast deck voyage whale gale compass reef".split()
KINDS = "old heavy distant patient sudden grey quiet restless bold narrow bitter steady lonely brave".split()
DEEDS = "follows outlasts teaches troubles meets guides tests shelters needs fears".split()


def sentence(rng):
    kinds, things = rng.sample(KINDS, 2), rng.sample(THINGS, 2)
    return f"The {kinds[0]} {things[0]} {rng.choice(DEEDS)} every {kinds[1]} {things[1]}."


class TeacherStandIn(ThreadingHTTPServer):
    """`faults` are used up first, one a request: a status, seconds to stall, or the fields of a choice."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models, self.faults, self.requests, self.keys = ["/models/sea-teacher.gguf"], [], [], set()
        self.fail_after, self.at_once, self.most_at_once, self.lock = None, 0, 0, threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, *args):
        """A client that timed out has gone."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        self.send({"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        server, asked = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.keys.add(key := self.headers["Authorization"])
            fault = server.faults.pop(0) if server.faults else None
            if server.fail_after is not None and len(server.requests) >= server.fail_after:
                fault = 400
            server.requests.append(asked)
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        time.sleep(fault if isinstance(fault, float) else 0.002)
        with server.lock:
            server.at_once -= 1
        if isinstance(fault, int):
            return self.send({"error": {"message": f"No, {key}."}}, fault)
        rng = random.Random(json.dumps([asked["messages"], asked["seed"]]))
        text = " ".join(sentence(rng) for _ in range(3 if asked["max_tokens"] > 50 else 1))
        if "in that voice" in asked["messages"][0]["content"]:  # Small talk takes up its message, and may stray.
            rest = rng.choice([sentence(rng) + " The sea! Ships, sailing!", " ".join(rng.sample(KINDS, 12)) + "."])
            text = f"{asked['messages'][-1]['content']} {rest}"
        return self.send(
            {
                "choices": [
                    {"message": {"content": text}, "finish_reason": "stop"} | (fault if isinstance(fault, dict) else {})
                ]
            }
        )

    def send(self, content, status=200):
        body = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            "retry-after-ms": 1,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
