"""What users are told when a Hub on loopback says no."""

import hub_stand_in
import pytest
from hub_stand_in import HubStandIn, Repo

from plato_fiction import InputError, load_model
from plato_fiction.hub import push


@pytest.fixture
def refuse(tmp_path, monkeypatch, tiny_checkpoint):
    """A Hub that holds me/sea. The function has it refuse the requests whose path holds some text."""
    monkeypatch.setattr("time.sleep", lambda seconds: None)

    def refuse(text, *answer):
        def handle(request):
            if text not in request.path:
                return hub_stand_in._Handler.do_GET(request)
            request.rfile.read(int(request.headers.get("Content-Length", 0)))
            status, message, code = answer
            return request.send({"error": message}, status, {"X-Error-Code": code, "X-Error-Message": message})

        methods = {f"do_{method}": handle for method in ("GET", "HEAD", "POST", "PUT")}
        hub.RequestHandlerClass = type("Refusing", (hub_stand_in._Handler,), methods)
        return hub

    with HubStandIn(tmp_path) as hub:
        hub.patch(monkeypatch)
        hub.repos["me/sea"] = Repo(True, {file.name: file.read_bytes() for file in tiny_checkpoint.iterdir()})
        yield refuse


@pytest.mark.parametrize("file", ["/resolve/", "model.safetensors"])
def test_a_gated_model_gives_its_link(refuse, file):
    hub = refuse(file, 403, "Your request awaits review", "GatedRepo")
    with pytest.raises(InputError, match=f"gated. Ask for access at {hub.url}/me/sea .*hf auth login.*awaits review"):
        load_model("me/sea")


@pytest.mark.parametrize(
    ("status", "code", "passes"),
    [(403, "", False), (404, "RepoNotFound", False), (451, "", False), (429, "", True), (503, "", True)],
)
def test_a_download_keeps_the_hubs_words_and_says_to_try_again_only_if_that_can_help(refuse, status, code, passes):
    refuse("me/sea", status, "The reason", code)
    with pytest.raises(InputError, match=f"{status}: The reason") as caught:
        load_model("me/sea")
    assert ("again" in str(caught.value)) == passes and "\n" not in str(caught.value)


@pytest.mark.parametrize("step", ["/commit/", "/objects/batch"])
@pytest.mark.parametrize(("status", "passes"), [(400, False), (403, False), (413, False), (503, True)])
def test_so_does_an_upload(refuse, tiny_checkpoint, step, status, passes):
    refuse(step, status, "The reason", "")
    with pytest.raises((InputError, OSError), match="The reason") as caught:
        push(tiny_checkpoint, "me/sky")
    assert ("Try again" in str(caught.value)) == passes
