"""The words in which an operation is declared, and the schema and checks that follow from them.

An operation is a struct. Its base class names its answer, its class variables say how it is run,
and each field that is annotated with a `Parameter` is an argument that callers may give.
"""

from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import (
    Any,
    ClassVar,
    Generic,
    Literal,
    Self,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

from msgspec import Struct
from msgspec.structs import fields, replace

from pondpool.contract import times
from pondpool.contract.errors import RecallError, quoted
from pondpool.files import well_formed

A_co = TypeVar("A_co", covariant=True)
Values = dict[str, Any]

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


class Origin(Struct, frozen=True):
    """What the connection, and never an argument, says about a call."""

    gateway: bool = False
    operator: bool = False
    """Whether the call is the user's own, and not that of an agent behind a gateway."""
    whole: bool = False
    """Whether the answer is for a person or a script, and so need not fit an agent's context."""
    session_id: str | None = None
    session_key: str | None = None
    folder: str | None = None


class Parameter(Struct, frozen=True):
    """One argument of a tool. `parameters` fills in the last five fields from the annotation."""

    description: str
    alias: str | None = None
    least: int = 0
    most: int = 4096
    """A string's greatest length, or the number at which an integer is capped."""
    gateway_most: int = 512
    whole_most: int | None = None
    """The cap where the answer is asked for whole, if that is another."""
    time: Literal["start", "end"] | None = None
    """Set for a day or a time, which is passed on as its first or last millisecond in UTC."""

    name: str = ""
    attribute: str = ""
    type: str = "string"
    choices: tuple[str, ...] = ()
    required: bool = False

    def cap(self, origin: Origin) -> int:
        if origin.gateway:
            return min(self.most, self.gateway_most)
        return (origin.whole and self.whole_most) or self.most

    def schema(self, gateway: bool) -> dict[str, Any]:
        schema: dict[str, Any] = {"type": self.type, "description": self.description}
        if self.choices:
            schema["enum"] = list(self.choices)
        if self.type == "integer":
            # No `maximum`: a host that validates would refuse the number that we only cap.
            schema["minimum"] = self.least
            schema["description"] = self.description.format(most=self.cap(Origin(gateway)))
        return schema

    def checked(self, value: Any, origin: Origin) -> object:
        cap = self.cap(origin)
        if wanted := self._lacking(value, cap):
            raise RecallError("invalid", f"{self.name} must be {wanted}, not {quoted(value)}")
        if self.time == "start":
            return times.as_iso(times.start_of(self.name, value))
        if self.time == "end":
            return times.as_iso(times.end_of(self.name, value) - 1)
        if self.type == "string":
            return well_formed(value)  # JSON can carry lone surrogates
        return min(int(value), cap) if self.type == "integer" else value

    def _lacking(self, value: Any, cap: int) -> str | None:
        """What `value` should have been, if it is not that."""
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        match self.type:
            case "boolean" if not isinstance(value, bool):
                return "true or false"
            case "integer" if not (is_number and value % 1 == 0 and value >= self.least):
                return f"a whole number, at least {self.least}"
            case "number" if not (is_number and self.least <= value <= cap):
                return f"a number from {self.least} to {cap}"
            case "string" if self.choices and value not in self.choices:
                return f"one of {', '.join(self.choices)}"
            case "string" if not (isinstance(value, str) and len(value) <= cap):
                return f"a string of at most {cap} characters"
        return None


class Filter(Parameter, frozen=True):
    """A parameter that narrows a search. The shell gets an option for it."""

    flags: tuple[str, ...] = ()
    """The option's names, where they are not just the parameter's."""
    help: str | None = None
    """The option's help, where it is not the description."""
    search_only: bool = False
    """Whether `pondpool session` goes without the option."""


class Operation(Struct, Generic[A_co], frozen=True, omit_defaults=True):
    """Something that a backend can run. The type argument is its answer."""

    name: ClassVar[str]
    worker: ClassVar[str] = "reader"
    """The role of the built-in workers that run it."""
    writes: ClassVar[bool] = False

    @classmethod
    def answer_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]

    @property
    def deadline(self) -> float | None:
        """The seconds after which its worker is killed, if not the pool's usual ones."""
        return None


class Tool(Operation[A_co], frozen=True, kw_only=True):
    """An operation that callers ask for by name, with arguments that must be checked."""

    description: ClassVar[str]
    for_host: ClassVar[bool] = False
    """Whether only a gateway may call it, for itself. It has no scope, and its text is not cut."""

    whole: bool = False
    """As in `Origin`."""

    @classmethod
    def schema(cls, gateway: bool) -> dict[str, Any]:
        schema: dict[str, Any] = {
            "type": "object",
            "properties": {each.name: each.schema(gateway) for each in parameters(cls)},
            "required": [each.name for each in parameters(cls) if each.required],
        }
        if gateway:  # other clients may send aliases
            schema["additionalProperties"] = False
        return schema

    @classmethod
    def parse(cls, arguments: object, origin: Origin) -> Self:
        """Check a caller's arguments. Null and blank count as absent."""
        if not isinstance(arguments, Mapping | None):
            raise RecallError("invalid", f"the arguments of {cls.name} must be an object")
        left = {name: value for name, value in (arguments or {}).items() if value is not None}
        values: Values = {}
        for parameter in parameters(cls):
            value = left.pop(parameter.name, left.pop(parameter.alias, None))
            if value is not None and (not isinstance(value, str) or value.strip()):
                values[parameter.attribute] = parameter.checked(value, origin)
        if left:
            unknown = quoted(next(iter(left)))
            known = ", ".join(parameter.name for parameter in parameters(cls))
            raise RecallError("invalid", f"{cls.name} has no parameter {unknown}; it takes {known}")
        for parameter in parameters(cls):
            if parameter.required and parameter.attribute not in values:
                raise RecallError("invalid", f"{parameter.name} must not be empty")
        cls.complete(values, origin)
        return cls(**values, whole=origin.whole)

    @classmethod
    def complete(cls, values: Values, origin: Origin) -> None:
        """Check the arguments against each other, and add what the origin decides."""

    def arguments(self) -> Values:
        """The arguments that `parse` would turn into this call."""
        return {each.name: getattr(self, each.attribute) for each in parameters(type(self))}


@cache
def parameters(tool: type[Tool[Any]]) -> tuple[Parameter, ...]:
    found = []
    for field in fields(tool):
        match get_args(field.type):
            case (kind, Parameter() as declared):
                if get_origin(kind) in (Union, UnionType):
                    (kind,) = set(get_args(kind)) - {NoneType}
                choices = get_args(kind)
                described = replace(
                    declared,
                    name=field.encode_name,
                    attribute=field.name,
                    type="string" if choices else _JSON_TYPES[kind],
                    choices=choices,
                    required=field.required,
                )
                found.append(described)
    return tuple(found)
