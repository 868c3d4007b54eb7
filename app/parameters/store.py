"""The autopilot's parameters as the station knows them."""

import math
from collections.abc import Iterable
from dataclasses import replace

from app.parameters import cache
from app.parameters.ardupilot import ArduPilotRecipes
from app.parameters.catalogue import Catalogue
from app.parameters.descriptions import NO_DESCRIPTION, Description, Descriptions
from app.parameters.px4 import Px4Recipes
from app.parameters.recipes import Recipes
from app.vehicle.vehicle import Listener, Vehicle
from onboard.autopilots.base import Autopilot
from onboard.autopilots.firmware import serial_number_of
from onboard.autopilots.kinds import PX4
from onboard.dialect import COMPANION, Message, mav, source_of
from onboard.link.commands import command_long, read_firmware
from onboard.link.jobs import Channel, Job, Procedure
from onboard.link.parameters.protocol import read_parameters
from onboard.link.parameters.transfer import download_parameters, loses_bits, read_exactly
from onboard.link.parameters.values import Parameter, decode_value, shortest_float
from onboard.link.throttle import THROTTLE_S, throttle_request

_RETRY_S = 5.0
_REREAD_S = 60.0
_POSITION_S = 0.25
_POSITION_ON_GROUND_S = 0.9
_POSITION_ON_SLOW_LINK_S = 2.0
_RECIPES: dict[Autopilot, type[Recipes]] = {PX4: Px4Recipes}


