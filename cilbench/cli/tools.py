"""The commands about the installation: what it offers, new methods, and its cache."""

from typing import Annotated

from typer import Argument, Option

from ..errors import unknown


def list_(
    kind: Annotated[
        str | None, Argument(metavar="[methods|datasets|protocols|studies|detectors]")
    ] = None,
) -> None:
    """Show the methods, datasets, protocols, studies and detectors."""
    from . import listing

    for each in [kind] if kind else listing.KINDS:
        entries = listing.entries(each)
        print(f"{each.capitalize()}:")
        for name, description in entries.items():
            print(f"  {name:<{max(map(len, entries))}}  {description}")


def new_method(name: Annotated[str, Argument(help="The method's name, and its file's.")]) -> None:
    """Write NAME.py here: a working method to start from."""
    from . import scaffold

    path = scaffold.new_method(name)
    print(f"Wrote {path}. Try it:\n  cilbench run --method {path} --dataset demo")


def cache(
    action: Annotated[str, Argument(metavar="[list|prune]")] = "list",
    days: Annotated[float, Option("--older-than", metavar="DAYS", help="Prune only these.")] = 0,
) -> None:
    """List or prune the cached base models, frozen features and converted files."""
    from ..running.cache import items, prune

    if (action := action.lower()) not in ("list", "prune"):
        raise unknown("action", action, ("list", "prune"))
    found = prune(days) if action == "prune" else items()
    for item in found:
        print(f"{item.megabytes:9.1f} MB  {item.days_old:4.0f} days old  {item.about}")
    total = sum(item.megabytes for item in found)
    print(f"{total:9.1f} MB  {'removed' if action == 'prune' else 'in all'}")
