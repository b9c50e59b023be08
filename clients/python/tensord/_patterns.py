"""Patterns of names."""

import re


def escape(name: str) -> str:
    """The pattern that matches `name` and nothing else."""
    return re.sub(r"[*?\\]", r"\\\g<0>", name)
