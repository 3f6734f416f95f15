"""A miniature CIFAR-10, served on loopback by a server that misbehaves on request."""

import hashlib
import io
import os
import pickle
import tarfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from deep_prototypes.data import catalog, cifar, download, transfer
from deep_prototypes.data.dataset import Split, digest
from deep_prototypes.errors import InputError

IMAGES = np.random.default_rng(0).integers(256, size=(6, 10, 32, 32, 3), dtype=np.uint8)
LABELS = np.tile(np.arange(10), (6, 1))
TRAIN, TEST = (f"/{part}-00000-of-00001.parquet" for part in ("train", "test"))
BUDGET = 10**9  # bytes that the server sends before it fails


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def batch(images, labels):
    return pickle.dumps({"data": images.transpose(0, 3, 1, 2).reshape(10, -1), "labels": labels.tolist()})


def archive(**extra):
    files = dict(zip(cifar.FILES["cifar10"], map(batch, IMAGES, LABELS, strict=True), strict=True))
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in ({f"cifar-10-batches-py/{k}": v for k, v in files.items()} | extra).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def parquet(batches, label="label"):
    cells = []
    for image in np.concatenate(IMAGES[batches]):
        Image.fromarray(image).save(png := io.BytesIO(), "png")
        cells.append({"bytes": png.getvalue(), "path": None})
    pq.write_table(pa.table({"img": cells, label: LABELS[batches].ravel()}), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def site(tmp_path, monkeypatch):
    np.save(votes := io.BytesIO(), 50 * np.eye(10, dtype=np.int64))
    pages, asked = {"/cifar.tar.gz": archive(), "/votes.npy": votes.getvalue()}, []

    host = SimpleNamespace(resumes=True, cut_after=None, budget=BUDGET)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            page = pages.get(self.path)
            if page is None:
                return self.send_error(404)
            if isinstance(page, str):
                self.send_response(302)
                self.send_header("Location", page)
                return self.end_headers()
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if host.resumes else 0
            if start >= len(page):
                return self.send_error(416)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(page) - start)
            self.end_headers()
            sent = page[start:][: host.cut_after][: max(0, host.budget)]
            host.budget -= len(sent)
            with suppress(ConnectionError):
                self.wfile.write(sent)

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url, folder = f"http://127.0.0.1:{server.server_port}", tmp_path / "data"
    parts = {"train": slice(5), "test": slice(5, 6)}
    hashes = {
        f"{part}_{kind}": digest(array[rows])
        for part, rows in parts.items()
        for kind, array in (("images", IMAGES), ("labels", LABELS))
    }
    monkeypatch.setenv("DEEP_PROTOTYPES_DATA", str(folder))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(
        download, "ARCHIVES", {"cifar10": (f"{url}/cifar.tar.gz", sha256(pages["/cifar.tar.gz"]))}
    )
    monkeypatch.setattr(download, "VOTES_URL", f"{url}/votes.npy")
    monkeypatch.setattr(download, "PARQUET_URLS", dict.fromkeys(cifar.FOLDERS, url + "/{}"))
    monkeypatch.setattr(cifar, "VOTES_SHA256", sha256(pages["/votes.npy"]))
    monkeypatch.setattr(cifar, "HASHES", {"cifar10": hashes})
    monkeypatch.setattr(cifar, "TRAIN_BATCH_HASHES", tuple(map(digest, IMAGES[:5])))
    vars(host).update(pages=pages, asked=asked, folder=folder, batches=folder / "cifar-10-batches-py")
    yield host
    server.shutdown()
    server.server_close()


def assert_loads():
    data = catalog.load("cifar10")
    np.testing.assert_array_equal(data.test.images, IMAGES[5])
    assert data.judgments.sum() == 500


def test_the_first_use_downloads_through_a_redirect_and_the_second_does_not(site):
    site.pages["/moved"], site.pages["/cifar.tar.gz"] = site.pages["/cifar.tar.gz"], "/moved"
    assert_loads()
    assert_loads()
    download.fetch("cifar10")
    assert site.asked == [TRAIN, "/cifar.tar.gz", "/moved", "/votes.npy"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda page: b"<html>Service unavailable</html>", "does not match its checksum"),
        (lambda page: page[:-1] + b"x", "does not match its checksum"),
        (lambda page: None, "404"),
    ],
    ids=["error page", "wrong checksum", "not found"],
)
def test_a_failed_download_leaves_nothing_and_can_be_tried_again(site, spoil, message):
    whole = site.pages["/cifar.tar.gz"]
    site.pages["/cifar.tar.gz"] = spoil(whole)
    with pytest.raises(InputError, match=f"{message}.*--from PATH"):
        download.fetch("cifar10")
    assert not any(path.is_file() and path.stat().st_size for path in site.folder.rglob("[!.]*"))
    site.pages["/cifar.tar.gz"] = whole
    assert_loads()


