"""What stored work is known by: for each method, a hash of all that its numbers depend on."""

from simstudy.keys import key
from simstudy.study.plan import Scenario
from simstudy.study.versions import numerical_versions


def content_keys(scenario: Scenario) -> dict[str, str]:
    keys = {}
    for name, method in scenario.methods.items():
        functions = scenario.functions([name])
        keys[name] = key(scenario.fingerprint(name), numerical_versions([method], bool(functions)))
        if functions:
            # A function can tell 2 from 2.0, and a method can take the columns by position.
            given = [{each: scenario.values[each] for each in f.takes(scenario.values)} for f in functions]
            keys[name] = key(
                keys[name], given, method.reads(scenario.keys, ()), [f.digest for f in functions]
            )
    return keys
