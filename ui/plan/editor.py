"""The plan being edited: its history, the selection, and what the checks say of it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from app.maps.terrain.model import terrain_model
from app.mission.checks.conditions import Aircraft, as_flown_by, saved_limits
from app.mission.checks.finding import Finding
from app.mission.checks.findings import check
from app.mission.checks.obstacles import KnownObstacle
from app.mission.editing import selection
from app.mission.editing.additions import Added
from app.mission.editing.following import recalculated, slowed_for_slopes, with_home_on_ground
from app.mission.editing.selection import Element, Kind, Value
from app.mission.estimate import estimate
from app.mission.plan import Plan
from app.mission.swaps import Swap, swaps
from onboard.autopilots.base import Autopilot
from onboard.errors import EmberwingError

_UNDO_STEPS = 200
_PAINT_FIRST_MS, _BETWEEN_STAGES_MS = 30, 2
_Step = tuple[Plan, tuple[Element, ...]]


class Editor(QObject):
    changed = Signal()
    selected = Signal()
    analysed = Signal()
    """`flight` and `findings` are new. It follows `changed` after a moment, so that painting comes first."""
    told = Signal(str, str)
    """A line for the operator, and its tone."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.plan = self._settled = self.flown_plan = Plan()
        self.saved_plan: Plan | None = self.plan
        self.path: Path | None = None
        self.selection: tuple[Element, ...] = ()
        self.limits = self.flown_limits = saved_limits(waits=False)
        self._terrain_revision = 0
        self.aircraft = Aircraft()
        self.autopilot: Autopilot | None = None
        self.obstacles: Sequence[KnownObstacle] = ()
        self.flight = estimate(self.plan, self.limits)
        self.swaps: list[Swap] = []
        self.findings: list[Finding] = []
        self.past: deque[_Step] = deque(maxlen=_UNDO_STEPS)
        self.future: list[_Step] = []
        self._stages: Iterator[bool] = iter(())
        self._analysis = QTimer(self, singleShot=True)
        self._analysis.timeout.connect(self._analyse_further)

    @property
    def is_unsaved(self) -> bool:
        return self.plan is not self.saved_plan and not self.plan.is_empty

    @property
    def is_previewing(self) -> bool:
        return self.plan is not self._settled

    @property
    def selected_entries(self) -> list[int]:
        return [element.place for element in self.selection if element.kind == Kind.ENTRY]

    def load(self, plan: Plan, path: Path | None, is_saved: bool = True) -> None:
        """Starts afresh: undoing into another file's plan would let Save overwrite this one with it."""
        self.past.clear()
        self.future.clear()
        self.path, self.saved_plan = path, plan if is_saved else None
        self._show(plan, ())

    def apply(self, edit: Callable[[Plan], Plan], select: Iterable[Element] | None = None) -> bool:
        """One step of undo. An edit that is not possible changes nothing, and says why."""
        try:
            plan = with_home_on_ground(edit(self._settled), self._settled, self.limits)
            plan = slowed_for_slopes(recalculated(plan, self.flown_limits), self._settled, self.flown_limits)
        except EmberwingError as error:
            self._show(self._settled, self.selection)
            self.told.emit(str(error), "warning")
            return False
        if plan == self._settled:
            plan = self._settled
        else:
            self.past.append((self._settled, self.selection))
            self.future.clear()
            self.told.emit("", "")
        self._show(plan, self.selection if select is None else tuple(select))
        return True

    def add(self, addition: Callable[[Plan], Added]) -> bool:
        """The same, and selects what was added."""
        selected: list[Element] = []

        def edit(plan: Plan) -> Plan:
            plan, element = addition(plan)
            selected.append(element)
            return plan

        return self.apply(edit, selected)

    def preview(self, plan: Plan) -> None:
        """Shows a drag on its way. The next `apply` still starts from the plan before it."""
        self.plan = plan
        self.changed.emit()
        self.analyse_soon()

    def change_selected(self, change: Callable[[Value], Value]) -> bool:
        return self.apply(lambda plan: selection.each_changed(plan, self.selection, change))

    def delete_selected(self) -> None:
        gone = self.selection
        before = [Element(Kind.ENTRY, place - 1) for place in self.selected_entries[:1]]
        self.apply(lambda plan: selection.without(plan, gone), before)

    def undo(self) -> None:
        if self.past:
            self.future.append((self._settled, self.selection))
            self._show(*self.past.pop())

    def redo(self) -> None:
        if self.future:
            self.past.append((self._settled, self.selection))
            self._show(*self.future.pop())

    def select(self, chosen: Iterable[Element]) -> None:
        selected = tuple(sorted(set(chosen)))
        if selected != self.selection:
            self.selection = selected
            self.selected.emit()

    def select_number(self, number: int) -> None:
        if self.plan.entries:
            self.select([Element(Kind.ENTRY, min(self.plan.entry_index(max(number, 1)), len(self.plan.entries) - 1))])

    def _show(self, plan: Plan, selected: tuple[Element, ...]) -> None:
        self.plan = self._settled = plan
        self.selection = tuple(element for element in selected if selection.exists(plan, element))
        self.changed.emit()
        self.selected.emit()
        self.analyse_soon()

    def notice_terrain(self) -> None:
        """Checks again when elevation data has arrived, or another source has been chosen."""
        model = terrain_model()
        has_changed = model.at_hand is not self.limits.terrain or model.revision != self._terrain_revision
        if has_changed or model.is_worth_asking_again:
            self.limits, self._terrain_revision = self.limits._replace(terrain=model.at_hand), model.revision
            self.analyse_soon()

    def analyse_soon(self) -> None:
        self._stages = self._analysing()
        if not self._analysis.isActive():
            self._analysis.start(_PAINT_FIRST_MS)

    def analyse(self) -> None:
        self._analysis.stop()
        for _ in self._analysing():
            pass

    def _analyse_further(self) -> None:
        if next(self._stages, False):
            self._analysis.start(_BETWEEN_STAGES_MS)

    def _analysing(self) -> Iterator[bool]:
        """Between its stages the window takes input. With a large plan, they are too long together."""
        plan, limits = as_flown_by(self.aircraft, self.plan, self.limits)
        flight = estimate(plan, limits)
        yield True
        findings = check(plan, limits, self.obstacles, self.autopilot, flight)
        yield True
        self.flight, self.findings, self.flown_limits = flight, findings, limits
        self.swaps = swaps(flight, limits) or []
        if plan.entries is not self.flown_plan.entries or plan != self.flown_plan:
            self.flown_plan = plan
        self.analysed.emit()
