"""A scenario takes a `Stage`, and raises if the worker lets it down. It may return figures as text."""

import inspect

from tests.faults.scenarios import brokers, controls, deletions, inputs, processes, state

# The slowest come first, so that they overlap with the rest.
SHORT = {
    name: scenario
    for module in (brokers, processes, controls, state, deletions, inputs)
    for name, scenario in vars(module).items()
    if inspect.isfunction(scenario) and scenario.__module__ == module.__name__ and not name.startswith("_")
}
