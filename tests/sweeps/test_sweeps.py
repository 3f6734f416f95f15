import signal
import subprocess
import sys
from functools import partial

import nbformat
import numpy as np
import pytest

from deep_prototypes.collector import OBJECTS_BETWEEN_COLLECTIONS
from deep_prototypes.errors import RunError
from deep_prototypes.runs import checkpoint
from deep_prototypes.runs.folder import Run, finished_runs
from deep_prototypes.runs.study import load_study
from deep_prototypes.sweeps import notebooks, sweep
from deep_prototypes.sweeps.execution import execute_run
from deep_prototypes.training.run import train

DIVERGES = '\n[variants.wild]\nhead = "euclidean"\noptimizer = "sgd"\nlearning_rate = 1e30\n'
OWN = "import keras\n\ndef head(num_classes):\n    return keras.layers.Dense(num_classes)\n"


def figures_in(path):
    outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]
    return sum("image/png" in output.get("data", {}) for output in outputs)


def test_one_run_fails_and_the_others_finish_with_a_report(tiny, cli, tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/own.py").write_text(OWN)
    (tmp_path / "study/mine.toml").write_text(f"extends = {str(tiny)!r}\n{DIVERGES}")
    done = cli("run", "study/mine.toml", "--set", "heads=wild,softmax,own:head", "--jobs", 2)
    assert done.returncode == 1, done.stderr
    assert "1 of 3 runs failed; 2 are finished.\n  wild/seed-0: The loss became" in done.stderr
    assert "softmax/seed-0: epoch 3/3" in done.stderr
    own, softmax = finished_runs(tmp_path / "runs/mine")
    assert own.history["val_loss"].equals(softmax.history["val_loss"])  # the same layer, by another way
    assert figures_in(own.path / "train.ipynb") == 4
    page = (tmp_path / "runs/mine/report.html").read_text("utf-8")
    assert "<h3>No head won on test accuracy" in page
    assert "own.head \N{MINUS SIGN} softmax" in page
    assert page.count('src="data:image/png') == 2
    assert "Warning:" not in page
    assert "<script" not in page

    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "runs").rglob("*")}
    again = cli("run", "study/mine.toml", "--set", "heads=softmax,own:head")
    assert (again.returncode, "0 of 2 runs to train" in again.stdout) == (0, True)
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "runs").rglob("*")} == written


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run labtop", "Did you mean 'laptop'"),
        ("run demo --set heads=softmax,euclid", "Did you mean 'euclidean'"),
        ("run demo --set epochs", "KEY=VALUE"),
        ("run demo --set train_images=999999", "between 4 and 3600"),
        ("run laptop", "data_batch_1 is missing. Run `deep-prototypes data cifar10`"),
        ("train demo --head softmax --seed -1", "seed cannot be -1"),
        ("data mnist", "Choose from: cifar10, cifar100"),
        ("run demo --set heads=nowhere:Head", "needs nowhere.py beside the study file"),
        ("run demo --set soft_labels=true", "needs judgments of training images"),
        ("report demo", "holds no finished run"),
        ("predict data --images data", "is not a finished run"),
        ("publish demo", "holds no finished run"),
    ],
)
def test_bad_input_gets_one_line_before_any_training(cli, tmp_path, arguments, message):
    (tmp_path / "data/cifar-10-batches-py").mkdir(parents=True)
    done = cli(*arguments.split(), DEEP_PROTOTYPES_DATA=str(tmp_path / "data"))
    assert done.returncode == 2
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert not (tmp_path / "runs").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_the_whole_sweep_and_its_training(tiny, tmp_path):
    command = [sys.executable, "-m", "deep_prototypes", "run", tiny, "--set", "epochs=10000"]
    # A shell's background jobs inherit an ignored SIGINT, and the tests may be one.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as job:
        try:
            next(line for line in job.stderr if ": epoch " in line)
            job.send_signal(signal.SIGINT)
            rest = job.communicate(timeout=60)[1]  # returns once the kernel has let go of the pipe too
        finally:
            job.kill()
    assert job.returncode == 130
    assert "euclidean" not in rest
    assert checkpoint.latest(tmp_path / "runs/tiny/softmax/seed-0")


def papermill(folder, parameters):
    command = [sys.executable, "-m", "papermill", notebooks.FOLDER / "train.ipynb", "out.ipynb"]
    return subprocess.run([*command, *parameters.split()], cwd=folder, capture_output=True, text=True)


def test_a_second_sweep_leaves_the_notebook_of_the_first_alone(tiny, tmp_path):
    class Refused:
        def execute(self, name, output, *_):
            output.write_text("second")
            raise RunError("Another process is working")

    study, run = load_study(tiny), Run(tmp_path / "tiny/softmax/seed-0")
    with run.locked():
        (run.path / "train.ipynb").write_text("first")
        assert "Another process" in execute_run(study, study.config("softmax", 0), tmp_path, Refused())
    assert (run.path / "train.ipynb").read_text() == "first"


def test_a_run_in_a_warm_kernel_is_the_run_that_a_new_process_gives(tiny, tmp_path):
    study = load_study(tiny, {"epochs": 1})
    with notebooks.Kernel() as kernel:
        for head in ("softmax", "euclidean"):
            assert execute_run(study, study.config(head, 1), tmp_path / "warm", kernel) is None
    warm, direct = Run(tmp_path / "warm/tiny/euclidean/seed-1"), train(study, "euclidean", 1, tmp_path)
    np.testing.assert_equal(warm.predictions, direct.predictions)
    assert figures_in(warm.path / "train.ipynb") == 0


def test_our_kernels_collect_garbage_seldom(tmp_path, monkeypatch):
    cell = nbformat.v4.new_code_cell("import gc; gc.get_threshold()[0]")
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=metadata), tmp_path / "ask.ipynb")
    monkeypatch.setattr(notebooks, "FOLDER", tmp_path)
    with notebooks.Kernel() as kernel:
        kernel.execute("ask", tmp_path / "answer.ipynb", {})
    [output] = nbformat.read(tmp_path / "answer.ipynb", 4).cells[-1].outputs
    assert int(output.data["text/plain"]) == OBJECTS_BETWEEN_COLLECTIONS


def test_papermill_as_typed(tmp_path):
    done = papermill(tmp_path, "-p head diagonal -p seed 1 -p epochs 1 -p flip false -p learning_rate 1e-3")
    assert done.returncode == 0, done.stderr
    config = Run(tmp_path / "runs/demo/diagonal/seed-1").config
    assert (config.epochs, config.flip, config.learning_rate) == (1, False, 0.001)
    assert "epoch 1/1" in done.stderr
    assert figures_in(tmp_path / "out.ipynb") == 4


def test_papermill_stops_at_an_unknown_parameter(tmp_path):
    done = papermill(tmp_path, "-p seeds 1")
    assert done.returncode != 0
    assert "Unknown parameter 'seeds'. Did you mean 'seed'?" in done.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("path", sorted(notebooks.FOLDER.glob("*.ipynb")), ids=lambda path: path.name)
def test_notebooks_hold_parameters_but_no_outputs_or_definitions(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert cells[0].metadata.tags == ["parameters"]
    assert not any(cell.outputs for cell in cells)
    assert not any(line.startswith(("def ", "class ")) for cell in cells for line in cell.source.splitlines())


def test_each_process_gets_a_gpu_and_a_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    monkeypatch.setattr(sweep, "cores", lambda: 8)
    shares = [(env["CUDA_VISIBLE_DEVICES"], env["OMP_NUM_THREADS"]) for env in sweep.worker_environments(2)]
    assert shares == [("4", "4"), ("6", "4")]
