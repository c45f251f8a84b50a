"""Downloads, against a mock hub, and cross-checked with huggingface_hub."""

import json
import os
import shutil
import signal
import socket
import subprocess

import pytest
from gguf_files import MIXED, read_mixed
from huggingface_hub import hf_hub_download, scan_cache_dir, snapshot_download
from huggingface_hub.utils import WeakFileLock
from mock_hub import REPO, MockHub, etag
from support import FIXTURES, SAKER, saker, saker_error, saker_json
from tokenizers import Tokenizer, models

WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
FOLDER = "models--" + REPO.replace("/", "--")
PULL = ["pull", "--model", REPO]


def checkpoint(name):
    """The files of a fixture that a download should bring."""
    paths = [*(FIXTURES / name).glob("*config.json"), *(FIXTURES / name).glob("model*")]
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")])).to_str()
    return {path.name: path.read_bytes() for path in paths} | {"tokenizer.json": tokenizer.encode()}


FILES = checkpoint("llama-bias")
UNWANTED = {"README.md": b"# Tiny", "pytorch_model.bin": b"pickle", "other.safetensors": b"x"}
WEIGHTS_HASH = etag(WEIGHTS, FILES[WEIGHTS])


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "home" / "hub"


@pytest.fixture(autouse=True)
def hub(cache, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with MockHub() as mock:
        mock.publish(FILES | UNWANTED)
        monkeypatch.setenv("HF_ENDPOINT", mock.url)
        monkeypatch.setenv("HF_HOME", str(cache.parent))
        monkeypatch.setenv("SAKER_CACHE", str(cache.parents[1] / "packed"))
        yield mock


@pytest.fixture
def no_network():
    """An environment whose hub refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}


def snapshot(cache, revision="main"):
    """The cached files, as huggingface_hub finds them."""
    found = scan_cache_dir(cache)
    assert not found.warnings
    (repo,) = found.repos
    return {file.file_name: file.file_path.read_bytes() for file in repo.refs[revision].files}


def python_options(hub, cache):
    return {"endpoint": hub.url, "cache_dir": cache, "token": False}


def use_weights(**options):
    return saker("bench", "--model", REPO, "--prompt-tokens", 2, "--gen-tokens", 2, **options)


def start_pull():
    return subprocess.Popen([SAKER, *PULL], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def wait_for_lock_notice(process):
    assert any(b"another process" in line for line in process.stderr)


def leave_partial_file(cache, data):
    (cache / FOLDER / "blobs").mkdir(parents=True)
    (cache / FOLDER / "blobs" / f"{WEIGHTS_HASH}.incomplete").write_bytes(data)


def test_python_reuses_what_saker_pulled(hub, cache):
    saker(*PULL)
    assert snapshot(cache) == FILES
    snapshot_download(REPO, **python_options(hub, cache))
    assert snapshot(cache) == FILES | UNWANTED
    assert [len(hub.downloads(name)) for name in FILES] == [1] * len(FILES)


def test_saker_reuses_what_python_pulled(hub, cache):
    snapshot_download(REPO, **python_options(hub, cache))
    hub.requests.clear()
    use_weights()
    assert hub.requests == []


def test_files_are_fetched_when_first_needed(hub, cache):
    assert saker_json("tokenize", "--model", REPO, stdin="abb")["ids"] == [2, 1]
    assert set(snapshot(cache)) == set(FILES) - {WEIGHTS}
    hub.publish(FILES | {"config.json": b"a later commit"})
    use_weights()
    assert snapshot(cache) == FILES
    hub.requests.clear()
    use_weights()
    assert hub.requests == []


def test_shards_are_those_of_the_index(hub, cache):
    files = checkpoint("llama")
    hub.publish(files | UNWANTED)
    saker(*PULL)
    assert snapshot(cache) == files
    next((cache / FOLDER).glob("snapshots/*/model-00002*")).unlink()
    assert "HF_HUB_OFFLINE" in saker_error(*PULL, env={"HF_HUB_OFFLINE": "1"})
    use_weights()
    assert snapshot(cache) == files


def test_a_snapshot_of_unknown_completeness_is_checked_once(hub, cache, no_network):
    for name in set(FILES) - {"generation_config.json"}:
        hf_hub_download(REPO, name, **python_options(hub, cache))
    assert "without generation_config.json" in use_weights(env=no_network).stderr
    use_weights()
    assert snapshot(cache) == FILES
    assert "without" not in use_weights(env=no_network).stderr


def test_pull_refreshes_and_keeps_unchanged_blobs(hub, cache):
    saker(*PULL)
    newer = FILES | {"chat_template.jinja": b"{{ messages }}"}
    hub.publish(newer)
    hub.faults["chat_template.jinja"] = [404]
    assert "404" in saker_error(*PULL)
    assert snapshot(cache) == FILES
    saker(*PULL)
    assert snapshot(cache) == newer
    assert len(hub.downloads(WEIGHTS)) == 1


def test_pull_repairs_a_cut_off_file(cache):
    saker(*PULL)
    os.truncate(cache / FOLDER / "blobs" / WEIGHTS_HASH, 100)
    saker(*PULL)
    assert snapshot(cache) == FILES


def test_revisions(hub, cache):
    other = FILES | {"generation_config.json": b"{}"}
    commit = hub.publish(other, "refs/pr/1")
    saker("pull", "--model", f"{REPO}@refs/pr/1")
    assert snapshot(cache, "refs/pr/1") == other
    hub.requests.clear()
    saker("tokenize", "--model", f"{REPO}@{commit}", stdin="a")
    assert hub.requests == []


@pytest.mark.parametrize(
    ("variable", "below"),
    [
        ("HF_HUB_CACHE", "."),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HOME", ".cache/huggingface/hub"),
    ],
)
def test_cache_location(tmp_path, variable, below):
    saker(
        *PULL, env={"HF_HOME": "", "XDG_CACHE_HOME": "", "HOME": tmp_path / "x", variable: tmp_path}
    )
    assert snapshot(tmp_path / below) == FILES


@pytest.mark.parametrize(
    "faults", [[503, 429], ["cut", "cut"], ["cut", "no ranges"], ["stall"], ["corrupt"]], ids=str
)
def test_passing_faults_are_overcome(hub, cache, faults):
    hub.faults[WEIGHTS] = list(faults)
    saker(*PULL, env={"HF_HUB_DOWNLOAD_TIMEOUT": 1 if "stall" in faults else 60})
    assert snapshot(cache) == FILES
    assert hub.faults[WEIGHTS] == []
    if faults[0] in ("cut", "stall"):
        assert hub.downloads(WEIGHTS)[1].range == f"bytes={len(FILES[WEIGHTS]) // 2}-"


@pytest.mark.parametrize(
    ("partial", "ranges"),
    [
        (FILES[WEIGHTS][:1000], ["bytes=1000-"]),
        (FILES[WEIGHTS], []),
        (FILES[WEIGHTS] + b"more", [None]),
        (b"wrong", ["bytes=5-", None]),
    ],
    ids=["part", "whole", "too long", "wrong"],
)
def test_a_partial_file_is_resumed(hub, cache, partial, ranges):
    leave_partial_file(cache, partial)
    saker(*PULL)
    assert snapshot(cache) == FILES
    assert [request.range for request in hub.downloads(WEIGHTS)] == ranges


@pytest.mark.parametrize("name", [WEIGHTS, "config.json"])
@pytest.mark.parametrize(("fault", "words"), [("corrupt", "checksum"), ("too long", "longer")])
def test_damaged_content_is_never_used(hub, cache, name, fault, words):
    hub.faults[name] = [fault] * 2
    line = saker_error(*PULL)
    assert name in line
    assert words in line
    assert not (cache / FOLDER / "blobs" / etag(name, FILES[name])).exists()
    assert not (cache / FOLDER / "refs").exists()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_pull_is_finished_by_the_next(hub, cache, ending):
    hub.faults[WEIGHTS] = ["stall"]
    with start_pull() as process:
        assert hub.stalled.wait(60)
        process.send_signal(ending)
        assert process.wait(60) != 0
    assert not list(cache.glob(f"*/snapshots/*/{WEIGHTS}"))
    saker(*PULL)
    assert snapshot(cache) == FILES


def test_two_processes_download_once(hub, cache):
    hub.faults[WEIGHTS] = ["stall"]
    with start_pull() as first:
        assert hub.stalled.wait(60)
        with start_pull() as second:
            wait_for_lock_notice(second)
            hub.released.set()
            assert (first.wait(60), second.wait(60)) == (0, 0)
    assert snapshot(cache) == FILES
    assert len(hub.downloads(WEIGHTS)) == 1


def test_the_lock_of_huggingface_hub_is_respected(hub, cache):
    (cache / ".locks" / FOLDER).mkdir(parents=True)
    with WeakFileLock(cache / ".locks" / FOLDER / f"{WEIGHTS_HASH}.lock"):
        process = start_pull()
        wait_for_lock_notice(process)
        assert hub.downloads(WEIGHTS) == []
    process.communicate(timeout=60)
    assert snapshot(cache) == FILES


def test_a_gated_repo_needs_the_token_and_storage_never_sees_it(hub, cache):
    hub.token = "hf_example"
    assert all(words in saker_error(*PULL) for words in ["gated", "set HF_TOKEN"])
    assert "has access" in saker_error(*PULL, env={"HF_TOKEN": "hf_wrong"})
    assert "one word" in saker_error(*PULL, env={"HF_TOKEN": "hf_example\nsecond line"})
    assert not cache.exists()
    hub.requests.clear()
    saker(*PULL, env={"HF_TOKEN": hub.token})
    shutil.rmtree(cache)
    (cache.parent / "token").write_text(hub.token + "\n")
    saker(*PULL)
    assert snapshot(cache) == FILES
    seen = {(request.to_storage, request.authorization) for request in hub.requests}
    assert seen == {(False, "Bearer hf_example"), (True, None)}


def test_refusals_are_explained(hub, cache, no_network):
    assert "test-org/other was not found" in saker_error("pull", "--model", "test-org/other")
    assert "no revision 'v9'" in saker_error("pull", "--model", f"{REPO}@v9")
    assert "cannot reach" in saker_error(*PULL, env=no_network)
    assert "HF_ENDPOINT" in saker_error(*PULL, env={"HF_ENDPOINT": "127.0.0.1"})
    hub.publish(UNWANTED | {"config.json": b"{}"})
    assert "no safetensors" in saker_error(*PULL)
    hub.publish({WEIGHTS: b"x"})
    assert "no config.json" in saker_error(*PULL)
    hub.requests.clear()
    assert "HF_HUB_OFFLINE" in saker_error(*PULL, env={"HF_HUB_OFFLINE": "True"})
    assert hub.requests == []
    assert not cache.exists()


@pytest.mark.parametrize(
    ("headers", "words"),
    [
        ({"X-Linked-Size": 10**15}, "disk space"),
        ({"X-Linked-Etag": '"../../outside"'}, "checksum"),
        ({"Location": f"/{REPO}/resolve/main/config.json"}, "redirects"),
        ({"Location": "file:no-such-file"}, "not https"),
    ],
)
def test_unusable_redirects_are_refused(hub, tmp_path, headers, words):
    hub.headers = headers
    assert words in saker_error(*PULL)
    assert not list(tmp_path.rglob("outside*"))


def test_names_from_the_server_stay_inside_the_cache(hub, tmp_path):
    index = json.dumps({"weight_map": {"w": "../../../../outside"}}).encode()
    hub.publish({"config.json": b"{}", INDEX: index})
    assert "same folder" in saker_error(*PULL)
    hub.commits["../../../outside"] = FILES
    hub.refs["main"] = "../../../outside"
    assert "no commit" in saker_error(*PULL)
    assert not list(tmp_path.rglob("outside*"))


def test_list_and_remove(cache, tmp_path):
    assert REPO not in saker("list").stdout
    saker(*PULL)
    assert REPO in saker("list").stdout
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes").write_text("kept")
    (cache / FOLDER / "link").symlink_to(tmp_path / "mine")
    saker("rm", "--model", REPO)
    assert not scan_cache_dir(cache).repos
    assert (tmp_path / "mine" / "notes").read_text() == "kept"
    assert REPO in saker_error("rm", "--model", REPO)


# GGUF


@pytest.fixture
def ggufs(hub, tmp_path):
    """Publishes a whole model, a split one in a folder, and files that must be passed over."""
    read_mixed().write(tmp_path / "tiny-Q8_0.gguf", tensors_a_part=12)
    files = {f"Q8_0/{path.name}": path.read_bytes() for path in sorted(tmp_path.glob("*.gguf"))}
    files["Tiny-1.5B.q4_k_m.gguf"] = MIXED.read_bytes()
    others = ["mmproj-Q4_K_M", "tiny-UD-Q4_K_M", "tiny-BF16", "../tiny-F16", "a-Q2_K", "b-Q2_K"]
    hub.publish(files | {f"{name}.gguf": name.encode() for name in others})
    return files


def use_gguf(tag, **options):
    return saker(
        "run", "--model", f"{REPO}:{tag}", "--raw", "--max-tokens", 1, stdin="a", **options
    )


def test_a_tag_brings_its_gguf_file_alone(ggufs, hub, cache):
    path = saker_json("pull", f"{REPO}:Q4_K_M")["path"]
    name = "Tiny-1.5B.q4_k_m.gguf"
    assert snapshot(cache) == {name: ggufs[name]}
    assert path == hf_hub_download(REPO, name, local_files_only=True, cache_dir=cache)
    hub.requests.clear()
    use_gguf("q4_k_m@main")
    assert not hub.requests


def test_a_split_gguf_in_a_folder(ggufs, cache):
    offline = {"HF_HUB_OFFLINE": 1}
    saker("tokenize", "--model", f"{REPO}:Q8_0")
    assert list(snapshot(cache)) == ["tiny-Q8_0-00001-of-00002.gguf"]
    assert not saker_json("list")["models"][0]["has_weights"]
    assert "not all of it" in use_gguf("Q8_0", env=offline, status=1).stderr
    use_gguf("Q8_0")
    assert set(snapshot(cache).values()) == {data for name, data in ggufs.items() if "/" in name}
    use_gguf("Q8_0", env=offline)


def test_a_gguf_that_python_fetched_works_offline(ggufs, hub, cache, no_network):
    hf_hub_download(REPO, "Tiny-1.5B.q4_k_m.gguf", **python_options(hub, cache))
    use_gguf("Q4_K_M", env=no_network)


@pytest.mark.parametrize("tag", ["", ":Q4_K", ":F16"])
def test_an_absent_tag_lists_those_there_are(ggufs, tag):
    assert saker_error("pull", REPO + tag).endswith(" Q8_0, q4_k_m, UD-Q4_K_M, BF16, Q2_K")


def test_a_tag_that_fits_two_models_needs_the_file_s_name(ggufs, cache):
    assert ":a-Q2_K or :b-Q2_K" in saker_error("pull", f"{REPO}:Q2_K", status=2)
    saker("pull", f"{REPO}:b-Q2_K")
    assert list(snapshot(cache)) == ["b-Q2_K.gguf"]


def test_ggufs_are_listed_and_removed_by_tag(ggufs, cache):
    use_gguf("Q4_K_M")
    use_gguf("Q8_0")

    def listed():
        listing = saker_json("list")
        tags = [model["tags"] for model in listing["models"]]
        return tags, sorted({entry["model"] for entry in listing["packed"]})

    assert listed() == (["Q8_0, q4_k_m"], [f"{REPO}:Q8_0", f"{REPO}:q4_k_m"])
    freed = saker_json("rm", f"{REPO}:q8_0")["freed_bytes"]
    assert freed > 1.9 * len(MIXED.read_bytes())  # the download and its repacked form
    assert listed() == (["q4_k_m"], [f"{REPO}:q4_k_m"])
    assert len(snapshot(cache)) == len(list((cache / FOLDER / "blobs").iterdir())) == 1
    assert "nothing of it is cached" in saker_error("rm", f"{REPO}:Q8_0")
    saker("rm", REPO)
    assert listed() == ([], [])


@pytest.mark.parametrize("name", ["llama", "mlx-4"])
def test_an_adapter_is_downloaded(hub, no_network, name):
    call = ["info", "--model", FIXTURES / name, "--adapter", REPO]
    assert "is no adapter: it has no adapter_config.json" in saker_error(*call)
    files = (FIXTURES / "adapters" / name).glob("adapter*")
    hub.publish({path.name: path.read_bytes() for path in files} | UNWANTED)
    saker("pull", "--if-missing", *call[1:])
    assert f"adapter: {REPO}, " in saker(*call, env=no_network).stderr
