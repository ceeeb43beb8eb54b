"""Models by name, from a local stand-in for the Hugging Face hub."""

import hashlib
import http.server
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import treadle as td
from llm_files import LLAMA, llm_output, run_llm, write_folder

pytestmark = pytest.mark.runs_on("cpu")

GREEDY = ("--prompt", "The fox", "--tokens", 5, "--temperature", 0)


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves the folder as owner/model. As on the hub, weights are behind a redirection."""

    server: Any

    def do_HEAD(self) -> None:
        hub, name = self.server, self.path.rsplit("/", 1)[1]
        file, is_stored = hub.folder / name, self.path.startswith("/storage/")
        hub.tokens.add(self.headers["Authorization"])
        exists = file.exists() and (is_stored or self.path.startswith("/owner/model/resolve/"))
        content = file.read_bytes() if exists else b""
        moves = exists and not is_stored and file.suffix != ".json"
        self.send_response(302 if moves else 200 if exists else hub.absent)
        if hub.commit and not is_stored:
            self.send_header("X-Repo-Commit", hub.commit)
            self.send_header("X-Linked-Etag" if moves else "ETag", f'"{hashlib.sha1(content).hexdigest()}"')
        self.send_header("Location", f"/storage/{name}")
        self.send_header("Content-Length", "0" if moves else str(len(content)))
        self.end_headers()
        if self.command == "GET" and exists and not moves:
            hub.sent.append(name)
            self.wfile.write(content[: hub.most])

    do_GET = do_HEAD

    def log_message(self, *_: Any) -> None:
        pass


@pytest.fixture
def hub(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Any]:
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        folder = write_folder(tmp_path / "served", LLAMA, shards=2)
        vars(server).update(folder=folder, commit="a" * 40, absent=404, most=None, sent=[], tokens=set())
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "HF_TOKEN_PATH"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("absent", "commit"), [(404, "a" * 40), (403, None)])
def test_a_name_is_fetched_once(
    hub: Any, absent: int, commit: str | None, monkeypatch: pytest.MonkeyPatch
) -> None:
    hub.absent, hub.commit, expected = absent, commit, llm_output(hub.folder, *GREEDY)
    assert [llm_output(Path("owner/model"), *GREEDY) for _ in range(2)] == [expected] * 2
    assert sorted(hub.sent) == sorted(file.name for file in hub.folder.iterdir())
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert llm_output(Path("owner/model"), *GREEDY) == expected
    assert (
        b"the cache lacks its config.json, and HF_HUB_OFFLINE" in run_llm(Path("owner/other"), *GREEDY).stderr
    )


def test_a_new_commit_brings_only_what_changed_with_progress_and_the_token(
    hub: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("HF_TOKEN", "made-up")
    td.llm.fetch("owner/model")
    hub.commit, hub.sent[:], seen = "b" * 40, [], []
    (hub.folder / "generation_config.json").write_text("{}")
    assert td.llm.fetch("owner/model", progress=lambda *state: seen.append(state)).name == hub.commit
    assert (hub.sent, seen[-1], hub.tokens) == (
        ["generation_config.json"],
        ("generation_config.json", 2, 2),
        {"Bearer made-up"},
    )


def test_one_gguf_file_is_fetched_with_its_other_parts(hub: Any) -> None:
    td.llm.Model(hub.folder).save(hub.folder / "m.gguf", shard_bytes=300_000)
    assert td.llm.load("owner/model@v1/m-00002-of-00002.gguf").family == "llama"


def test_a_download_that_is_cut_or_stopped_leaves_nothing(hub: Any, tmp_path: Path) -> None:
    hub.most = 100
    with pytest.raises(td.errors.FileError, match=r"config\.json: the download failed"):
        td.llm.fetch("owner/model")
    hub.most = None
    with pytest.raises(ZeroDivisionError):
        td.llm.fetch("owner/model", progress=lambda *_: 1 / 0)
    assert [file.name for file in (tmp_path / "home").rglob("*") if file.is_file()] == ["main"]


def test_an_unknown_name_and_a_shard_elsewhere_are_refused(hub: Any) -> None:
    with pytest.raises(FileNotFoundError, match="owner/other: no such path, and the hub answered 404"):
        td.llm.fetch("owner/other")
    (hub.folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../a.safetensors"}}')
    with pytest.raises(td.errors.FormatError, match="a shard's name"):
        td.llm.fetch("owner/model")


@pytest.mark.slow
def test_huggingface_hub_finds_what_was_fetched(hub: Any, tmp_path: Path) -> None:
    import huggingface_hub

    path, cache = td.llm.fetch("owner/model"), tmp_path / "home/hub"
    assert huggingface_hub.try_to_load_from_cache("owner/model", "config.json", cache) == str(
        path / "config.json"
    )
    assert huggingface_hub.scan_cache_dir(cache).warnings == []
