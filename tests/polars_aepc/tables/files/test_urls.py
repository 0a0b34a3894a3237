import functools
import http.server
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import boto3
import polars as pl
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import polars_aepc as aepc
from polars_aepc.cli.app import app

ROWS = pl.DataFrame({"x": [*map(float, range(100)), 1000], "word": "염", "end": datetime.max})


@pytest.fixture(autouse=True)
def only_local_servers(s3, monkeypatch):
    """Should a test lose its credentials, the search for others ends at the local server."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_METADATA_ENDPOINT", s3["aws_endpoint_url"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    ROWS.write_csv(folder / "t.csv", separator=";")
    ROWS.write_parquet(folder / "t.parquet")
    ROWS.write_ipc(folder / "t.arrow")
    ROWS.drop("end").write_ndjson(folder / "t.ndjson")
    ROWS.drop("end").write_excel(folder / "t.xlsx")
    pq.write_table(ROWS.to_arrow(), folder / "spark.parquet", use_deprecated_int96_timestamps=True)
    for name in ("hive/k=1/a.parquet", "hive/k=a%2F b/000000_0", "hive/_temporary/a.parquet"):
        (folder / name).parent.mkdir(parents=True)
        ROWS.write_parquet(folder / name)
    for rows in (ROWS[:5], ROWS):
        rows.write_delta(folder / "delta", mode="overwrite")
    return folder


@pytest.fixture(scope="module")
def s3(folder):
    """The storage options of a local S3 server whose bucket `lake` holds the folder."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "key", "aws_secret_access_key": "secret"}
    client = boto3.client("s3", endpoint_url=url, region_name="us-east-1", **keys)
    client.create_bucket(Bucket="lake")
    for path in (path for path in folder.rglob("*") if path.is_file()):
        client.put_object(
            Bucket="lake", Key=path.relative_to(folder).as_posix(), Body=path.read_bytes()
        )
    yield keys | {"aws_endpoint_url": url, "aws_region": "us-east-1", "aws_allow_http": "true"}
    server.stop()


@pytest.fixture(scope="module")
def web(folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "name", ["t.csv", "t.parquet", "t.arrow", "t.ndjson", "t.xlsx", "spark.parquet"]
)
def test_a_url_is_read_as_the_file_is(folder, s3, web, name):
    expected = aepc.scan(folder / name).collect()
    assert expected.height == 101
    assert_frame_equal(aepc.scan(f"s3://lake/{name}", storage_options=s3).collect(), expected)
    assert_frame_equal(aepc.scan(f"{web}/{name}?token=1").collect(), expected)


@pytest.mark.parametrize(
    ("path", "height"), [("hive", 202), ("hive/", 202), ("hive/**/?.parquet", 101), ("delta", 101)]
)
def test_a_folder_in_a_bucket(folder, s3, path, height):
    found = aepc.scan(f"s3://lake/{path}", storage_options=s3).collect()
    assert found.height == height
    assert_frame_equal(found, aepc.scan(folder / path).collect())


def test_workers_read_from_a_bucket(folder, s3):
    with ThreadPoolExecutor(1) as pool:
        model = aepc.fit_files("s3://lake/hive", executor=pool, storage_options=s3)
    assert model == aepc.fit_files(folder / "hive")


def test_the_commands_take_urls(s3, tmp_path, monkeypatch):
    def run(command):
        return CliRunner().invoke(app, command.split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    options = " ".join(f"--storage-option {key}={value}" for key, value in s3.items())
    assert run(f"fit s3://lake/t.csv -o m.json {options}").exit_code == 0
    for key, value in s3.items():
        monkeypatch.setenv(key.upper(), value)
    command = "apply s3://lake/hive --model m.json -o out --json"
    assert [json.loads(run(command).stdout)["files"] for _ in range(2)] == [2, 0]
    expected = ROWS.aepc.transform(aepc.load("m.json"))
    assert_frame_equal(pl.read_parquet("out/k=a%2F b/000000_0"), expected)
    assert "local path" in run("apply s3://lake/hive --model m.json -o s3://lake/out/").stderr


def test_the_credentials_of_a_profile(s3, tmp_path, monkeypatch):
    keys = [f"{key} = {value}" for key, value in s3.items() if "key" in key]
    (tmp_path / "credentials").write_text("\n".join(["[work]", *keys]))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    options = {"aws_profile": "work", "aws_endpoint_url": s3["aws_endpoint_url"]}
    found = aepc.scan("s3://lake/t.parquet", storage_options=options | {"aws_region": "us-east-1"})
    assert_frame_equal(found.collect(), ROWS)


def test_a_missing_url_is_named_without_its_secret(s3, web):
    with pytest.raises(aepc.TableFileError, match=r"s3://lake/gone\.csv does not exist"):
        aepc.scan("s3://lake/gone.csv", storage_options=s3)
    for address in (web, web.replace("//", "//kim:secret@")):
        with pytest.raises(aepc.TableFileError, match=r"gone\.csv does not exist") as caught:
            aepc.scan(f"{address}/gone.csv?token=secret")
        assert "secret" not in str(caught.value)
