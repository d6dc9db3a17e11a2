"""What `inspect.signature` gives for a Toy function."""

import keyword
from collections.abc import Sequence
from inspect import Parameter, Signature


def signature(names: Sequence[str]) -> Signature:
    # Python allows a name such as `lambda` only among the positional-only parameters.
    reserved = [at for at, name in enumerate(names) if keyword.iskeyword(name)]
    first_named = max(reserved, default=-1) + 1
    return Signature(
        [Parameter(name, Parameter.POSITIONAL_ONLY) for name in names[:first_named]]
        + [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names[first_named:]]
    )
