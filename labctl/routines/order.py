"""Which results a bench can have, and the order in which they are measured."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from labctl import registry
from labctl.bench.config import Bench
from labctl.errors import InputError
from labctl.routines.routine import Routine


@dataclass(frozen=True)
class Task:
    """One routine for one of its targets."""

    routine_name: str
    target: str
    routine: Routine[Any]
    needs: tuple[str, ...]
    helped_by: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.routine_name} {self.target}"


Tasks = Mapping[str, Task]


def bench_tasks(bench: Bench) -> dict[str, Task]:
    """Every task by name, each after all that it needs or is helped by."""
    routines = {name: registry.load("routines", name)() for name in registry.names("routines")}
    found = {
        f"{name} {target}": (name, target)
        for name, routine in routines.items()
        for target in routine.targets(bench)
    }

    def results(named: Sequence[str], own: str) -> tuple[str, ...]:
        """A routine that names itself means none of its own results."""
        return tuple(
            result
            for result, (name, _) in found.items()
            if result in named or (name in named and name != own)
        )

    tasks = {}
    for result, (name, target) in found.items():
        routine = routines[name]
        needs = results(routine.needs_for(bench, target), name)
        tasks[result] = Task(name, target, routine, needs, results(routine.helped_by, name))
    graph = {name: (*task.helped_by, *task.needs) for name, task in tasks.items()}
    try:
        return {name: tasks[name] for name in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        raise InputError(f"these routines need each other: {', '.join(error.args[1])}") from None


def matching(names: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """The results that are named, alone or by their routine. With no names, all of them."""
    known = {name: name.partition(" ")[0] for name in names}
    for name in wanted:
        if name in known or name in known.values():
            continue
        if name in registry.names("routines"):
            raise InputError(f"the routine {name!r} has nothing to measure on this bench")
        choices = [*dict.fromkeys(known.values()), *(known if " " in name else ())]
        raise InputError(f"unknown routine {name!r}. {registry.suggest(name, choices)}")
    return [name for name, routine in known.items() if not wanted or {name, routine} & {*wanted}]


def with_needs(tasks: Tasks, names: Iterable[str], *, helpers: bool = False) -> list[str]:
    """These tasks and all that they rest on, in order."""
    chosen = set(names)
    for name, task in reversed(list(tasks.items())):
        if name in chosen:
            chosen.update(task.needs, task.helped_by if helpers else ())
    return [name for name in tasks if name in chosen]
