"""A store that cannot be used says why, and no message shows a credential."""

import pytest

from ssel_dask.store import folder_at
from ssel_dask.urls import holds_secrets
from tests.cloud.case import FLAGS, KEY_ID, SECRET, TOKEN, leaks
from tests.cloud.machines import reserved_port
from tests.support import files


def test_a_missing_bucket_is_named_and_not_created(command, table, local_run, s3, proxy):
    for arguments in (
        ["fit", table, *FLAGS, "--out", "s3://misspelt/run"],
        ["status", "s3://misspelt/run"],
        ["predict", local_run.location, table, "--out", "s3://misspelt/predicted.csv"],
    ):
        assert "The bucket s3://misspelt does not exist" in command(*arguments, status=2)
    assert {request.method for request in proxy.requests} == {"GET"}
    assert "misspelt" not in [found["Name"] for found in s3.list_buckets()["Buckets"]]


def test_a_wrong_endpoint(command, bucket, monkeypatch):
    with reserved_port() as closed:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://user:hush@127.0.0.1:{closed.getsockname()[1]}")
        printed = command("status", bucket.run, "--debug", status=1)
    assert f"{bucket.run} cannot be reached" in printed
    assert "AWS_ENDPOINT_URL" in printed


def test_missing_credentials(command, bucket, monkeypatch, proxy):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name)
    assert "AWS_SECRET_ACCESS_KEY" in command("status", bucket.run, status=1)
    assert not proxy.requests


def test_a_token_with_a_line_break_is_not_shown(command, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", f"{TOKEN}\n")
    monkeypatch.setattr("ssel_dask.store.remote._FIRST_CONTACT_SECONDS", 0)
    assert bucket.run in command("status", bucket.run, "--debug", status=1)


@pytest.mark.parametrize("denied", ["GET", "PUT"])
def test_denied_credentials_are_not_tried_again(command, table, bucket, proxy, denied):
    proxy.fault = lambda request: request.method == denied and "denied"
    printed = command("fit", table, *FLAGS, "--out", bucket.run, "--debug", status=1)
    assert f"{bucket.run} refuses access (Access Denied). Set credentials" in printed
    assert len(proxy.failed) == 1


def test_a_refused_delete_is_not_taken_for_done(bucket, proxy):
    bucket.put("run/old/commit", b"stale")
    proxy.fault = lambda request: {"POST": "bulk delete refused", "DELETE": "denied"}.get(request.method)
    with pytest.raises(PermissionError, match="refuses access"):
        folder_at(bucket.run).remove("old")


@pytest.mark.parametrize(
    "url",
    [
        f"s3://{KEY_ID}:{SECRET}@bucket/run.csv",
        f"s3://{KEY_ID}:hush@bucket/run/",
        f"s3://{TOKEN}@bucket/run.csv",
        "s3://bucket/run.csv?X-Amz-Signature=hush",
    ],
)
def test_secrets_in_urls(command, table, local_run, proxy, url):
    assert "cannot hold credentials" in command("fit", table, *FLAGS, "--out", url, "--debug", status=2)
    assert "cannot hold credentials" in command("predict", local_run.location, table, "--out", url, status=2)
    assert not proxy.requests
    command("fit", url, *FLAGS, "--out", "s3://bucket/run", "--debug", status=2)


def test_a_table_behind_a_signed_url(command, table, bucket, s3, tmp_path):
    bucket.put(table.name, table.read_bytes())
    signed, missing = (
        s3.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": key})
        for key in (table.name, "missing.csv")
    )
    assert TOKEN in signed
    arguments = [*FLAGS, "--max-iter=0", "--no-fill", "--workers=1", "--out", tmp_path, "--debug"]
    assert "missing.csv does not exist" in command("fit", missing, *arguments, status=2)
    command("fit", signed, *arguments)
    assert not leaks(files(tmp_path))


@pytest.mark.parametrize("url", ["abfs://container@account.example/run", "s3://bucket/me@lab/2024:01"])
def test_an_at_sign_is_not_always_a_secret(url):
    assert not holds_secrets(url)


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("s3://", "Give a URL such as"),
        ("s3://bucket/run*", "without :: * [ ]"),
        ("simplecache::s3://bucket/run", "without :: * [ ]"),
        ("s4://bucket/run", "their own fsspec package"),
        ("{http}/bucket/run", "not in an object store's bucket"),
    ],
)
def test_urls_that_are_no_store(command, table, proxy, url, remedy):
    assert remedy in command("fit", table, *FLAGS, "--out", url.format(http=proxy.url), status=2)
