"""The `deep-prototypes` command. Each subcommand imports what it needs, so that help and errors are quick."""

import sys
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

try:
    import typer
except ModuleNotFoundError:
    sys.exit('The commands need the `study` extra. In the checkout, run: pip install ".[study]"')

from deep_prototypes.collector import tune_collector
from deep_prototypes.errors import InputError, RunError
from deep_prototypes.experiments.compare_command import compare
from deep_prototypes.experiments.score_command import score

if TYPE_CHECKING:
    from deep_prototypes.runs.study import Study

app = typer.Typer(
    help="Train networks that classify by distance to prototypes, and score them against people.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

StudyName = Annotated[str, typer.Argument(metavar="STUDY", help="A packaged study's name or a TOML file.")]
Out = Annotated[Path, typer.Option(help="The folder that holds the studies' runs.", file_okay=False)]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a study key, such as epochs=2 or seeds=0,1."),
]


def _study(name: str, overrides: list[str] | None) -> Study:
    from deep_prototypes.runs.study import load_study, parse_overrides

    return load_study(name, parse_overrides(overrides or []))


@app.callback(invoke_without_command=True)
def _options(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if show_version:
        print(version("deep-prototypes"))
        raise typer.Exit


@app.command()
def run(
    study: StudyName,
    out: Out = Path("runs"),
    overrides: Overrides = None,
    jobs: Annotated[int, typer.Option(min=1, help="Runs to train at once, in local processes.")] = 1,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to train on.")
    ] = None,
) -> None:
    """Train every head and seed of a study, then write its report."""
    chosen = _study(study, overrides)
    total = len(chosen.configs())
    if cluster and jobs > 1:
        raise InputError(
            "--jobs sets local processes, and a cluster has its own workers. Give one of the two."
        )
    from deep_prototypes.sweeps.sweep import sweep

    if failures := sweep(chosen, out, jobs, cluster, report=True):
        lines = "".join(f"\n  {name}: {why}" for name, why in failures.items())
        raise RunError(
            f"{len(failures)} of {total} runs failed; {total - len(failures)} are finished.{lines}"
        )


@app.command()
def train(
    study: StudyName,
    head: Annotated[str, typer.Option(help="A head or one of the study's variants.")],
    seed: Annotated[int, typer.Option(help="Sets the initial weights, batch order and augmentation.")],
    out: Out = Path("runs"),
    overrides: Overrides = None,
) -> None:
    """Train one head with one seed, with no notebook."""
    chosen = _study(study, overrides)
    from deep_prototypes.training.device import tune_allocator
    from deep_prototypes.training.run import train

    tune_allocator()
    train(chosen, head, seed, out)


@app.command()
def report(
    studies: Annotated[
        list[str], typer.Argument(metavar="STUDY...", help="Names, TOML files or folders of finished runs.")
    ],
    out: Out = Path("runs"),
    umap: Annotated[bool, typer.Option("--umap", help="Also project by UMAP: about a minute more.")] = False,
) -> None:
    """Write the report on a finished study, or on several side by side."""
    from deep_prototypes.sweeps.notebooks import Kernel
    from deep_prototypes.sweeps.study_report import write_report

    with Kernel() as kernel:
        write_report(studies, out, kernel, umap=umap)


@app.command()
def predict(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A run's folder, such as runs/demo/softmax/seed-0.")
    ],
    images: Annotated[Path, typer.Option(help="A folder of images, in any subfolders.")],
    out: Annotated[
        Path, typer.Option(help="The table to write, which `score` reads.", dir_okay=False)
    ] = Path("predictions.csv"),
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Execute the run's own head or trunk, if it has one.")
    ] = False,
) -> None:
    """Apply a finished run to a folder of images."""
    from deep_prototypes.runs.files import write_csv
    from deep_prototypes.training.device import tune_allocator
    from deep_prototypes.training.predict import predict

    tune_allocator()
    predictions = predict(run, images, trust_code)
    write_csv(out, predictions.reset_index(allow_duplicates=True), "%.8g")
    print(f"Wrote {out}: {len(predictions):,} images, {len(predictions.columns)} classes")


@app.command()
def studies() -> None:
    """List the packaged studies."""
    from deep_prototypes.runs.study import load_study, packaged_studies

    for study in map(load_study, packaged_studies()):
        print(f"{study.name:18}{len(study.configs()):3} runs  {study.file.description}")


@app.command()
def data(
    name: Annotated[str, typer.Argument(metavar="cifar10|cifar100", help="cifar10 includes CIFAR-10H.")],
    source: Annotated[
        Path | None, typer.Option("--from", help="An archive or folder that you have, instead of a download.")
    ] = None,
) -> None:
    """Download a data set, or take it from a copy, and check it."""
    from deep_prototypes.data.download import fetch

    print(f"{name} is ready in {fetch(name, source)}")


@app.command()
def publish(
    study: StudyName,
    out: Out = Path("runs"),
    to: Annotated[Path, typer.Option(help="The book's results folder.", file_okay=False)] = Path(
        "book/results"
    ),
) -> None:
    """Copy a study's finished runs into the book, with the tables that need labels or votes."""
    chosen = _study(study, None)
    from deep_prototypes.analysis.publish import publish

    print(f"Published {publish(chosen, out, to)} runs in {to / chosen.name}")


app.command()(score)
app.command()(compare)


def main() -> None:
    tune_collector()
    try:
        app()
    except (InputError, RunError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
