"""`streamsweep learners`."""

from typing import Annotated

import typer


def learners(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show this learner's parameters.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the whole reference as Markdown.")] = False,
) -> None:
    """List the learners, or the parameters of one."""
    from learners import reference
    from learners.plugins import registered
    from learners.registry import LEARNERS, load_learner

    if markdown:
        print(reference.markdown(), end="")
    elif name is None:
        for learner in LEARNERS.values():
            print(f"{learner.name:<20}{learner.summary}")
        for plugin, target in registered().items():
            print(f"{plugin:<20}From an installed package: {target}")
    else:
        learner = load_learner(name)
        print(f"{learner.name}: {learner.summary}\n{reference.traits(learner)}")
        for param, default, allowed, meaning in map(reference.describe, learner.params):
            print(f"\n  {param} = {default}  ({allowed})\n      {meaning}")
