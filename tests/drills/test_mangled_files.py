"""However a topology or a drill is mangled, it is read, or refused with a message that names the file."""

import random
import re
from pathlib import Path

import pytest

from mrclab import BadInput
from mrclab.drills import load_drill
from mrclab.model.layout import Layout
from mrclab.model.topology_file import load_topology

ROOT = Path(__file__).parents[2]
ROUNDS = 600
TOKEN = re.compile(r"[\w.%:/>-]*[\w%]")
NUMBER = re.compile(r"\d+(?:\.\d+)?")
ODD_NUMBERS = ("0", "1", "2", "9", "-1", "0.0", "0.5", "1e-99", "1e99", "9" * 20, "256", "٣", "nan", "inf")
ODD_VALUES = (
    *("", "~", "[]", "{}", "[[]]", "[~]", "{a: b}", "[h0]", "[h0, h0]", "&a [*a]", "*a", "!!binary x", "!x y", "all"),
    *("../x", "/", '"\\0"', '"\\ud800"', '" "', "x" * 300, "<<", "? [a]", "unlimited", "0s", "0rtt", "0%", "0B", "1x"),
)
READERS = {"drills": load_drill, "topologies": lambda path: Layout(load_topology(path))}


def samples(folder):
    paths = [*sorted((ROOT / folder).glob("*.yaml")), *(Path(__file__).parent / "stored").glob(f"{folder[:5]}*.yaml")]
    texts = [re.sub(r"(?m)^(#|claim|published).*\n( .*\n)*", "", path.read_text()) for path in paths]
    return [text for text in texts if "leaves: 16" not in text]  # a large layout takes long, and shows no more


def mangled(texts, rng):
    text, other = rng.choice(texts), rng.choice(texts)
    for _ in range(rng.choice((1, 1, 2, 3))):
        lines = text.splitlines(keepends=True)
        pattern, choices = rng.choice(
            (
                (NUMBER, ODD_NUMBERS),
                (TOKEN, ODD_VALUES),
                (TOKEN, TOKEN.findall(other)),
                (re.compile(r".*\n"), ["", *(line + rng.choice(lines) for line in other.splitlines(keepends=True))]),
                (re.compile(r"\w+: [^,}\n]+"), re.findall(r"\w+: [^,}\n]+", other)),
                (re.compile("."), ["", *"\t\r\n:-[]{},'\"#&*!|>%\0\x85é"]),
            )
        )
        if found := list(pattern.finditer(text)):
            start, end = rng.choice(found).span()
            text = text[:start] + rng.choice(choices) + text[end:] + "\n"
    return text


@pytest.mark.parametrize("folder", READERS)
def test_a_mangled_file_is_read_or_refused_by_name(folder, tmp_path):
    texts, path, refused = samples(folder), tmp_path / "mine.yaml", 0
    for seed in range(ROUNDS):
        path.write_text(text := mangled(texts, random.Random(seed)))
        try:
            READERS[folder](path)
        except BadInput as error:
            assert ".yaml" in str(error), text
            refused += 1
    assert ROUNDS / 2 < refused < ROUNDS
