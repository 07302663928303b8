"""Any sampler on a file of any size, and the page that shows what it made."""

import os
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from upwell.distributed.streaming import Stage, StreamedTable
from upwell.files.atomic import atomic_write, check_output
from upwell.files.formats import open_source, output_format
from upwell.files.loading import stated_domain
from upwell.files.media import is_media, open_media
from upwell.files.reading import STANDARD_STREAM, Reading
from upwell.files.table import TableFile
from upwell.runtime.threads import thread_limit
from upwell.samplers.base import BaseOversampler
from upwell.samplers.methods import METHODS, make_sampler
from upwell.synthesis.domain import Domain
from upwell.synthesis.summary import Summary


@dataclass(frozen=True)
class ResampledFile:
    """What `resample_file` wrote.

    Attributes
    ----------
    counts, added : dict
        The real and the new rows of each class.
    columns : dict
        How each column was read, in words.
    notes : list of str
        What the reader chose or left out.
    rules : list of str
        The rules that the new rows keep, in words.
    """

    counts: dict[Hashable, int]
    added: dict[Hashable, int]
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)


def resample_file(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    target: str | None = None,
    sampler: BaseOversampler | str | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    format: str | None = None,
    provenance: bool = False,
    report: str | os.PathLike[str] | None = None,
    progress: Stage | None = None,
    **options: Any,
) -> ResampledFile:
    """Write a file's real rows as they are, and then new minority rows.

    CSV and Parquet are streamed, so they may be larger than memory. The output appears whole or
    not at all.

    Parameters
    ----------
    path, output : str or path
        A table, or a file or folder of spectra or pictures. "-" is standard input or output.
    target : str, optional
        The column that holds the class, as for `load_dataset`.
    sampler : upwell sampler or str, optional
        A sampler is fitted in place. A string names a method, as `--method` does. None is the
        one that suits the input.
    settings : dict, optional
        The parameters of the method that `sampler` names or leaves open. In its
        `sampling_strategy`, a class may be named by its text.
    format : {"csv", "tsv", "parquet", "xlsx", "npz", "libsvm"}, optional
        The output's format, if its suffix does not say. The default is the input's.
    provenance : bool, default=False
        Add the columns `upwell_synthetic` and `upwell_seed_row`.
    report : str or path, optional
        An .html file, for a page that shows the new rows beside the real ones. It is written
        after the output, which stays if the page fails.
    progress : callable, optional
        Called with each stage's name and number of rows. It returns a function, which is called
        with the number of rows done since its last call.
    **options
        The options for reading, as for `load_dataset`.

    Returns
    -------
    ResampledFile

    Examples
    --------
    >>> import pathlib, tempfile, upwell
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "in.csv").write_text("dose,outcome\\n1.5,well\\n2.5,well\\n9.0,ill\\n")
    >>> upwell.resample_file(folder / "in.csv", folder / "out.parquet", "outcome").added
    {'ill': 1}
    """
    path, output, reading = Path(path), Path(output), Reading(**options)
    stage = progress or (lambda name, rows: lambda done: None)
    if output != STANDARD_STREAM:
        check_output(output, path)
    if report is not None:
        _check_report(report := Path(report), path, output)
        write_report = partial(_write_report, report, path, output, stage)
    if is_media(path):
        if provenance or format or reading != Reading():
            raise ValueError("The options for tables do not apply to spectra and pictures.")
        stage("Resampling", None)
        media = open_media(path, target)
        sampler = _built(sampler, media.domain, settings or {}, set(media.y.tolist()))
        media.resample(sampler, output)
        if report:
            # The same seed gives the sample that the sampler was fitted on.
            summary = Summary.of(media.X, media.y, seed=sampler.synthesiser_.seed)
            write_report(sampler=sampler, summary=summary, per_row=media.per_row, files=media.files)
        return ResampledFile(sampler.synthesiser_.counts, sampler.sampling_strategy_)
    format = output_format(output, format)
    trial = _built(sampler, "auto", settings or {}, ())
    kinds = {**(trial.column_kinds or {}), **(reading.column_kinds or {})}
    reading, seed = replace(reading, column_kinds=kinds), trial.recipe().seed
    asked = replace(reading, domain=reading.domain or getattr(trial._domain(), "name", None))
    with open_source(path, asked, target) as source, thread_limit(trial.n_jobs):
        table = StreamedTable.read(TableFile(source, target, reading), seed, stage)
        sampler = _built(sampler, stated_domain(reading), settings or {}, table.summary.counts)
        stage("Fitting", None)
        sampler._adopt(synthesiser := table.fit(replace(sampler.recipe(), seed=seed)))
        sampler._warn_if_idle()
        table.write(synthesiser, output, format or source.format, provenance, stage)
        if report:
            write_report(sampler=sampler, summary=table.summary, table=table)
    columns = table.describe(synthesiser)
    counts, notes = synthesiser.counts, list(source.notes)
    if table.file.label_sets:
        notes.append("several labels, so each row is counted under its rarest")
    return ResampledFile(counts, synthesiser.to_add, columns, notes, sampler.rules_)


def _check_report(report: Path, path: Path, output: Path) -> None:
    check_output(report, path)
    if report.suffix.lower() not in (".html", ".htm") or (report.exists() and not report.is_file()):
        raise ValueError(f"The report {report} must be a file whose name ends in .html or .htm.")
    if report.resolve().is_relative_to(output.resolve()):
        raise ValueError(f"The report {report} is the output, or inside it. Put it elsewhere.")
    if not os.access(report.resolve().parent, os.W_OK):
        raise ValueError(f"The report cannot be written in {report.resolve().parent}.")


def _write_report(report: Path, path: Path, output: Path, stage: Stage, **parts: Any) -> None:
    """`parts` are the fields of `Resampled`. An error says that the output is sound."""
    stage("Drawing", None)
    try:
        from upwell.evaluation.samples.page_data import Resampled, page_of

        name = "standard input" if path == STANDARD_STREAM else path.name
        with atomic_write(report) as draft:
            draft.write_text(page_of(name, Resampled(**parts)), "utf-8", "replace")
    except Exception as error:
        raise ValueError(
            f"The resampled rows were written in full to {output}, but the report {report} "
            f"failed: {error}"
        ) from error


def _built(
    sampler: BaseOversampler | str | None,
    domain: str | Domain,
    settings: Mapping[str, object],
    classes: Collection[Hashable],
) -> BaseOversampler:
    if isinstance(sampler, BaseOversampler):
        return sampler.set_params(**settings)
    built = make_sampler(sampler or (str(domain) if domain in METHODS else None), **settings)
    if sampler is None or domain not in ("auto", "spectra", "table"):
        built.set_params(domain=settings.get("domain", domain))
    if isinstance(sizes := built.sampling_strategy, dict):
        by_text = {str(label).lower(): label for label in classes}
        by_text |= {str(float(c)): c for c in classes if isinstance(c, int | float)}
        by_text |= {str(int(c)): c for c in classes if isinstance(c, float)}
        by_text |= {str(label): label for label in classes}
        named = {by_text.get(text, text): size for text, size in sizes.items()}
        built.set_params(sampling_strategy=named)
    return built
