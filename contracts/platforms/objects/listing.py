"""Which objects a location names, by the rules for paths on a disk."""

import fnmatch
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from contracts.platforms.files import finding
from contracts.platforms.objects.store import Object, Store
from meshgov.core.errors import Invalid

_MAGIC = re.compile(r"[*?\[]")


class Listing(NamedTuple):
    bucket: str
    # What all the entries' keys start with.
    root: str
    entries: list[str]
    # All that were seen, by their keys after the root.
    objects: dict[str, Object]
    is_folder: bool = False
    # The Delta table whose files a glob picks, where the listing shows it.
    lake: str = ""


def listing(store: Store, location: str, format: str) -> Listing:
    if not (found := re.fullmatch(r"s3[an]?://([\w.-]+)(?:/(.*))?", location, re.DOTALL | re.IGNORECASE)):
        raise Invalid("incomplete-server", "Write a location on S3 like s3://bucket/folder/*.parquet.")
    bucket, key = found[1], found[2] or ""
    above, _, name = key.rstrip("/").rpartition("/")
    above, folder = above and f"{above}/", key and f"{key.rstrip('/')}/"
    if key != folder and (one := store.find(bucket, key)) and (one.size or finding.format_by_name(key)):
        return Listing(bucket, above, [name], {name: one})
    if not _MAGIC.search(key) or next(store.under(bucket, folder, 1), None):
        if next(store.under(bucket, folder + finding.LOG, 1), None):
            return Listing(bucket, above, [f"{name}/"], {})
        objects = _under(store, bucket, folder, folder)
        return Listing(bucket, folder, finding.entries(list(objects), format), objects, is_folder=True)
    fixed = _MAGIC.split(key)[0]
    root = fixed[: fixed.rfind("/") + 1]
    objects = _under(store, bucket, fixed, root)
    entries = _globbed(list(objects), key[len(root) :].rstrip("/").split("/"), format, only_folders=key == folder)
    lakes = (name.partition(finding.LOG)[0] for name in objects if f"/{finding.LOG}" in f"/{name}")
    within = (lake for lake in dict.fromkeys(lakes) if any(entry.startswith(lake) for entry in entries))
    lake = next((f"s3://{bucket}/{root}{lake}".rstrip("/") for lake in within), "")
    # As on a disk, tables are told apart by the first step in which the entries differ.
    while entries and all(
        entry.rstrip("/").startswith(step := entries[0].partition("/")[0] + "/") for entry in entries
    ):
        root, entries = root + step, [entry.removeprefix(step) for entry in entries]
        objects = {name.removeprefix(step): one for name, one in objects.items() if name.startswith(step)}
    return Listing(bucket, root, entries, objects, lake=lake)


def _under(store: Store, bucket: str, prefix: str, root: str) -> dict[str, Object]:
    """Without what only stands for a folder."""
    found = (one for one in store.under(bucket, prefix) if not one.key.endswith(("/", "_$folder$")))
    return {one.key[len(root) :]: one for one in found}


def _globbed(names: list[str], pattern: list[str], format: str, *, only_folders: bool) -> list[str]:
    """A folder that matches brings its data."""

    def matched(name: str) -> str:
        steps = name.split("/")
        depth = next((n for n in range(1, len(steps) + 1 - only_folders) if _fits(steps[:n], pattern)), 0)
        return "/".join(steps[:depth]) + "/" * (0 < depth < len(steps))

    found = []
    for match, group in itertools.groupby(names, matched):
        if match.endswith("/") and not finding.is_hidden(match[:-1].rpartition("/")[2]):
            found += [match + entry for entry in finding.entries([name[len(match) :] for name in group], format)]
        elif match and not match.endswith("/") and not match.rpartition("/")[2].startswith("_"):
            found.append(match)
    return found


def _fits(steps: Sequence[str], pattern: Sequence[str]) -> bool:
    if not steps or not pattern:
        return not steps and set(pattern) <= {"**"}
    is_seen = not steps[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        return _fits(steps, pattern[1:]) or (is_seen and _fits(steps[1:], pattern))
    return is_seen and fnmatch.fnmatchcase(steps[0], pattern[0]) and _fits(steps[1:], pattern[1:])
