"""The published lists of the publishers that have a scenario for them."""

from dataclasses import replace

import numpy as np

from stream_app.model.ids import Slots
from stream_app.model.rules import RuleCompiler
from stream_app.model.state.capacity import Capacity
from stream_app.model.state.memory import Memory
from stream_app.rules import MergedRules, Rules
from stream_app.settings import Settings
from walker_ext.ranking import schedule
from walker_ext.ranking.rules import CompiledRules
from walker_ext.state.tables import Kind


class PublishedScenarios:
    def __init__(self, memory: Memory, capacity: Capacity, settings: Settings) -> None:
        self._owners, self._publishers = memory.videos["id"]["publisher"], capacity.publishers
        self._tables = memory.tables
        self._compiler = RuleCompiler(memory, capacity.videos)
        self._names = {name: settings.model_for(name).scenario for name in ["", *settings.publishers]}
        self._rules = {
            scenario: replace(MergedRules.of([Rules(scenario=scenario)], settings.scenarios), country=None)
            for scenario in set(self._names.values()) - {""}
        }

    def arrange(self, kind: Kind, sources: Slots) -> tuple[Slots, list[tuple[str, slice]]]:
        """The sources with those under no scenario first, and each other publisher's part of them."""
        if not self._rules:
            return sources, []
        owners, names = (
            sources if kind == Kind.TRENDING_LIST else self._owners[sources],
            self._publishers.names,
        )
        shaped = [owner for owner in np.unique(owners).tolist() if self._scenario_of(names[owner])]
        groups = np.where(np.isin(owners, shaped), owners, -1)
        order = np.argsort(groups, kind="stable")
        ends = [*np.searchsorted(groups[order], shaped).tolist(), len(sources)]
        return sources[order], [(names[owner], slice(*ends[at : at + 2])) for at, owner in enumerate(shaped)]

    def compile(self, publisher: str) -> CompiledRules:
        """Callers hold the lock for as long as they use the result."""
        return self._compiler.compile(publisher, self._rules[self._scenario_of(publisher)])

    def renew(self, earlier: Settings) -> None:
        """Make due the lists that were published under another scenario, or under none."""
        for name, slot in self._publishers.slots.items():
            if earlier.published_scenario(name) != self._publishers.scenario_of(name):
                schedule.mark_due(self._tables, self._publishers.members(slot), 0)

    def _scenario_of(self, publisher: str) -> str:
        return self._names.get(publisher, self._names[""])
