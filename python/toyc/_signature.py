"""What `inspect.signature` gives for a Toy function."""

import keyword
from collections.abc import Sequence
from inspect import Parameter, Signature


def signature(names: Sequence[str], defaults: Sequence[object]) -> Signature:
    """A default is None for a parameter that has none."""
    # Python allows a name such as `lambda` only among the positional-only parameters.
    reserved = [at for at, name in enumerate(names) if keyword.iskeyword(name)]
    first_named = max(reserved, default=-1) + 1
    # Nor may a parameter with no default follow one that has.
    required = [at for at, default in enumerate(defaults) if default is None]
    first_optional = max(required, default=-1) + 1
    return Signature(
        [
            Parameter(
                name,
                Parameter.POSITIONAL_ONLY
                if at < first_named
                else Parameter.POSITIONAL_OR_KEYWORD,
                default=Parameter.empty if at < first_optional else defaults[at],
            )
            for at, name in enumerate(names)
        ]
    )
