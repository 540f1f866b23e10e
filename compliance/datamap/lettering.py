"""Fits names into cards. The server knows no fonts, so it reckons with the letters of a wide one."""

import unicodedata


def _ems(character: str) -> float:
    if unicodedata.combining(character):
        return 0
    if unicodedata.east_asian_width(character) in "WF" or character in "mwMW@%…":
        return 1.1
    if character in "iljIJ.,:;'|! ":
        return 0.36
    return 0.5 if character in "ftr-()" else 0.8 if character.isupper() else 0.69


def width(text: str, size: float) -> float:
    return size * sum(map(_ems, text))


def _fitting(text: str, room: float, size: float) -> int:
    for count, character in enumerate(text):
        if (room := room - size * _ems(character)) < 0:
            return count
    return len(text)


def lines(name: str, room: float, size: float, most: int = 2) -> list[str]:
    """What is too long loses its middle, since names that are alike tend to differ at the end."""
    text = " ".join(name.split())
    if (count := _fitting(text, room, size)) == len(text):
        return [text]
    if most == 1:
        half = (room - width("…", size)) / 2
        return [f"{text[: _fitting(text, half, size)]}…{text[len(text) - _fitting(text[::-1], half, size) :]}"]
    cut = max(text.rfind(" ", 0, count + 1), *(text.rfind(mark, 0, count) for mark in "-_:.")) + 1
    cut = cut if cut > count / 3 else count
    return [text[:cut].strip(), *lines(text[cut:], room, size, most - 1)]
