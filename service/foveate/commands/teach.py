"""Make a classifier from example pictures."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

from foveate.commands import client, flags, targets
from foveate.commands.add import how_to_use
from foveate.commands.evaluate import share, show
from foveate.commands.evaluation import answers, lesson, report
from foveate.commands.truth import SOURCE_HELP
from foveate.commands.walk import counted
from foveate.errors import SetupError
from foveate.launch import pulling
from foveate.repository.store import CATALOGUE, Store, StoredModel
from foveate.settings import Settings
from foveate.teaching.fitting import Examples, fit
from foveate.teaching.head import NONE_OF_THESE
from foveate.teaching.recipe import Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    usual = Recipe()
    parser.add_argument("source", type=Path, metavar="PATH", help=SOURCE_HELP)
    parser.add_argument("--name", type=client.filled, help="by default that of PATH")
    help = "store it beside the versions of that name, and teach it as the one in use was taught"
    parser.add_argument("--new-version", action="store_true", help=help)
    help = f"the stored embedder to learn on [{usual.base}]"
    parser.add_argument("--base", type=client.filled, metavar="NAME", help=help)
    parser.add_argument("--head", metavar="OUTPUT", help="for a base that has several outputs")
    group = parser.add_mutually_exclusive_group()
    help = f'the share of held-out examples that must not get "{NONE_OF_THESE}" [{usual.keep}]'
    group.add_argument("--keep", type=_kept_share, metavar="SHARE", help=help)
    help = f'give every picture one of the classes, and leave out "{NONE_OF_THESE}"'
    group.add_argument("--always-answer", action="store_true", help=help)
    report.add_argument(parser)
    client.add_bits(parser)
    flags.add_settings(parser, ["models", "device"])


def run(arguments: argparse.Namespace) -> int:
    from foveate.teaching import model  # slow to import

    settings = flags.read_settings(arguments)
    store, name = Store(settings.models), arguments.name or _own_name(arguments.source)
    report.check_free(arguments)
    inherits = arguments.new_version and store.versions(name)
    recipe = _recipe(arguments, model.recipe_of(store, name) if inherits else Recipe())
    truth, classes = lesson.read(arguments.source, recipe.keep is not None)
    labels = classes if recipe.keep is None else [*classes, NONE_OF_THESE]
    try:
        with store.adding(name, arguments.new_version) as draft:
            store.check_same_tasks(name, ["classify"])
            base = _base(settings, recipe)
            vectors = _embed(arguments, base, recipe, list(truth))
            truth = {file: truth[file] for file in vectors}
            lesson.check_sizes(truth, classes, "that can be read")
            print("Fitting the classifier", file=sys.stderr)
            numbers = {label: number for number, label in enumerate(labels)}
            indexes = np.array([numbers[label] for label in truth.values()])
            examples = Examples(np.array(list(vectors.values())), indexes, len(classes))
            lesson.check_variety(examples, classes)
            fitted = fit(examples, recipe.keep)
            model.write(draft.folder, base, recipe, fitted.head, labels)
    except FileExistsError:
        cure = "Remove it, or pass --name or --new-version."
        raise SetupError(f"There is a model {name} already. {cure}") from None

    review = lesson.Review(truth, labels, examples, fitted)
    pictures = f"{counted(len(truth), 'picture')} in {len(classes)} classes"
    show([f"Taught {name} on {base.name}, from {pictures}, and added it to {store.folder}", ""])
    show(review.lines())
    if draft.version not in store.in_use(name):
        show(["", how_to_use(name, draft.version, arguments.models)])
    if arguments.report:
        title = f"{name} version {draft.version}, on its held-out examples"
        page = report.Report(arguments, title, review.summary())
        page.add_accuracy(review.accuracy)
        page.add_least_sure(review.accuracy.answers, truth)
        page.write()
    return 0


def _kept_share(text: str) -> float:
    if (kept := share(text)) < 0.5:
        raise argparse.ArgumentTypeError("give the share to keep, from 50% to 100%")
    return float(kept)


def _own_name(source: Path) -> str:
    path = Path(os.path.normpath(source.absolute()))  # it may be given as "."
    return path.name if path.is_dir() else path.stem


def _recipe(arguments: argparse.Namespace, recipe: Recipe) -> Recipe:
    """A flag wins over what the version in use was taught with."""
    if arguments.base:
        recipe = recipe._replace(base=arguments.base, head=None)
    if arguments.keep or arguments.always_answer:
        recipe = recipe._replace(keep=arguments.keep)
    return recipe._replace(head=arguments.head or recipe.head)


def _base(settings: Settings, recipe: Recipe) -> StoredModel:
    """Pulls the base if it is in the catalogue and not yet stored."""
    store = Store(settings.models)
    if recipe.base in CATALOGUE.names_for("embed"):
        pulling.pull_listed(settings.model_copy(update={"pull": [recipe.base]}))
    store.check_holds(recipe.base)
    base = store.open(recipe.base)
    if "embed" not in base.manifest.tasks:
        known = ", ".join(dict.fromkeys(store.names_for("embed") + CATALOGUE.names_for("embed")))
        raise SetupError(f"{recipe.base} is no embedder. Pass --base with one of: {known}")
    return base


def _embed(
    arguments: argparse.Namespace, base: StoredModel, recipe: Recipe, files: list[Path]
) -> dict[Path, np.ndarray]:
    print(f"Embedding {counted(len(files), 'picture')} with {base.name}", file=sys.stderr)
    given = argparse.Namespace(**vars(arguments) | {"head": recipe.head})
    with targets.opened(given, "embed", base.name, base.version, len(files)) as target:
        return answers.embed(target, files)
