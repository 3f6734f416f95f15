"""What labs and their software call things, from `conventions.toml`."""

import re
import tomllib
from importlib.resources import files

_TEXT = files(__package__).joinpath("conventions.toml").read_text("utf-8")
_WORDS = tomllib.loads(_TEXT)["words"]
_ALL = tomllib.loads(re.sub(r"<(\w+)>", lambda word: f"({_WORDS.get(word[1])})", _TEXT))
COLUMNS, PATTERNS, ROW_MARKERS = _ALL["columns"], _ALL["patterns"], _ALL["markers"]
