"""What wrk is for HTTP: `grpc_load.py HOST:PORT/MODEL LIST SECONDS CALLS` prints a line of JSON.

One Python process can't keep a GPU busy, so several send messages that were serialized beforehand.
"""

import asyncio
import itertools
import json
import multiprocessing
import os
import sys
import time
from pathlib import Path

import grpc
import uvloop
from tritonclient.grpc.service_pb2 import ModelInferRequest

_METHOD = "/inference.GRPCInferenceService/ModelInfer"
_MAX_PROCESSES = 8
_MAX_CONNECTIONS = 16  # for each process; enough for the kernel to spread them evenly


def serialized(model, picture):
    request = ModelInferRequest(model_name=model)
    request.inputs.add(name="image", datatype="BYTES", shape=[1])
    request.outputs.add(name="scores").parameters["classification"].int64_param = 5
    request.raw_input_contents.append(len(picture).to_bytes(4, "little") + picture)
    return request.SerializeToString()


async def _call_for(seconds, target, messages, calls, everyone):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0)]
    count = min(calls, _MAX_CONNECTIONS)
    channels = [grpc.aio.insecure_channel(target, options) for _ in range(count)]
    await asyncio.gather(*(channel.channel_ready() for channel in channels))
    latencies, errors = [], []

    async def caller(infer):
        while True:
            sent = time.monotonic()
            try:
                await infer(next(messages))
            except grpc.RpcError as error:
                errors.append(f"{error.code().name}: {error.details()}")
            latencies.append(time.monotonic() - sent)

    everyone.wait()
    start, spent = time.monotonic(), time.process_time()
    methods = itertools.cycle([channel.unary_unary(_METHOD) for channel in channels])
    callers = [asyncio.create_task(caller(next(methods))) for _ in range(calls)]
    await asyncio.sleep(seconds)
    took, busy = time.monotonic() - start, time.process_time() - spent
    for task in callers:
        task.cancel()
    await asyncio.gather(*(channel.close() for channel in channels))
    return len(latencies) / took, busy / took, latencies, errors


def main():
    address, listing, seconds, calls = *sys.argv[1:3], *map(int, sys.argv[3:])
    target, model = address.split("/")
    files = Path(listing).read_text().splitlines()
    messages = [serialized(model, Path(file).read_bytes()) for file in files]
    count = min(calls, _MAX_PROCESSES, len(os.sched_getaffinity(0)))
    fork = multiprocessing.get_context("fork")  # before gRPC has started any thread
    everyone, outcomes = fork.Barrier(count, timeout=10), fork.Queue()

    def work(number):
        turns = itertools.islice(itertools.cycle(messages), 37 * number, None)
        share = len(range(number, calls, count))
        outcomes.put(uvloop.run(_call_for(seconds, target, turns, share, everyone)))

    for number in range(count):
        fork.Process(target=work, args=[number], daemon=True).start()
    parts = [outcomes.get(timeout=seconds + 10) for _ in range(count)]
    rates, busy, latencies, errors = zip(*parts, strict=True)
    latencies, errors = sorted(itertools.chain(*latencies)), [*itertools.chain(*errors)]
    if errors:
        print(errors[0], file=sys.stderr)
    figures = {"rate": sum(rates), "requests": len(latencies), "errors": len(errors)}
    for percent in (50, 99):
        figures[f"p{percent}_ms"] = 1000 * (latencies or [0])[len(latencies) * percent // 100]
    print(json.dumps(figures | {"busiest_sender": max(busy)}))  # near 1, the senders are the limit


if __name__ == "__main__":
    main()
