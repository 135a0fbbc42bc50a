"""Sorts runs into those that may share a table: the same data under the same settings."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..config import memory
from ..config.merging import flatten
from ..running.storage import fingerprint
from .comparison import Comparison, Entry
from .grouping import grouped, named_groups
from .index import spell
from .runs import Run, scored_file, without_outsiders

# In stored studies, the precision also followed from the view or from `gpu_precision`.
VARY_PRECISION = frozenset({"precision", "gpu_precision", "view"})


def group_runs(runs: Sequence[Run], against: str | None) -> list[Comparison]:
    """The rows keep the order of the runs."""
    comparisons = []
    for name, members, has_namesakes in _tables(runs):
        members = _with_files_named(_with_memories_named(members))
        common = _common_changes(without_outsiders(members))
        rows = _told_apart(
            [_entry(each, common) for each in grouped(members, _configuration).values()]
        )
        entries = [entry for entry in rows if all(run.fits for run in entry.runs)]
        if not entries:
            continue
        measured = without_outsiders(entry.runs[0] for entry in entries)
        title = _title(measured[0], common, has_namesakes)
        unfit = [row for row in rows if row not in entries]
        comparisons.append(Comparison(name, title, entries, _reference(entries, against), unfit))
    return comparisons


def _tables(runs: Sequence[Run]) -> Iterator[tuple[str, list[Run], bool]]:
    """An outside run has no conditions of training, so it joins every table of its sessions."""
    trained = {_sessions(run) for run in runs if run.fits and not run.record.is_outside}
    guests = [run for run in runs if run.record.is_outside and _sessions(run) in trained]
    hosts = [run for run in runs if not run.record.is_outside or _sessions(run) not in trained]
    places = {id(run): place for place, run in enumerate(runs)}
    for name, members, has_namesakes in named_groups(hosts, _name, _conditions):
        members += [run for run in guests if _sessions(run) == _sessions(members[0])]
        yield name, sorted(members, key=lambda run: places[id(run)]), has_namesakes


def _reference(entries: list[Entry], against: str | None) -> Entry | None:
    """The method that was named, or else the user's own, or else one that a paper proposes."""
    if against:
        return next((entry for entry in entries if entry.identity.method == against.lower()), None)
    own = [entry for entry in entries if entry.runs[0].is_own]
    proposed = [entry for entry in own or entries if entry.record.role == "proposed"]
    return min(proposed or own, key=lambda entry: entry.record.is_outside, default=None)


def _sessions(run: Run) -> Hashable:
    return run.identity.dataset, run.record.stream


def _with_memories_named(runs: list[Run]) -> list[Run]:
    """Where the memories in one table differ, each row says its own, wherever that was set."""

    def limit(run: Run) -> dict[str, str]:
        given = {key: value for key, value in run.record.settings.items() if key in memory.KEYS}
        return memory.MemoryLimit.model_validate(given).memory_as_typed

    def named(run: Run) -> Run:
        changes = run.identity.changes | limit(run)
        return replace(run, identity=run.identity.model_copy(update={"changes": changes}))

    is_studied = not set(memory.KEYS).isdisjoint(runs[0].identity.studied)
    if is_studied or len({spell(limit(run)) for run in without_outsiders(runs)}) == 1:
        return runs
    return [named(run) for run in runs]


def _with_files_named(runs: list[Run]) -> list[Run]:
    """Files that were scored under one name are its seeds, unless two of them have the same."""
    outside = (run for run in runs if run.record.is_outside)
    repeats = grouped(outside, lambda run: (run.identity.method, run.identity.seed))
    ambiguous = {name for (name, _), each in repeats.items() if len({*map(scored_file, each)}) > 1}
    return [
        replace(run, record=run.record.model_copy(update={"code": scored_file(run)}))
        if run.record.is_outside and run.identity.method in ambiguous
        else run
        for run in runs
    ]


def _entry(runs: list[Run], common: dict[str, str]) -> Entry:
    by_seed = {run.identity.seed: run for run in runs}
    name, record = runs[0].identity, runs[0].record
    label = f"{record.title} (outside)" if record.is_outside else name.label(record.title, common)
    return Entry(label, [by_seed[seed] for seed in sorted(by_seed)])


def _name(run: Run) -> str:
    words = run.identity.dataset, "synthetic" if run.record.synthetic else "", run.identity.study
    return "-".join(filter(None, words))


def _conditions(run: Run) -> list[Any]:
    """What runs in one table share: all but the seed, the memory and what a study varies."""
    if run.record.is_outside:
        return [_sessions(run)]
    name, varied = run.identity, {"seed", *memory.KEYS, *run.identity.studied}
    if "view" in varied:
        # Each kind of view has a backbone of its own.
        varied.add("backbone")
    settings = {
        key: value for key, value in flatten(run.record.settings).items() if key not in varied
    }
    if "backbone" not in varied:
        settings["backbone_code"] = run.record.backbone_code
    if "view" not in varied:
        settings["inputs"] = run.record.inputs
    # What counts is the precision that was used, however it was asked for.
    settings.pop("precision", None)
    if varied.isdisjoint(VARY_PRECISION):
        settings["precision"] = run.record.precision
    return [name.dataset, run.record.fingerprint, name.protocol, name.study, settings]


def _common_changes(runs: list[Run]) -> dict[str, str]:
    """Those that go in the title, and not in a row: a shared setting's, or several methods'."""
    changes = {key: value for run in runs for key, value in run.identity.changes.items()}
    shared = flatten(runs[0].record.settings)
    changes = {
        key: value
        for key, value in changes.items()
        if key in shared or len({r.identity.method for r in runs if key in r.identity.changes}) > 1
    }
    for run in runs:
        has = {*run.record.config, *flatten(run.record.settings)}
        changes = {
            key: value
            for key, value in changes.items()
            if key not in has or run.identity.changes.get(key) == value
        }
    return changes


def _configuration(run: Run) -> Hashable:
    return (
        run.identity.method,
        spell(run.identity.levels),
        fingerprint([run.record.config, [run.record.settings.get(key) for key in memory.KEYS]]),
        run.record.code,
        run.record.is_outside,
    )


def _told_apart(entries: list[Entry]) -> list[Entry]:
    """Equal labels hide different code, or protocol files: add a hash of the difference."""
    uses = Counter((entry.label, spell(entry.identity.levels)) for entry in entries)
    return [
        Entry(f"{entry.label} [{fingerprint(_configuration(entry.runs[0]))[:4]}]", entry.runs)
        if uses[entry.label, spell(entry.identity.levels)] > 1
        else entry
        for entry in entries
    ]


def _title(run: Run, changes: dict[str, str], has_namesakes: bool) -> str:
    record, base = run.record, run.record.sessions[0].families
    details = ["synthetic data"] if record.synthetic else []
    if "plan" not in run.identity.studied:
        details.append(f"{base}+{len(record.families) - base} families")
    details.append(f"protocol {run.identity.protocol}")
    details += [
        f"{key}={value}"
        for key, value in changes.items()
        if key not in ("evaluate", "plan", "order", "precision")
    ]
    if "order" in changes:
        details.append(f"order={record.order}")
    if record.precision not in ("fp32", "") and VARY_PRECISION.isdisjoint(run.identity.studied):
        details.append(record.precision)
    if record.settings["evaluate"] == "validation":
        details.append("validation data")
    if record.settings["order"] == "date" and record.order != "date":
        details.append(f"ordered by {record.order} for lack of dates")
    if has_namesakes:
        details.append(f"data {record.fingerprint[:6]}")
    return f"{run.identity.dataset} ({', '.join(details)})"
