"""Typed settings, and the YAML files that hold them."""

import difflib
import re
import reprlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from ruamel.yaml import YAML, YAMLError

from quad_il.formats.errors import InputError, reading

SHIPPED = Path(__file__).parents[1] / "config"
MAX_YAML_BYTES = 250_000
MAX_YAML_DEPTH = 32
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()  # text copied from a web page has them
# In YAML's words, where pydantic's are Python's.
_REQUIREMENTS = {
    **dict.fromkeys(("list_type", "tuple_type"), "It should be a list in [ ]"),
    **dict.fromkeys(("dict_type", "model_type"), "It should hold pairs of 'key: value'"),
}

Seed = Annotated[int, Field(ge=0, lt=2**32, description="the same seed gives the same result")]


class Settings(BaseModel):
    """Immutable values, checked on construction: no unknown key, NaN or infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_value_as_number(cls, value: Any, info: ValidationInfo) -> Any:
        if (
            isinstance(value, bool)
            and cls.model_fields[info.field_name or ""].annotation is not bool
        ):
            raise ValueError(f"cannot be {str(value).lower()}. Give it a value.")
        return value


class SettingsFile(Settings):
    """Settings that users store. A file that names no version is version 1."""

    format_version: Literal[1] = 1


Model = TypeVar("Model", bound=BaseModel)


def parse(model: type[Model], values: Any, source: str | Path) -> Model:
    """Check `values`, and turn the first fault into a message that starts with `source`."""
    try:
        return model.model_validate(values)
    except ValidationError as invalid:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        fault = min(invalid.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(f"{source}: {_explain(model, fault)}") from None


def _find_field(model: type[BaseModel], place: Sequence[str | int]) -> tuple[Any, Any]:
    """The model that the last key of `place` is in, if known, and the innermost field there."""
    owner: Any = None
    inner: Any = model
    field = None
    keys = (part for part in place if isinstance(part, str))
    for key in keys:
        owner, inner = inner, None
        if owner and key in owner.model_fields:
            field = owner.model_fields[key]
            kinds = (field.annotation, *get_args(field.annotation))
            inner = next((kind for kind in kinds if hasattr(kind, "model_fields")), None)
            if get_origin(field.annotation) is dict:
                next(keys, None)  # a name that the user chose
    return owner, field


def _explain(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    owner, field = _find_field(model, fault["loc"])
    meaning = f" ({field.description})" if field and field.description else ""
    if fault["type"] == "extra_forbidden":
        known = list(owner.model_fields) if owner else []
        if nearest := difflib.get_close_matches(str(fault["loc"][-1]), known, n=1):
            return f"unknown key '{place}'. Did you mean '{nearest[0]}'?"
        keys = f"; the keys are {', '.join(known)}" if known else ""
        return f"unknown key '{place}'. Remove it{keys}."
    if fault["type"] == "missing":
        return f"'{place}' is missing. Add it{meaning}."
    if fault["type"] == "value_error":
        return f"'{place}' {fault['ctx']['error']}" if place else str(fault["ctx"]["error"])
    if not place:
        return "expected lines of 'key: value'. Check that this is the right file."
    requirement = _REQUIREMENTS.get(fault["type"]) or fault["msg"].replace("Input", "It", 1)
    given = "empty" if fault["input"] is None else reprlib.repr(fault["input"])
    return f"'{place}' is {given}. {requirement}{meaning}."


def overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """`top` over `base`. A nested mapping keeps the keys that `top` leaves out."""
    merged = dict(base)
    for key, value in top.items():
        below = merged.get(key)
        if isinstance(below, Mapping) and isinstance(value, Mapping | None):
            merged[key] = overlay(below, value or {})
        else:
            merged[key] = value
    return merged


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def read_yaml(path: Path, limit_bytes: int = MAX_YAML_BYTES) -> Any:
    parser = YAML(typ="safe", pure=True)
    parser.max_depth = MAX_YAML_DEPTH
    with reading(path, limit_bytes):
        content = path.read_bytes()
    try:
        return parser.load(content)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = str(getattr(error, "problem", None) or error).splitlines()[0]
        if (pasted := content.find(_NO_BREAK_SPACE)) >= 0:
            line = content.count(b"\n", 0, pasted) + 1
            problem += f"; line {line} has a no-break space, which YAML does not take for a space"
        raise InputError(f"{place}: {problem}. Correct it, and save as UTF-8 YAML.") from None


def read_settings(model: type[Model], path: Path) -> Model:
    """Read a YAML file whose keys may be typed in any case, with spaces or hyphens."""
    values = read_yaml(path)
    if isinstance(values, dict):
        typed = values
        values = {}
        for spelling, value in typed.items():
            key = re.sub(r"[\s-]+", "_", str(spelling).strip().lower())
            if key in values:
                raise InputError(f"{path}: '{key}' is given twice. Keep one.")
            values[key] = value
    return parse(model, values, path)


def write_yaml(path: Path, values: Mapping[str, Any]) -> None:
    writer = YAML(typ="safe", pure=True)
    writer.default_flow_style = False
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(dict(values), path)


def shipped_names(folder: str) -> list[str]:
    return sorted(path.stem for path in (SHIPPED / folder).iterdir())


def locate(name: str | Path, folder: str, suffix: str = ".yaml") -> Path:
    """The file in config/`folder` that has this name, or else the user's file."""
    names = shipped_names(folder)
    if str(name).lower() in names:
        return SHIPPED / folder / f"{str(name).lower()}{suffix}"
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError(
            f"'{name}' is neither a file nor one of the shipped {folder} ({', '.join(names)})."
        )
    return path
