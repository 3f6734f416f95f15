"""Run the pages side by side, in one kernel for each worker, so that libraries are imported once."""

import os
import re
import sys
import tempfile
from functools import partial
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any, ClassVar, Self

from myst_nb.core.execute import inline
from nbformat import NotebookNode
from sphinx import builders
from sphinx.application import Sphinx
from sphinx.util import logging

from deep_prototypes.collector import tune_collector

# Sphinx forks its workers, which is safe on Linux only. A page that loads Keras takes about 1 GB.
WORKERS = min(len(os.sched_getaffinity(0)), 4) if sys.platform == "linux" else 1
# These keep nothing while pages are read, but do not tell Sphinx so.
STATELESS = ("sphinx-mathjax-offline", "sphinx_jupyterbook_latex", "sphinx_multitoc_numbering")
ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # The live examples are too small to gain from oneDNN or from threads.
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_NUM_INTRAOP_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}
USES_KERAS = re.compile(r"^import keras|^from deep_prototypes import .*Head", re.MULTILINE)
KERAS_PAGE_COST = 3  # in ordinary pages
NEGATIVE_ZERO = re.compile(r"(?<![\w.])[-\N{MINUS SIGN}](?=0(\.0+)?(?!\.?\d))")


class Client(inline.ModifiedNotebookClient):
    """Runs one page. The first in each process starts the kernel, and the others borrow it."""

    first: ClassVar[Self | None] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # TensorFlow logs to the file descriptor as it starts. Captured, that would fail the build.
        super().__init__(*args, extra_arguments=["--IPKernelApp.capture_fd_output=False"], **kwargs)
        Client.first = Client.first or self.start_kernel()
        self.km, self.kc, self.owns_km = Client.first.km, Client.first.kc, False
        folder = self.resources["metadata"]["path"]
        code = f"from book_tools.kernel import start_page; start_page({folder!r})"
        reply = self.wait_for_reply(self.kc.execute(code, silent=True))["content"]
        if reply["status"] != "ok":
            raise RuntimeError("\n".join(reply["traceback"]))

    def start_kernel(self) -> Client:
        self.km = self.create_kernel_manager()
        if WORKERS > 1:
            # Two kernels that start together can pick the same free port, but not the same socket file.
            self._sockets = tempfile.TemporaryDirectory()
            self.km.transport, self.km.ip = "ipc", str(Path(self._sockets.name, "kernel"))
        self.start_new_kernel()
        self.start_new_kernel_client()
        self.shutdown_kernel = "immediate"
        Finalize(None, self.stop_kernel, exitpriority=0)  # a forked worker skips `atexit`
        return self

    def stop_kernel(self) -> None:
        self._cleanup_kernel()
        if WORKERS > 1:
            self._sockets.cleanup()

    def output(self, *args: Any, **kwargs: Any) -> NotebookNode | None:
        output = super().output(*args, **kwargs)
        if not output:
            return None
        if output.output_type == "error":
            # A worker's log is lost when a cell fails. A figure that cannot be drawn fails no cell.
            print(*output.traceback, sep="\n", file=sys.stderr)
            logging.getLogger(__name__).warning(f"{output.ename}: {output.evalue}")
        # A number that rounds to zero loses its minus sign, whichever library printed it.
        texts = output.get("data", output)
        for kind in [kind for kind in texts if kind.startswith("text")]:
            texts[kind] = NEGATIVE_ZERO.sub("", texts[kind])
        return output

    def eval_expression(self, expression: str) -> Any:
        # Left to itself, IPython would put text in quotation marks, and hide it after a closing semicolon.
        return super().eval_expression(f"display({{'text/plain': str(({expression}))}}, raw=True)")


def share_out(book: Path, pages: list[str], workers: int) -> list[list[str]]:
    """Pages that use Keras go to one worker, which alone waits for its import."""
    texts = {page: (book / f"{page}.md").read_text(encoding="utf-8") for page in pages}
    with_keras = [page for page in pages if USES_KERAS.search(texts[page])]
    shares = [list(with_keras), *([] for _ in range(workers - 1))]
    loads = [KERAS_PAGE_COST * len(with_keras), *[0] * (workers - 1)]
    for page in sorted(set(pages) - set(with_keras), key=lambda page: (-len(texts[page]), page)):
        lightest = loads.index(min(loads))
        shares[lightest].append(page)
        loads[lightest] += "{code-cell}" in texts[page]
    return [share for share in shares if share]


def read_in_parallel(app: Sphinx) -> None:
    app.parallel = WORKERS
    for name in app.extensions.keys() & STATELESS:
        app.extensions[name].parallel_read_safe = True


def write_in_series(app: Sphinx, *_: object) -> None:
    app.parallel = 1


def setup(app: Sphinx) -> dict[str, bool]:
    tune_collector()
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    inline.ModifiedNotebookClient = Client
    # Sphinx would start a new worker, and so a new kernel, for every ten pages.
    builders.make_chunks = partial(share_out, Path(app.srcdir))
    app.connect("builder-inited", read_in_parallel)
    app.connect("env-updated", write_in_series)
    return {"parallel_read_safe": True}
