"""One run of a sweep, wherever the sweep puts it."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from deep_prototypes.errors import InputError, RunError
from deep_prototypes.runs.config import RunConfig
from deep_prototypes.runs.files import write_bytes
from deep_prototypes.runs.folder import Run
from deep_prototypes.runs.study import Study
from deep_prototypes.sweeps.notebooks import Kernel

type Outcome = tuple[RunConfig, str | None]  # a run, and why it failed if it did


def execute_run(study: Study, config: RunConfig, out: Path, kernel: Kernel) -> str | None:
    """Train one run through `train.ipynb`. Returns why it failed, if it did.

    Only the study's first seed draws the notebook's illustrations, which take as long as a small run.
    """
    run, why = Run.at(out, study.name, config), None
    kept = run.path / "train.ipynb"
    parameters = {
        "study": study.source,
        "head": config.head,
        "seed": config.seed,
        "out": str(out.resolve()),
        "settings": study.overrides,
    }
    skipped = None if config.seed == study.file.seeds[0] else "illustration"
    with TemporaryDirectory() as scratch:
        draft = Path(scratch, kept.name)
        try:
            if study.config(config.head, config.seed).code != config.code:
                return "Its code is not the code that the sweep began with."
            kernel.execute("train", draft, parameters, skipped)
        except InputError as error:
            return str(error)
        except RunError as error:
            why = str(error).replace(str(draft), str(kept))
        # If another process has the run, the notebook there is that one's.
        with suppress(RunError, FileNotFoundError), run.locked():
            write_bytes(kept, draft.read_bytes())
    return why
