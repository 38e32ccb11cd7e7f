"""A coverage plugin. Workers and front ends end by a signal, so they must save as they go."""

import sys
import threading
import time

import coverage


def keep_saving():
    while True:
        time.sleep(1)
        if current := coverage.Coverage.current():
            current.save()


def coverage_init(registry, options):
    if {"foveate.worker", "foveate.api"} & {*sys.orig_argv}:
        threading.Thread(target=keep_saving, daemon=True).start()
