"""foveate under each kind of load."""

import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench import pictures, usage
from bench.load import wrk
from foveate.metrics import STAGES
from tests.support.server import Server

_BYSTANDERS = 16
_SLOW_EVERY = 8  # of the crowd's photos, so that about one in ten of all is slow


def serve(models, **settings):
    return Server(models=models, workers=None, **settings)


def headline(models, schedule):
    with serve(models) as server:
        url, photos = f"{server.wait_until_ready().url}/classify", pictures.photos()
        model = server.models()["resnet50"]
        results = {name: model[name] for name in ("runtime", "decoder", "precision")}
        results["agreement"] = pictures.agreement(url)
        results["lone"] = profiled(server, lambda: schedule.brief.load(url, photos, 1))
        results["loaded"] = profiled(server, lambda: schedule.load(url, photos))
    return results


def workloads(models, schedule):
    start = time.monotonic()
    with serve(models) as server:
        server.wait_until_listening().wait_for_log("Serving on")
        results = {"start_s": time.monotonic() - start, "engines_cached": "build" not in server.log}
        url = f"{server.wait_until_ready().url}/classify"
        results["memory"] = [_memory_after(server, url, seconds) for seconds in (2, 20)]
        results["mixed"] = profiled(
            server, lambda: schedule.median(lambda seconds: _beside_slow_ones(url, seconds))
        )
        for name, size in {"1080p": pictures.FULL_HD, "12mp": pictures.TWELVE_MP}.items():
            files = pictures.enlarged(size)
            results[name] = profiled(server, lambda files=files: schedule.load(url, files))
            results[name]["mean_kb"] = sum(f.stat().st_size for f in files) // len(files) // 1000
    return results


def multipart(models, schedule):
    """In alternation with raw bodies, since a shared host's speed drifts."""
    with serve(models) as server:
        url, photos = f"{server.wait_until_ready().url}/classify", pictures.photos()

        def pair(seconds):
            raw = profiled(server, lambda: wrk(url, photos, seconds))
            form = profiled(server, lambda: wrk(url, photos, seconds, form=True))
            return {
                "rate": form["rate"],
                "p99_ms": form["p99_ms"],
                "front_end_ms": form["cpu_ms"]["front_ends"],
                "raw_rate": raw["rate"],
                "raw_front_end_ms": raw["cpu_ms"]["front_ends"],
                "share": form["rate"] / raw["rate"],
            }

        return schedule.median(pair)


def style(models, schedule):
    with serve(models) as server:
        url, files = f"{server.wait_until_ready().url}/stylize", pictures.enlarged(pictures.FULL_HD)
        results = {"lone": profiled(server, lambda: schedule.brief.load(url, files, 1))}
        results["lone"]["stage_ms"]["encode"] = _encode_ms(server, files)
        with ThreadPoolExecutor() as pool:
            styles = pool.submit(wrk, url, files, schedule.seconds, 16)
            labels = wrk(f"{server.url}/classify", pictures.photos(), schedule.seconds)
        return results | {"together": {"stylize": styles.result(), "classify": labels}}


def profiled(server, measure):
    """The figures of `measure`, with where the time went."""

    def totals():
        stages = {s: server.metric("foveate_stage_duration_seconds_sum", stage=s) for s in STAGES}
        return stages | {
            "pictures": server.metric("foveate_batch_size_sum"),
            "batches": server.metric("foveate_batch_size_count"),
            "hardware": server.metric("foveate_images_decoded_total", decoder="nvjpeg-hardware"),
            "front_ends": usage.cpu_seconds(server.children("api")),
            "worker": usage.cpu_seconds(server.children("worker")),
        }

    before, figures, after = totals(), measure(), totals()
    spent = {name: after[name] - before[name] for name in after}
    each = {name: round(1000 * value / spent["pictures"], 3) for name, value in spent.items()}
    return figures | {
        "stage_ms": {stage: each[stage] for stage in STAGES},
        "cpu_ms": {part: each[part] for part in ("front_ends", "worker")},
        "mean_batch": round(spent["pictures"] / spent["batches"], 1),
        "hardware_share": round(spent["hardware"] / spent["pictures"], 3),
    }


def _encode_ms(server, files):
    """No metric has it: only the replies do."""
    replies = (server.http.post("/stylize", content=file.read_bytes()) for file in files * 3)
    timings = (reply.raise_for_status().headers["server-timing"] for reply in replies)
    return statistics.median(float(re.findall(r"encode;dur=([\d.]+)", t)[0]) for t in timings)


def _memory_after(server, url, seconds):
    with ThreadPoolExecutor() as pool:
        load = pool.submit(wrk, url, pictures.photos(), seconds)
        time.sleep(seconds - 0.5)
        return usage.memory(server) | {"requests": load.result()["requests"]}


def _beside_slow_ones(url, seconds):
    """wrk can't split its latencies by picture, so a few connections send only plain photos."""
    mixed = pictures.with_slow_ones(_SLOW_EVERY)
    with ThreadPoolExecutor() as pool:
        crowd = pool.submit(wrk, url, mixed, seconds, 256 - _BYSTANDERS)
        plain = wrk(url, pictures.photos(), seconds, _BYSTANDERS)
    rate = plain["rate"] + crowd.result()["rate"]
    return plain | {"rate": rate, "slow_share": crowd.result()["rate"] / _SLOW_EVERY / rate}
