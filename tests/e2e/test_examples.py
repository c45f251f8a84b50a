"""The programs in examples/."""

import re
import subprocess

from support import BUILD
from tables import Decide


def test_generate_answers_on_a_real_model(small_model):
    program = BUILD / "examples" / "example_generate"
    assert "Paris" in subprocess.check_output([program, small_model], text=True)


def test_decide_answers_each_field(tmp_path):
    output = subprocess.check_output(
        [BUILD / "examples" / "example_decide", Decide(tmp_path).model], text=True
    )
    assert re.fullmatch(
        r"urgent: (true|false) \(\S+\)\nteam: (billing|technical) \(\S+\)\n", output
    )
