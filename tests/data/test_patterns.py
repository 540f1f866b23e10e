"""A pattern means on each platform what it means in ECMA-262."""

import random

import pyarrow as pa
import pytest
import regress

from tests.data.helpers import column, faults, on, table

ATOMS = ["a", "b", "A", "é", "😀", "-", " ", ".", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\.", r"\\", r"\n", "'"]
ATOMS += ["[ab]", "[^a]", r"[\w-]", r"[^\s\d]", "[a-é]", r"[\]^]", "[^]", "[]", r"\u00e9", r"\u{1F600}", r"\p{Lu}"]
LETTERS = "aabbAé😀- .1\u0663_\\\n\r\u00a0'^]"


def random_pattern(chance, depth=2):
    def piece():
        if chance.random() < 0.12:
            return chance.choice(["^", "$", r"\b", r"\B"])
        if depth and chance.random() < 0.25:
            inner = "|".join(random_pattern(chance, depth - 1) for _ in range(chance.randint(1, 2)))
            opening = chance.choice(["(", "(?:", "(?=", "(?!", "(?<=", "(?<!"])
            return f"{opening}{inner})" + chance.choice(["", "?"]) * (opening in ("(", "(?:"))
        return chance.choice(ATOMS) + chance.choice(["", "", "", "*", "+", "?", "{2}", "{1,2}", "+?"])

    return "".join(piece() for _ in range(chance.randint(1, 3)))


@pytest.mark.parametrize("seed", range(2))
def test_random_patterns_match_what_an_ecma_engine_matches(host, seed):
    chance = random.Random(seed)
    texts = ["".join(chance.choices(LETTERS, k=chance.randint(1, 4))) for _ in range(150)]
    patterns = [chance.choice(["", "^"]) + random_pattern(chance) + chance.choice(["", "$"]) for _ in range(30)]
    patterns += [r"^(?=.*a)(?!.*b).{2,}$", r"(.)\1", "^a$|b$"]
    host.load("texts", pa.table({"n": range(len(texts))} | {f"c{at}": texts for at in range(len(patterns))}))
    columns = [column(f"c{at}", "string", pattern=pattern) for at, pattern in enumerate(patterns)]
    found = faults(on(host, table("texts", column("n", "integer"), *columns), samples=False))
    assert {pattern: found.get(f"c{at} pattern", 0) for at, pattern in enumerate(patterns)} == {
        pattern: sum(not regress.Regex(pattern, "u").find(text) for text in texts) for pattern in patterns
    }
