"""Following docs/tutorial.md as a reader would, for its pictures, its printed output and its test."""

import io
import re
from contextlib import chdir
from functools import partial
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/tutorial.md"
# A block of code, and the block of its output if one comes straight after it.
_STEP = re.compile(r"(```(?:python|yaml)\n(.*?)```\n)(?:\n```text\n.*?```\n)?", re.DOTALL)


def followed_in(folder):
    """The page, with what each block printed when all were run in one session in `folder`.

    A block that begins with a file's name, as in `# lakes.yaml`, is saved under that name.
    """
    session = {}

    def with_its_output(step):
        block, code = step.groups()
        if file := re.match(r"# (\w+\.(?:py|yaml))\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
            return block
        session["print"] = partial(print, file=(printed := io.StringIO()))
        exec(code, session)
        output = re.sub(r" +\n", "\n", printed.getvalue())
        return f"{block}\n```text\n{output}```\n" if output else block

    with chdir(folder):
        return _STEP.sub(with_its_output, PAGE.read_text(encoding="utf-8"))
