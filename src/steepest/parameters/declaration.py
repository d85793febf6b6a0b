"""How a setting is declared, and how a class comes to take the declared ones."""

import inspect
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar, dataclass_transform

from steepest.parameters.ranges import Range

Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class Setting:
    default: Any
    allowed: Range
    help: str
    only: Mapping[str, tuple]
    """It has an effect only while these other settings have one of these values."""
    annotation: Any = Any


DECLARED: dict[str, Setting] = {}
"""Every setting by name, in the order in which signatures and help list them."""


def setting(default: Any, allowed: Range, help: str, **only: tuple) -> Any:
    return Setting(default, allowed, help, only)


@dataclass_transform(kw_only_default=True, eq_default=False)
class Group:
    """Settings that go together. Each becomes a class attribute with its default, which a subclass
    may change, and editors and type checkers see it as a keyword of the constructor.

    A group is no real dataclass: Dask and other libraries rebuild those from their fields, and
    would so lose what an estimator has learned.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, annotation in inspect.get_annotations(cls).items():
            if isinstance(declared := vars(cls).get(name), Setting):
                DECLARED[name] = replace(declared, annotation=annotation)
                setattr(cls, name, declared.default)


def defaults(*groups: type) -> dict[str, Any]:
    """The settings that the groups have, each with its default in the last that has it."""
    return {
        name: getattr(group, name) for name in DECLARED for group in groups if hasattr(group, name)
    }


def frozen(cls: Class) -> Class:
    """Make a frozen dataclass of the settings that a class inherits."""
    cls.__annotations__ = {name: DECLARED[name].annotation for name in defaults(cls)}
    dataclass(frozen=True, kw_only=True)(cls)
    return cls


def configurable(cls: Class) -> Class:
    """Give a class a constructor that only stores its settings, as scikit-learn asks, and list
    them in its docstring."""
    values, Parameter = defaults(cls), inspect.Parameter
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=value, annotation=DECLARED[name].annotation)
        for name, value in values.items()
    ]

    def __init__(self: Any, **given: Any) -> None:
        if unknown := given.keys() - values.keys():
            raise TypeError(f"{cls.__name__} got an unexpected keyword argument {min(unknown)!r}.")
        vars(self).update(values | given)

    __init__.__qualname__ = f"{cls.__name__}.__init__"
    own = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
    __init__.__dict__["__signature__"] = inspect.Signature([own, *parameters])
    entries = (
        f"{name} : default={value!r}\n{textwrap.indent(textwrap.fill(DECLARED[name].help), '    ')}"
        for name, value in values.items()
    )
    cls.__doc__ = "\n".join([inspect.getdoc(cls) or "", "", "Parameters", "-" * 10, *entries])
    cls.__init__ = __init__  # type: ignore[misc]
    return cls
