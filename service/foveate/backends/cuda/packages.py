"""Finds CUDA packages of two major versions in one environment, as PyTorch leaves them."""

from importlib import metadata


def mixed_packages() -> str | None:
    """Names the fault and its cure, if there is one. It imports no package, since that may fail."""
    try:
        bindings = metadata.version("cuda-bindings").partition(".")[0]
    except metadata.PackageNotFoundError:
        return None
    built_for = [major for major in ("12", "13") if _is_installed(f"cupy-cuda{major}x")]
    if not built_for or bindings in built_for:
        return None
    return (
        f"CuPy is built for CUDA {built_for[0]}, but this environment has CUDA {bindings}'s "
        "packages, which PyTorch brings. Delete the environment (.venv), run `make serve` again, "
        "and get PyTorch with `make pytorch`, which keeps it apart."
    )


def _is_installed(package: str) -> bool:
    return any(metadata.distributions(name=package))
