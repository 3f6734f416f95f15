"""When two spellings are one name, and which known image a name means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from string import digits
from typing import Any
from urllib.parse import unquote

from deep_prototypes.errors import InputError

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm",
    ".heic", ".heif",
)  # fmt: skip
# What R, pandas, JavaScript, SPSS and people write where there is no value.
MISSING = frozenset({"", "-", ".", "na", "<na>", "n/a", "#n/a", "#null!", "nan", "none", "null", "undefined"})
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_IMG_SOURCE = re.compile(r"""<img\b[^>]*?\bsrc ?= ?(["']?)(.+?)\1(?= |/?>)""")
_HOST_OR_QUERY = re.compile(rf"^\w+://[^/]*|({'|'.join(map(re.escape, IMAGE_SUFFIXES))})[?#].*")
type Parts = tuple[str, ...]


@lru_cache(2**16)
def name_key(name: str) -> str:
    """The same for `Dog` and `dog `, for `3` and `3.0`, and for either way of encoding an accent."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    if key.startswith("'") and key[1:].startswith(FORMULA_STARTS):
        key = key[1:]
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(key)) else key


def as_text(name: str) -> str:
    """For a CSV file: a name that no spreadsheet will run. `name_key` undoes it."""
    return f"'{name}" if name.startswith(FORMULA_STARTS) else name


@lru_cache(2**16)
def words(name: str) -> str:
    """`is practice 2` for `isPractice2` and for `is_practice_2`."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def same_name(name: str, given: str) -> bool:
    """Whether an option's text, in which `*` is anything, means this column or value."""
    name, given = (re.sub(r"(?<=[^\W\d]|\*)[ _.-]+(?=[\w*])", "", name_key(side)) for side in (name, given))
    return bool(re.fullmatch(".*".join(map(re.escape, given.split("*"))), name))


@lru_cache(2**16)
def path_key(name: str) -> Parts:
    """The folders and file name of a path, an address or an `<img>` tag."""
    key = re.sub(r"""^\[(["'])(.*)\1\]$""", r"\2", name_key(unquote(name)))  # a list of one
    if len(tags := _IMG_SOURCE.findall(key)) == 1:
        key = tags[0][1]
    parts = _HOST_OR_QUERY.sub(r"\1", key).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".")) or ("",)


def stem(file: str) -> str:
    """Without the extension and leading zeros, which spreadsheets and experiment software drop."""
    bare = file.rpartition(".")[0] if file.endswith(IMAGE_SUFFIXES) else file
    return (bare.lstrip("0") or "0") if bare.isdigit() else bare


def shared_start(*paths: Sequence[str]) -> int:
    """How many leading parts all the paths have in common."""
    return sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False)))


def _fits(path: Parts, images: dict[int, Parts], folders: Sequence[set[str]]) -> Iterator[tuple[Any, ...]]:
    """For each image of this stem that the path could mean: how well it fits, its place, and the folder over.

    `stimuli/a.jpg` may be `photos/a.jpg`, but not where one side has both folders, nor `set1` `set2`.
    """
    for place, image in images.items():
        types = {file.rpartition(".")[2] for file in (path[-1], image[-1]) if file.endswith(IMAGE_SUFFIXES)}
        shared = shared_start(path[-2::-1], image[-2::-1])
        ours, theirs = ("".join(side[-2::-1][shared : shared + 1]) for side in (path, image))
        numbered = theirs and ours.rstrip(digits) == theirs.rstrip(digits)
        if len(types) < 2 and not (ours and (ours in folders[0] or theirs in folders[1] or numbered)):
            yield (shared, path[-1] == image[-1], ours == theirs), place, ours


def match_images(names: Collection[str], images: Sequence[str], source: str) -> dict[str, int]:
    """For each name that means one of `images`, its place: that of the path which ends most like it."""
    folders = [{part for name in side for part in path_key(name)[:-1]} for side in (images, names)]
    by_stem, origins = defaultdict[str, dict[int, Parts]](dict), dict[int, tuple[Parts, str]]()
    for place, image in enumerate(images):
        by_stem[stem(path_key(image)[-1])][place] = path_key(image)
    any_whole = any(stem(path_key(name)[-1]) in by_stem for name in names)
    matches = {image: place for place, image in enumerate(images) if image in names}
    for name in [name for name in names if name not in matches]:
        *parents, file = path_key(name)
        # Where other names match whole, only a trial number is a prefix: `blurred_a.png` is another image.
        gaps = re.finditer("[_ -]", file) if not any_whole or re.match(r"\d{3,}[_-]", file) else ()
        cut = next((at for at in (0, *(gap.end() for gap in gaps)) if stem(file[at:]) in by_stem), 0)
        if not (fits := sorted(_fits((*parents, file[cut:]), by_stem.get(stem(file[cut:]), {}), folders))):
            continue
        fit, place, folder = fits.pop()
        if fits and fits[-1][0] == fit:
            rival = images[fits[-1][1]]
            raise InputError(f"{source}: {name!r} could be {rival!r} or {images[place]!r}. Give its folder.")
        origin = (folder, "" if re.search(r"\d", file[:cut]) else file[:cut])
        if any(origin) and (first := origins.setdefault(place, (origin, name)))[0] != origin:
            raise InputError(
                f"{source}: {name!r} and {first[1]!r} have different folders or prefixes, yet both match "
                f"{images[place]!r}. Name each image one way in both files."
            )
        matches[name] = place
    return matches
