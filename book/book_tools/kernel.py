"""What the book's build runs in a kernel. A notebook needs none of it."""

import os
import sys
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from IPython import get_ipython
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from book_tools import legibility, phone
from book_tools.interactive import encoded
from deep_prototypes.collector import tune_collector

MARGIN = 12  # pixels


def snapshot(figure: Figure) -> tuple[Image.Image, dict[str, Any]]:
    """The figure with even margins, and what the tests need to know of its text.

    One drawing is enough, where `savefig` takes two.
    """
    figure.canvas.draw()
    image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    image = ImageOps.expand(image.crop(ImageOps.invert(image).getbbox()), MARGIN, "white")
    texts = legibility.drawn_texts(figure)
    smallest = min((text.get_fontsize() * figure.dpi / 72 for text in texts), default=0)
    faults = "; ".join(legibility.faults(figure, texts))
    return image, {"data-smallest-text": round(smallest, 1), "data-faults": faults}


def figure_output(figure: Figure) -> tuple[str, dict[str, Any]]:
    """A PNG, and metadata from which `_ext/pictures.py` makes the rest of the figure's markup."""
    wide, wide_text = snapshot(figure)
    phone.rearrange(figure)
    narrow, narrow_text = snapshot(figure)
    address = f"data:image/webp;base64,{encoded(narrow, 'webp', quality=90, method=1)}"
    picture = {
        "wide": wide_text,
        "narrow": narrow_text | {"srcset": address, "width": narrow.width, "height": narrow.height},
        "script": getattr(figure, "script", ""),
    }
    return encoded(wide, "png", compress_level=3), {"picture": picture}


@cache
def first_settings() -> mpl.RcParams:
    """Set up the process and Matplotlib, once."""
    tune_collector()
    shell = get_ipython()
    shell.run_line_magic("matplotlib", "inline")
    shell.display_formatter.formatters["image/png"].for_type(Figure, figure_output)
    return mpl.rcParams.copy()


def start_page(folder: str) -> None:
    """Forget the last page, but keep its imports."""
    os.chdir(folder)
    mpl.rcParams.update(first_settings())
    if keras := sys.modules.get("keras"):
        keras.utils.clear_session(free_memory=False)
    get_ipython().reset()
