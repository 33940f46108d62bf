"""Run a plan's scenes into memory or into a folder, going on from wherever that stopped."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import xarray as xr

from scenesim.errors import InputError
from scenesim.output.folder import OutputFolder
from scenesim.runs.batch import Batch, require_alike, shapes_of
from scenesim.runs.checked_store import CheckedStore
from scenesim.runs.ctrl_c import stop_if_pressed
from scenesim.runs.folder import REPORT, RESULTS, STORE
from scenesim.runs.identity import require_same
from scenesim.runs.plan import Plan
from scenesim.runs.results import MemoryResults, scenes_that_fit
from scenesim.runs.spot_checks import Changed, Parts, Watch, require_unchanged, spread_over
from scenesim.runs.store import Compute, Store
from scenesim.runs.workers import Make, Workers

Progress = Callable[[int, int], object]  # is told how many scenes are done, and of how many


class Goal(Protocol):
    """Sees every scene in order, and may lower the plan's number of scenes to those seen."""

    expected: int  # scenes, in the end

    def take(self, batch: Batch) -> None: ...

    def record(self) -> dict[str, Any]: ...


def run_plan(
    plan: Plan,
    folder: Path | None,
    workers: Workers,
    progress: Progress,
    make: Make[Batch],
    goal: Goal | None = None,
) -> xr.DataTree:
    """Nothing is written until one scene has worked, and what has worked is always kept."""
    compute = partial(workers.map, make, plan.study)
    _ = plan.identity  # now, before users' functions have run and perhaps changed what they read

    def show(done: int) -> None:
        total = min(goal.expected, plan.scenes) if goal else plan.scenes
        progress(min(done, total), total)

    with ExitStack() as stack:
        sink: Store | MemoryResults | None = None
        if folder is not None and _holds_run(OutputFolder(folder, RESULTS)):
            sink = _resume(stack, folder, plan, compute, goal)
        start = sink.done if sink else 0
        show(start)
        with ExitStack() as watching, closing(compute(range(start, plan.scenes))) as batches:
            watch = None
            for batch in batches:
                stop_if_pressed()
                if sink is not None:
                    require_alike(sink.shapes, shapes_of(batch))
                if goal:
                    if sink is None and folder is None:
                        plan.scenes = min(plan.scenes, max(1, scenes_that_fit(batch)))
                    goal.take(batch)
                sink = sink or _create(stack, folder, plan, batch)
                sink.append({key: array[: plan.scenes - sink.done] for key, array in batch.items()})
                if watch:
                    watch.check_if_due()
                else:
                    look = partial(_look, sink, compute)
                    watch = watching.enter_context(Watch(plan.study, folder, sink, look))
                show(sink.done)
                if sink.done == plan.scenes:
                    break
        assert sink is not None
        results = sink.finish({"precision": goal.record()} if goal else {})
        if isinstance(sink, Store) and goal:
            _write_study(sink)
        return results


def _holds_run(output: OutputFolder) -> bool:
    return bool(output.manifest.state) or (output.path / STORE).exists()


def _create(
    stack: ExitStack, folder: Path | None, plan: Plan, first: Batch
) -> Store | MemoryResults:
    if folder is None:
        return MemoryResults(plan, first)
    output = stack.enter_context(OutputFolder(folder, RESULTS))
    if _holds_run(output):
        raise InputError(f"another scenesim process has just written to {folder}: run this again")
    store = Store.create(output, plan, first)
    stack.callback(store.flush)
    _write_study(store)
    return store


def _resume(
    stack: ExitStack, folder: Path, plan: Plan, compute: Compute, goal: Goal | None
) -> Store:
    require_same(folder, CheckedStore(folder / STORE).record["identity"], plan.identity)
    store = Store(stack.enter_context(OutputFolder(folder, RESULTS)), plan)
    has_work = store.damaged or store.done < plan.scenes
    if has_work or plan.study.has_users_code:
        look = partial(_look, store, compute)
        try:
            require_unchanged(folder, spread_over(store.done), look)
        except Changed:
            if store.trusted in (0, store.done):
                raise
            # A run that was killed may end in scenes of a change that has since been undone.
            require_unchanged(folder, spread_over(store.trusted), look)
            store.done = store.trusted
    store.begin(compute)
    stack.callback(store.flush)
    if goal:
        for batch in store.batches():
            goal.take(batch)
    store.resize()
    _write_study(store)
    return store


def _write_study(store: Store) -> None:
    if store.plan.scenes >= store.done:
        with OutputFolder(store.output.path, REPORT) as output:
            output.write_study("study.toml", store.plan.text())


def _look(sink: Store | MemoryResults, compute: Compute, index: int) -> tuple[Parts, Parts]:
    (batch,) = compute([index])
    stored = sink.read(index, batch)
    now: dict[str, dict[str, Any]] = {}
    then: dict[str, dict[str, Any]] = {}
    for key in stored:
        now.setdefault(f"measures.{key.measure}", {})[key.variable] = batch[key]
        then.setdefault(f"measures.{key.measure}", {})[key.variable] = stored[key]
    return now, then
