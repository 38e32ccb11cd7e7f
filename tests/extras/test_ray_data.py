"""The job of docs/ray-data.md, on two nodes and an S3 server that all lie on loopback."""

import os
import signal
from importlib.util import find_spec

import numpy as np
import pytest

import foveate
from foveate.backends.devices import gpu_present
from foveate.system.cores import cpu_quota
from tests.support.columns import seen
from tests.support.pictures import assert_close, card, encoded, numbered
from tests.support.ray_cluster import cluster

pytestmark = [
    pytest.mark.skipif(not (find_spec("ray") and find_spec("moto")), reason="needs dev-ray"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),  # Ray leaves its logs open
    pytest.mark.filterwarnings("ignore:::ray"),  # and warns of its own old names
]
ROWS, BAD = 600, 137
FILES = [encoded(card((48, 48), numbered(n)), ["JPEG", "PNG"][n % 2]) for n in range(ROWS)]
FILES[BAD] = b"%PDF"
GPUS = int(gpu_present())


@pytest.fixture(scope="module")
def ray(classifier_folder):
    node = {"num_cpus": 2, "num_gpus": GPUS, "resources": {"seat": 1}}
    with cluster(
        node, node, FOVEATE_MODELS=str(classifier_folder), FOVEATE_BATCH_SIZES="1,16"
    ) as ray:
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield ray


@pytest.fixture(scope="module")
def s3():
    from moto.server import ThreadedMotoServer
    from pyarrow.fs import S3FileSystem

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    files = S3FileSystem(
        access_key="test",
        secret_key="test",
        region="us-east-1",
        endpoint_override=f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        allow_bucket_creation=True,
    )
    files.create_dir("bucket")
    yield files
    server.stop()


def labelled(ray, pictures, predictor=foveate.Predictor, actors=None, **options):
    return pictures.map_batches(
        predictor,
        fn_constructor_args=("quadrants",),
        fn_kwargs={"top_k": 13} | options,
        batch_size=50,
        compute=actors and ray.data.ActorPoolStrategy(size=actors),
        num_cpus=1,
        resources={"seat": 1},  # so that no node holds two
        num_gpus=GPUS,
    )


def test_parquet_to_parquet_loses_and_doubles_no_row_when_an_actor_is_killed(ray, s3, tmp_path):
    import pyarrow as pa
    from pyarrow import parquet

    class Victim(foveate.Predictor):
        """One dies midway, with its batch done and not yet handed over."""

        def __call__(self, batch, **options):
            results = super().__call__(batch, **options)
            node = ray.get_runtime_context().get_node_id()
            (tmp_path / f"{node} {os.getpid()} {cpu_quota()}").touch()
            if 375 in batch["id"] and not (killed := tmp_path / "killed").exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return results

    for start in range(0, ROWS, 100):
        ids = range(start, start + 100)
        images = [{"bytes": FILES[number], "path": f"{number}.jpg"} for number in ids]
        table = pa.table({"id": ids, "image": images, "label": ids})
        parquet.write_table(table, f"bucket/in/{start}.parquet", filesystem=s3)
    pictures = ray.data.read_parquet("s3://bucket/in", filesystem=s3).repartition(12)
    results = labelled(ray, pictures, Victim, actors=2, column="image", prefix="our_")
    results.write_parquet("s3://bucket/out", filesystem=s3)

    parts = parquet.ParquetDataset("bucket/out", filesystem=s3)
    (schema,) = {part.physical_schema.remove_metadata() for part in parts.fragments}
    assert schema.field("our_error").type == pa.string()
    assert schema.field("our_label").type == pa.list_(pa.string())
    out = parts.read().sort_by("id").to_pydict()
    assert out["id"] == out["label"] == list(range(ROWS)) and "image" not in out
    assert [row for row, error in enumerate(out["our_error"]) if error] == [BAD]
    assert out["our_index"][BAD] == [-1] * 13 and {*out["our_model"]} == {"quadrants"}
    colours = seen({"index": out["our_index"], "score": out["our_score"]})
    expected = np.array([numbered(number) for number in range(ROWS)])
    assert_close(np.delete(colours, BAD, 0), np.delete(expected, BAD, 0), 14)

    (tmp_path / "killed").unlink()
    nodes, processes, cores = zip(*(path.name.split() for path in tmp_path.iterdir()), strict=True)
    assert len({*nodes}) == 2 and len({*processes}) >= 2 and {*cores} == {"1"}


def test_files_in_a_bucket_with_a_threshold(ray, s3):
    for number in range(60):
        with s3.open_output_stream(f"bucket/photos/{number}.jpg") as file:
            file.write(FILES[number])
    pictures = ray.data.read_binary_files("s3://bucket/photos", filesystem=s3, include_paths=True)
    rows = labelled(ray, pictures, column="bytes", threshold=0.15).take_all()
    assert {row["path"] for row in rows} == {f"bucket/photos/{n}.jpg" for n in range(60)}
    for row in rows:
        colours = numbered(int(row["path"][14:-4]))
        scores = np.exp(np.append(colours.T.ravel() * 4 / 255, 0))
        given = [score for score in row["score"] if not np.isnan(score)]
        expected = np.sort(scores / scores.sum())[::-1]
        np.testing.assert_allclose(given, expected[: len(given)], atol=0.03)
        assert min(given, default=1) >= 0.15 and expected[len(given)] < 0.18


def test_a_column_of_the_data_set_is_never_overwritten(ray):
    pictures = ray.data.from_items([{"bytes": FILES[0], "label": 7}])
    with pytest.raises(Exception, match="overwrite the column 'label'"):
        labelled(ray, pictures, column="bytes").take_all()
