"""Writing out the example studies, which an installed package carries."""

from importlib.resources import files
from pathlib import Path

from pmt_ray.errors import InputError


def write_examples(folder: Path) -> int:
    """Write the examples to `folder`, and give how many studies they hold. A user's file is never replaced."""
    examples = {file.name: file.read_bytes() for file in (files("pmt_ray") / "examples").iterdir() if file.is_file()}
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder.")
    for name, content in sorted(examples.items()):
        if (path := folder / name).exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                f"{path} differs from the example of that name, so nothing was written. Give a new folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in examples.items():
        (folder / name).write_bytes(content)
    return sum(name.endswith(".yaml") for name in examples)
