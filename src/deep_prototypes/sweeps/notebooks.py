"""Execute the packaged notebooks through papermill."""

import logging
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from deep_prototypes.errors import InputError, RunError
from deep_prototypes.training.device import ALLOCATOR_ENVIRONMENT

PACKAGE = Path(__file__).parents[1]
# A wheel carries the notebooks inside the package; a checkout keeps them at its top.
FOLDER = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parents[1] / "notebooks"
# A backend keeps some memory for each model. After this long, a new start costs too little to notice.
KERNEL_SECONDS = 300
# It binds no name, which the notebook would take for a parameter.
TUNE = "__import__('deep_prototypes.collector').collector.tune_collector()"
# Freezing spares later collections the million objects that the imports left.
FORGET = """
get_ipython().reset()
import gc, sys
if "keras" in sys.modules:
    sys.modules["keras"].backend.clear_session(free_memory=False)
gc.collect()
gc.freeze()
"""


def _kernel_manager(env: Mapping[str, str]) -> Any:
    """For this interpreter, whatever kernels are installed."""
    from jupyter_client.kernelspec import KernelSpec
    from jupyter_client.manager import KernelManager

    class ThisInterpreter(KernelManager):
        last_client: Any = None

        @property
        def kernel_spec(self) -> KernelSpec:
            # A file in the working folder, which may be someone else's, must not stand in for a library.
            arguments = ["--log-level=ERROR", "--InteractiveShellApp.ignore_cwd=True"]
            arguments.append(f"--InteractiveShellApp.exec_lines={TUNE}")
            launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
            return KernelSpec(argv=[*launch, *arguments], env=dict(env))

        def client(self, **kwargs: Any) -> Any:
            self.last_client = super().client(**kwargs)
            return self.last_client

    return ThisInterpreter(client_class="jupyter_client.asynchronous.AsyncKernelClient")


class Kernel:
    """A process that executes notebooks in turn, so that only the first waits for its imports."""

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self.env = ALLOCATOR_ENVIRONMENT | dict(env or {})
        self._manager: Any = None
        self._started = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End the process, if there is one. The next notebook starts another."""
        if (manager := self._manager) and manager.has_kernel:
            self._manager = None
            manager.shutdown_kernel(now=True)

    def execute(
        self, name: str, output: Path, parameters: dict[str, Any], skipped: str | None = None
    ) -> None:
        """Run `notebooks/<name>.ipynb`, but for the cells tagged `skipped`, and save it."""
        import papermill
        from nbclient.exceptions import DeadKernelError

        logging.getLogger("papermill").setLevel(logging.ERROR)
        manager = self._ready()
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            papermill.execute_notebook(
                FOLDER / f"{name}.ipynb",
                output,
                parameters,
                progress_bar=False,
                request_save_on_cell_execute=False,
                km=manager,
                skip_cells_with_tag=skipped or "",
            )
        except papermill.PapermillExecutionError as error:
            self.stop()
            if error.ename == InputError.__name__:
                raise InputError(error.evalue) from None
            if error.ename == RunError.__name__:
                raise RunError(error.evalue) from None
            raise RunError(f"{error.ename}: {error.evalue}. The traceback is in {output}.") from None
        except DeadKernelError:
            self.stop()
            raise RunError(
                "The process was killed, perhaps for memory. Run the same command again."
            ) from None
        except OSError as error:
            raise RunError(f"Could not write {output}: {error.strerror or error}.") from None
        finally:
            if manager.last_client:  # nbclient leaves it open when the kernel is not its own
                manager.last_client.stop_channels()

    def _ready(self) -> Any:
        if self._manager and time.monotonic() - self._started < KERNEL_SECONDS and self._manager.is_alive():
            client = self._manager.blocking_client()
            client.execute(FORGET, silent=True, reply=True)
            client.stop_channels()
        else:
            self.stop()
            self._manager, self._started = _kernel_manager(self.env), time.monotonic()
        return self._manager