class ParameterStore(Listener):
    """Procedures run on the link's thread, as transfers. Any thread may read, since `parameters` is replaced whole."""

    def __init__(self, vehicle: Vehicle) -> None:
        super().__init__(vehicle)
        self.revision = 0
        self.history_revision = 0
        self.simulated = False
        """The demo sets this, so that its writes stay out of a real aircraft's history."""
        self.serial_number: str | None = None
        """None until the autopilot has been asked, and empty if it gives none."""
        self.job: Job[None] | None = None
        self._keeps_loaded = False
        self._ask_position_s = self._throttle_s = math.inf
        self.catalogue = Catalogue(vehicle, self._on_described)
        self.parameters: dict[str, Parameter] = {}
        self.is_loaded = False
        """The whole set has been read since the vehicle was chosen."""
        self.is_current = False
        """And it has neither rebooted nor gained or lost parameters since, and no write may have been missed."""
        self._loaded_s = self._unheard_s = -math.inf
        self._count = 0
        self._reported_during_load: dict[str, Parameter] = {}
        self._retry_s = -math.inf

    def on_reboot(self) -> None:
        self.catalogue.forget()  # Another firmware may have been installed.
        self.is_current, self.serial_number = False, None

    def keep_loaded(self) -> None:
        """From now on, download the set whenever it is missing or out of date."""
        self._keeps_loaded = True

    def tick(self, now_s: float) -> None:
        if not self.vehicle.is_alive:
            self.serial_number = None  # The next one to be heard under this id may be another aircraft.
        if now_s >= self._ask_position_s:
            self._keep_position_fresh(now_s)
        if now_s >= self._throttle_s and self.vehicle.target and self.vehicle.state.is_alive(now_s, COMPANION):
            self._throttle_s = now_s + THROTTLE_S / 5
            self.vehicle.link.endpoint.send(throttle_request(self.vehicle.target.system))
        if self.is_current and self._may_have_missed_a_write(now_s):
            self.is_current = False
        if self.job is not None and not self.job.done:
            self._retry_s = now_s + _RETRY_S
        elif self._keeps_loaded and not self.is_current and self.vehicle.is_alive and now_s >= self._retry_s:
            self.job = self.vehicle.run("Reading parameters", self.load, transfer=True)

    def _may_have_missed_a_write(self, now_s: float) -> bool:
        """The autopilot announces another station's write once at most. In flight the radio has better uses."""
        vehicle = self.vehicle
        if not vehicle.is_alive:
            self._unheard_s = now_s
        stale_since_s = max(self._unheard_s, vehicle.link.other_stations.station_heard_s)
        return stale_since_s > self._loaded_s and now_s - self._loaded_s > _REREAD_S and not vehicle.state.is_armed

    def _keep_position_fresh(self, now_s: float) -> None:
        """ArduPilot sends only a quarter of its telemetry during a download."""
        state, target = self.vehicle.state, self.vehicle.target
        limit_s = 0.0 if state.is_armed else _POSITION_ON_GROUND_S
        if self.vehicle.link.endpoint.downlink.is_slow:
            limit_s = _POSITION_ON_SLOW_LINK_S
        if target and state.position and not state.position.is_fresh(now_s, limit_s):
            self._ask_position_s = now_s + _POSITION_S + self.vehicle.link.endpoint.downlink.congestion_s
            position = mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT
            self.vehicle.link.endpoint.send(command_long(target, mav.MAV_CMD_REQUEST_MESSAGE, position))

    def on_message(self, message: Message, now_s: float) -> None:
        if isinstance(message, mav.MAVLink_autopilot_version_message) and source_of(message) == self.vehicle.target:
            self.serial_number = serial_number_of(message)
        if not isinstance(message, mav.MAVLink_param_value_message) or source_of(message) != self.vehicle.target:
            return
        if self.is_current and message.param_count != self._count:
            self.is_current = False
        self._count = message.param_count
        heard = decode_value(message, self.autopilot.packs_parameters_bytewise)
        if heard is not None:
            self._reported_during_load[heard.name] = heard
            self._take_report(heard)

    def _take_report(self, heard: Parameter) -> None:
        known = self.parameters.get(heard.name)
        if known is None or heard.value == known.value:
            return
        # A report in a float must not blur an integer whose every bit is known.
        if self.autopilot.packs_parameters_bytewise or shortest_float(heard.value) != shortest_float(known.value):
            self.remember([heard])

    def remember(self, parameters: Iterable[Parameter]) -> None:
        merged = dict(self.parameters)
        for each in parameters:
            known = merged.get(each.name)
            merged[each.name] = replace(each, default=known.default) if known and each.default is None else each
        self.parameters = merged
        self.revision += 1

    def load(self, channel: Channel, again: bool = False) -> Procedure[None]:
        """Download the whole set, unless it is here and current."""
        if self.is_current and not again:
            return
        self._reported_during_load = {}
        self._ask_position_s = self._throttle_s = -math.inf
        try:
            parameters = None if again else (yield from cache.read_through_cache(channel))
            if parameters is None or len(parameters) != self._count:
                parameters = yield from download_parameters(channel)
                cache.save(channel.autopilot, channel.target.system, parameters)
        finally:
            self._ask_position_s = self._throttle_s = math.inf
        self.parameters = {each.name: each for each in parameters}
        for heard in self._reported_during_load.values():
            self._take_report(heard)
        self._count = self._count if self.autopilot.packs_parameters_bytewise else len(parameters)
        self.is_loaded = self.is_current = True
        self._loaded_s = channel.now_s
        self.revision += 1

    def read(self, channel: Channel, names: Iterable[str]) -> Procedure[dict[str, Parameter]]:
        """Fresh from the aircraft, with every bit. Names that get no answer are left out."""
        found = yield from read_parameters(channel, names)
        for name, parameter in found.items():
            if loses_bits(channel, parameter):
                index = list(self.parameters).index(name) if self.is_loaded and name in self.parameters else None
                found[name] = (yield from read_exactly(channel, name, index)) or parameter
        self.remember(found.values())
        return {name: self.parameters[name] for name in found}

    def identify(self, channel: Channel) -> Procedure[str]:
        """The serial number, which tells apart aircraft that have one system id."""
        if self.serial_number is None:
            yield from read_firmware(channel)
        self.serial_number = self.serial_number or ""
        return self.serial_number

    @property
    def autopilot(self) -> Autopilot:
        return self.vehicle.autopilot

    @property
    def aircraft(self) -> str:
        """Its name in the history."""
        kind = f"simulated {self.autopilot.name}" if self.simulated else self.autopilot.name
        return f"{kind} {self.vehicle.target.system}" if self.vehicle.target else ""

    @property
    def values(self) -> dict[str, float]:
        return {name: each.value for name, each in self.parameters.items()}

    def values_of(self, names: Iterable[str]) -> dict[str, float]:
        return {name: value for name in names if (value := self.value(name)) is not None}

    def value(self, name: str) -> float | None:
        parameter = self.parameters.get(name)
        return None if parameter is None else parameter.value

    @property
    def recipes(self) -> Recipes:
        return _RECIPES.get(self.autopilot, ArduPilotRecipes)(self.values)

    def default(self, name: str) -> float | None:
        reported = parameter.default if (parameter := self.parameters.get(name)) else None
        return self.describe(name).default if reported is None else reported

    def search(self, words: str = "", changed_only: bool = False) -> list[str]:
        """The names that have every word in their name or description; those with it in the name come first."""
        names = sorted(
            name
            for name, parameter in self.parameters.items()
            if not changed_only or self.default(name) not in (None, parameter.value)
        )
        needles = words.casefold().split()
        if not needles:
            return names

        def has_all(text: str) -> bool:
            return all(map(text.casefold().__contains__, needles))

        described = zip(names, map(self.describe, names), strict=True)
        found = [name for name, each in described if has_all(f"{name} {each.title} {each.text}")]
        return sorted(found, key=lambda name: not has_all(name))

    @property
    def descriptions(self) -> Descriptions:
        """Empty until they are read, which the first call starts."""
        return self.catalogue.descriptions

    def describe(self, name: str) -> Description:
        return self.descriptions.get(name, NO_DESCRIPTION)

    def _on_described(self) -> None:
        self.revision += 1
