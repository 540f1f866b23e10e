"""Takes data out of sentences.

Nobody can tell what a database's error will quote, or how. So a word stays only if it is known to be harmless.
"""

import re
import string
from collections.abc import Iterable, Iterator, Set

from contracts.checks.masking import MASK
from meshgov.core.values import as_text

# The contract's keys that list values which rows really hold.
_VALUES = ("examples", "enum", "validValues", "default")
_PIECE = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)(?!\w)|\S+""")
_CALL = re.compile(r"\w+\((.*)")
_MASKS = re.compile(r"\*\*\*(?:\W? \*\*\*)+")
_NUMBER = re.compile(r"\d[\d.,]*")
# What the messages of checks are made of. A final s is implied.
_PLAIN = """
    a about above actual after against ago all allow allowed also ambiguous an and another answered any are array as at
    authentication be because been before below between binder boolean both bound break broken but by byte call came can
    cannot cast catalog cell character check checked choice closed column comma compared complete completed connect
    connection constraint contain contract conversion convert converted could count cp1252 csv data database date day
    decimal declared denied describe detected did differ different directory do does driver duplicate duplicated
    duration each either element empty encoding end engine entries entry equal error every exactly exist expected extra
    fail failed failure fewer field figure file filter first fit folder follow for format found fresh freshness from
    function future give given greater had has have header held here hold host hour if ignored in index input install
    instead integer into invalid is it item json key kind know known lack larger last latency latin-1 least left length
    less lie limit line list listed longer look many mark match matched matches maximum meshgov metric minimum minute
    missing model month more most multiple must name named need neither nested never newer newest no none nor not
    nothing null number object of old older oldest on once one only open optional or order other out outside over parent
    parquet parse parsed parser password path pattern per percent permission place point port present primary program
    promise promised properties property quality query quote ran range reach reached read reading record refer reference
    refused relation repeat repeated required rest result retention returned row rule run running same say schema second
    see select separated separator server service several shorter should show since skipped skipping smaller so some
    something source space sql stand start string such supported surplus syntax table test tested testing text than that
    the their them there these they this thousand time timed timeout timestamp title to too took total twice type unable
    under unexpected unique unknown unsupported up use used user utf-16 utf-8 valid value version warning was week were
    what when where which while whole whose will windows-1252 with within without would written wrong year yet zone
    false keep most scale share table's true unchanged
"""
PLAIN = frozenset(word + end for word in _PLAIN.split() for end in ("", "s"))


def bare(piece: str) -> str:
    """A word without the punctuation around it. A minus sign is part of a number."""
    return piece.lstrip(string.punctuation.replace("-", "")).rstrip(string.punctuation).casefold()


def words_of(document: object) -> Iterator[str]:
    """Every key may read a contract, so its own words and numbers give nothing away."""
    if isinstance(document, dict):
        yield from words_of([[key, value] for key, value in document.items() if key not in _VALUES])
    elif isinstance(document, list):
        for item in document:
            yield from words_of(item)
    elif not isinstance(document, bool):
        yield from map(bare, as_text(document).split())


def spellings(numbers: Iterable[float | None]) -> set[str]:
    return {text for number in numbers if number is not None for text in (str(number), f"{number:,}")}


def redacted(text: str, known: Set[str], own: Set[str] = frozenset(), *, numbers: bool = False) -> str:
    """Keeps plain words, those that are `known` from the contract, and the check's `own`. In quotes, only the known."""

    def is_harmless(word: str) -> bool:
        if not word or word in PLAIN or word in known or word in own:
            return True
        if call := _CALL.fullmatch(word):
            return word.partition("(")[0] in own and call[1] in known
        return numbers and bool(_NUMBER.fullmatch(word))

    def keep_or_mask(found: re.Match[str]) -> str:
        piece, word = found[0], bare(found[0])
        if not word or (word in known if piece[0] in "'\"`" else is_harmless(word)):
            return piece
        return MASK + (piece[-1] if piece[-1] in ".,:;" else "")

    return _MASKS.sub(MASK, _PIECE.sub(keep_or_mask, text))
