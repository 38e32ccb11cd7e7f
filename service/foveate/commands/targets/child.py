"""The child process of `isolation.py`. It answers one file at a time, until it is killed."""

import logging
import os
from multiprocessing.connection import Connection

from foveate.commands.targets.local import LocalTarget
from foveate.library.choosing import stored_model
from foveate.library.session import Session
from foveate.system import processes


def serve(parent: Connection) -> None:
    settings, choice, ranking = parent.recv()
    settings.batch_sizes = [min(settings.batch_sizes)]
    session = Session(stored_model(settings, choice.name, choice.version), settings)
    target = LocalTarget(session, choice)
    parent.send(target.identity)
    while True:
        ((answer,),) = target.ask([parent.recv()], **ranking)
        parent.send(answer)


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # the parent has told of each fallback
    try:
        serve(processes.connect_to_parent())
    except Exception as error:
        logging.error("%s", error)
    os._exit(1)  # a broken CUDA context can hang an orderly exit
