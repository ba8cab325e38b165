"""Servers and clients that differ from Amazon's S3."""

from urllib.parse import parse_qs, urlsplit

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from s3fs import S3FileSystem

from ssel_dask import InputError, StoreError, chain_pipeline, open_run
from ssel_dask.store import folder_at
from tests.cloud.case import OPTIONS, RESPONSES, TABLE

QUICK = OPTIONS | {"max_iter": 0, "fill": False}


def test_corrected_credentials_are_used(bucket, proxy, monkeypatch, tmp_path):
    bucket.put("run/file", b"bytes")
    folder = folder_at(bucket.run)
    proxy.fault = lambda request: "=right" not in request.signature and "denied"
    with pytest.raises(PermissionError):
        folder.read("file")
    for key_id in ("right", "right-too"):
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", key_id)
        assert folder.read("file") == folder_at(bucket.run).read("file") == b"bytes"
        assert f"={key_id}/" in proxy.requests[-1].signature

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file := tmp_path / "credentials"))
    file.write_text("[default]\naws_access_key_id=wrong\naws_secret_access_key=dummy")
    with pytest.raises(PermissionError):
        folder.read("file")
    file.write_text(file.read_text().replace("wrong", "right"))
    assert folder.read("file") == b"bytes"


@pytest.mark.parametrize("refusal", ["MissingContentMD5", "InvalidRequest"])
def test_a_server_without_bulk_deletes(refusal, bucket, proxy):
    for key in ("a/b", "a/c/d", "ab"):
        bucket.put(f"run/{key}", b"bytes")
    proxy.fault = lambda request: request.method == "POST" and refusal
    folder_at(bucket.run, known=True).remove("a")
    assert bucket.keys() == ["run/ab"]
    assert len(proxy.failed) == 1


@pytest.mark.parametrize(
    ("refusal", "message"), [("QuotaExceeded", "over its quota"), ("MissingContentMD5", "rejects a request")]
)
def test_a_refusal_is_not_tried_again(refusal, message, bucket, proxy, monkeypatch):
    monkeypatch.setattr("ssel_dask.store.remote._OUTAGE_SECONDS", 1)
    proxy.fault = lambda request: refusal
    with pytest.raises(OSError, match=message):
        folder_at(bucket.run, known=True).write("file", b"bytes")
    assert len(proxy.failed) == 1


def error(**attributes):
    return type("HttpError", (Exception,), attributes)("The store's reason")


@pytest.mark.parametrize(
    ("raised", "message"),
    [
        (OSError("Forbidden: b/bucket/o\nThe store's reason"), r"refuses access \(The store's reason"),
        (
            ValueError("Bad Request: b/bucket/o\nThe store's reason"),
            r"rejects a request \(The store's reason",
        ),
        (error(code=401), "refuses access"),
        (error(status_code=403, error_code="AuthorizationFailure"), "refuses access"),
        (error(status_code=404, error_code="ContainerNotFound"), "bucket other://bucket does not exist"),
        (FileNotFoundError("b/bucket/o"), "bucket other://bucket does not exist"),
        (error(code=429), None),
        (error(status_code=503, error_code="ServerBusy"), None),
    ],
)
def test_errors_as_gcsfs_and_azures_client_raise_them(raised, message, monkeypatch):
    attempts = []

    class Other(MemoryFileSystem):
        def pipe_file(self, path, data):
            attempts.append(path)
            if len(attempts) == 1:
                raise raised

    monkeypatch.setattr(fsspec, "url_to_fs", lambda url, **options: (Other(**options), url))
    monkeypatch.setenv("FSSPEC_CASE", str(id(raised)))  # So that each case gets a client of its own.
    folder = folder_at("other://bucket/run", known=True)
    if message:
        with pytest.raises((OSError, InputError), match=message):
            folder.write("file", b"bytes")
    else:
        folder.write("file", b"bytes")
    assert len(attempts) == (1 if message else 2)


@pytest.mark.slow
def test_the_folders_of_a_deleted_run_are_no_run(bucket, threads, monkeypatch):
    """SeaweedFS goes on listing them for a while."""
    left = [
        f"{bucket.name}/run/store.zarr{name}" for name in ("", "/manifest", "/iterations", "/iterations/0")
    ]
    listing = S3FileSystem._lsdir

    async def with_leftovers(filesystem, path, *arguments, delimiter="/", **options):
        listed = await listing(filesystem, path, *arguments, delimiter=delimiter, **options)
        names = {name for name in left if delimiter and name.rpartition("/")[0] == path}
        gone = names - {entry["name"] for entry in listed}
        return [*listed, *({"name": name, "type": "directory", "size": 0} for name in gone)]

    monkeypatch.setattr(S3FileSystem, "_lsdir", with_leftovers)
    with pytest.raises(StoreError, match="no run"):
        open_run(bucket.run)
    assert len(chain_pipeline(TABLE, RESPONSES, bucket.run, client=threads, **QUICK).stitch) == 2


def test_every_listing_suits_a_directory_bucket(bucket, proxy):
    folder = folder_at(bucket.run)
    for key in ("a/b", "a/c/d", "e"):
        folder.write(key, b"bytes")
    assert (folder.names(), folder.keys_under("a"), folder.size("e")) == (["a", "e"], ["a/b", "a/c/d"], 5)
    for key in ("a", "e", "absent"):
        folder.remove(key)
    assert bucket.keys() == []
    prefixes = [text for r in proxy.requests for text in parse_qs(urlsplit(r.path).query).get("prefix", [])]
    assert {prefix[-1] for prefix in prefixes} == {"/"}