def test_the_fast_source_comes_first_and_is_put_in_the_official_order(site):
    site.pages |= {TRAIN: parquet([3, 2, 1, 4, 0]), TEST: parquet([5])}
    assert_loads()
    assert site.asked == [TRAIN, TEST, "/votes.npy"]


def test_cifar_100_has_a_fast_source_too(site, monkeypatch):
    site.pages |= {TRAIN: parquet([3, 2, 1, 4, 0], "fine_label"), TEST: parquet([5], "fine_label")}
    cifar.HASHES["cifar100"] = {"test_labels": digest(cifar._by_content(Split(IMAGES[5], LABELS[5])).labels)}
    monkeypatch.setattr(cifar, "CIFAR100_CLASSES", " ".join(cifar.CIFAR100_CLASSES.split()[:10]))
    data = catalog.load("cifar100")
    assert data.classes[:2] == ("apple", "aquarium_fish")
    np.testing.assert_array_equal(data.test.images, IMAGES[5][data.test.labels])


@pytest.mark.parametrize("fault", ["other pixels", "error page", "slow"])
def test_the_fast_source_gives_way_to_the_official_one(site, monkeypatch, fault):
    train = {"other pixels": parquet([0, 0, 1, 2, 3]), "error page": b"<html>", "slow": parquet([*range(5)])}
    site.pages |= {TRAIN: train[fault], TEST: parquet([5])}
    if fault == "slow":
        monkeypatch.setattr(transfer, "TRIAL_SECONDS", -1)
        monkeypatch.setattr(download, "SLOWEST", float("inf"))
    assert_loads()
    assert "/cifar.tar.gz" in site.asked
    assert not list(site.folder.glob(".downloads*"))


def test_a_connection_that_keeps_breaking_is_taken_up_again(site):
    site.cut_after = 3 * transfer.CHUNK_BYTES
    assert_loads()
    assert BUDGET - site.budget == len(site.pages["/cifar.tar.gz"]) + len(site.pages["/votes.npy"])


@pytest.mark.parametrize("resumes", [True, False])
def test_the_next_command_asks_only_for_what_is_missing(site, resumes):
    site.resumes, site.budget = resumes, (arrived := 4 * transfer.CHUNK_BYTES)
    with pytest.raises(InputError, match="Could not download"):
        download.fetch("cifar10")
    site.budget = BUDGET
    assert_loads()
    whole = len(site.pages["/cifar.tar.gz"]) + len(site.pages["/votes.npy"])
    assert BUDGET - site.budget == (whole - arrived if resumes else whole)


@pytest.mark.parametrize("given", ["cifar.tar.gz", "cifar-10-batches-py", "."])
def test_a_copy_with_its_votes_needs_no_network(site, tmp_path, given):
    (tmp_path / "cifar.tar.gz").write_bytes(archive())
    (tmp_path / cifar.VOTES).write_bytes(site.pages["/votes.npy"])
    with tarfile.open(tmp_path / "cifar.tar.gz") as tar:
        tar.extractall(tmp_path, filter="data")
    download.fetch("cifar10", tmp_path / given)
    assert_loads()
    assert site.asked == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (archive(**{"../../escaped": b"x"}), "outside its own folder"),
        (b"<html>Forbidden</html>", "not a whole tar archive"),
        (archive()[:50_000], "not a whole tar archive"),
    ],
    ids=["path outside", "error page", "truncated"],
)
def test_a_bad_archive_leaves_good_data_alone(site, tmp_path, content, message):
    download.fetch("cifar10")
    (tmp_path / "bad.tar.gz").write_bytes(content)
    with pytest.raises(InputError, match=message):
        download.fetch("cifar10", tmp_path / "bad.tar.gz")
    assert not list(tmp_path.rglob("escaped"))
    assert_loads()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("test_batch", batch(IMAGES[5, ::-1], LABELS[5, ::-1]), "not in CIFAR-10H's order"),
        ("data_batch_2", batch(IMAGES[1], LABELS[1, ::-1]), "train labels"),
        ("data_batch_2", batch(IMAGES[1], LABELS[1])[:900], "not a CIFAR batch file"),
        ("data_batch_3", None, "data_batch_3 is missing"),
        (f"../{cifar.VOTES}", b"junk", "CIFAR-10H's checksum"),
    ],
    ids=["reordered", "relabelled", "truncated", "missing", "votes"],
)
def test_damage_is_named_and_the_command_in_the_message_mends_it(site, name, content, message):
    download.fetch("cifar10")
    (site.batches / name).unlink()
    if content:
        (site.batches / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{message}.*deep-prototypes data cifar10"):
        catalog.load("cifar10")
    download.fetch("cifar10")
    assert_loads()


def test_a_batch_file_cannot_run_code(site, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    download.fetch("cifar10")
    (site.batches / "test_batch").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(InputError, match="asks to run"):
        catalog.load("cifar10")
    assert not (tmp_path / "made").exists()
