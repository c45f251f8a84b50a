"""The programs in examples/."""

import subprocess

from support import BUILD


def test_generate_answers_on_a_real_model(small_model):
    program = BUILD / "examples" / "example_generate"
    assert "Paris" in subprocess.check_output([program, small_model], text=True)
