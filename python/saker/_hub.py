"""From a model's name to its files. Downloads are the command's job."""

import json
import os
import subprocess
from collections.abc import Callable

from saker._files import PROGRAM
from saker.errors import FileError

FAILURE = "saker: "


def locate(model: str | os.PathLike[str] | None, note: Callable[[str], None]) -> str:
    command = [str(PROGRAM), "pull", "--if-missing", "--json"]
    if model is not None:
        # A path object is never a repo id.
        command += ["--model", model if isinstance(model, str) else os.path.abspath(model)]
    failure = "the download was ended"
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, errors="replace") as process:
        assert process.stdout
        assert process.stderr
        try:
            for line in process.stderr:
                if line.startswith(FAILURE):
                    failure = line.removeprefix(FAILURE).rstrip()
                else:
                    note(line.rstrip())
        except BaseException:
            process.terminate()
            raise
        output = process.stdout.read()
    if process.returncode:
        raise FileError(failure)
    return str(json.loads(output)["path"])
