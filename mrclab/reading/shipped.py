"""The topologies, drills and templates that come with mrclab."""

from pathlib import Path

from mrclab.errors import BadInput, suggest

_PACKAGE = Path(__file__).resolve().parent.parent


def data_folder(name: str) -> Path:
    """A wheel holds these inside the package; a checkout holds them beside it."""
    packed = _PACKAGE / "data" / name
    return packed if packed.is_dir() else _PACKAGE.parent / name


def shipped_names(folder: str) -> list[str]:
    return sorted(path.stem for path in data_folder(folder).glob("*.yaml"))


def full_size_drills() -> list[str]:
    """Shipped drills that only the flow engine can hold."""
    return shipped_names("drills/full-size")


def find_file(name: str | Path, folder: str, what: str, beside: Path = Path()) -> Path:
    """The shipped file of that name, or else the file at that path. A relative path starts from `beside`."""
    names = {path.stem: path for path in sorted(data_folder(folder).rglob("*.yaml"))}
    if isinstance(name, str) and name.lower() in names:
        return names[name.lower()]
    path = beside / name
    try:
        if isinstance(name, Path) or "/" in name or path.suffix or (name and path.exists()):
            return path
    except (OSError, ValueError):
        pass  # too long, or holds a NUL: no file either way
    raise BadInput(f"no {what} named '{name}', and no such file; {suggest(str(name), names)}")
