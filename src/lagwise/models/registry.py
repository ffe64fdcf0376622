"""Models by name, and as text: what the command line takes and the store keeps."""

import ast
import difflib
import inspect
import re
from dataclasses import fields
from typing import Any, TypeVar

import lagwise
from lagwise.data.wording import listed
from lagwise.errors import InputError
from lagwise.models.contract import Model

AnyModel = TypeVar("AnyModel", bound=Model)
_CONSTANTS = {"true": True, "false": False, "none": None}
_registered: dict[str, type[Model]] = {}  # by `_key`


def register(cls: type[AnyModel]) -> type[AnyModel]:
    """Make a model of your own known by its class name, so that it can be stored and named in text.

    Returns the class, so it serves as a decorator, above `@dataclass`. A later class of the same name replaces it.
    """
    if not (isinstance(cls, type) and issubclass(cls, Model)):
        raise InputError(f"register takes a class that derives from lagwise.Model, but it was given {cls!r}.")
    if inspect.isabstract(cls):
        raise InputError(f"{cls.__name__} lacks {listed(sorted(cls.__abstractmethods__))}. Write these methods.")
    if inspect.get_annotations(cls) and "__dataclass_fields__" not in vars(cls):
        raise InputError(
            f"A store would lose the settings of {cls.__name__}. Declare it with @dataclass(frozen=True, repr=False), "
            "and put @register above that."
        )
    key = _key(cls.__name__)
    if key in _CONSTANTS or _built_in(key) not in (None, cls):
        raise InputError(f"The name {cls.__name__} is taken by lagwise itself. Give your class another one.")
    _registered[key] = cls
    return cls


def model_classes() -> dict[str, type[Model]]:
    """Every public or registered model, by its command-line name."""
    classes = [*map(_as_model, dir(lagwise)), *_registered.values()]
    return {command_name(cls.__name__): cls for cls in classes if cls}


def command_name(class_name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", class_name).lower()


def parse_model(text: str) -> Model:
    """Read `auto-arima` or `arima(order=(0,1,1))`. Arguments are literals or other models; nothing is executed."""
    model, *others = parse_models(text)
    if others:
        raise InputError(f'{text!r} lists several models. Give one, or join them, as in "combination([{text}])".')
    return model


def parse_models(text: str) -> list[Model]:
    """Read one model, or several with commas between them."""
    pattern = r"""("[^"]*"|'[^']*')|(?<=[A-Za-z])-(?=[A-Za-z])"""
    try:
        tree = ast.parse(re.sub(pattern, lambda match: match[1] or "_", text.strip()), mode="eval").body
        built = _build(tree)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f'Cannot read the model {text!r}: {error}. Write it like auto-ets or "arima(order=(0,1,1))"; '
            "`lagwise models` lists the models and their settings."
        ) from None
    models = list(built) if isinstance(built, tuple) and built else [built]
    if not all(isinstance(model, Model) for model in models):
        raise InputError(f"{text!r} is not a model. `lagwise models` lists them.")
    return models


def as_model(model: Any) -> Model:
    """A spec from a spec, its class or its text."""
    if isinstance(model, type) and issubclass(model, Model):
        try:
            return model()
        except TypeError as error:
            raise InputError(f"{model.__name__} needs its settings: {error}. Call it with them.") from None
    return model if isinstance(model, Model) else parse_model(str(model))


def model_text(value: Any) -> str:
    """Text that `parse_model` reads back, with every setting spelt out so that a changed default cannot alter it."""
    if isinstance(value, Model):
        settings = ", ".join(f"{field.name}={model_text(getattr(value, field.name))}" for field in fields(value))
        return f"{type(value).__name__}({settings})"
    if isinstance(value, tuple):
        return f"({''.join(f'{model_text(item)},' for item in value)})"
    return repr(value)


def _as_model(name: str) -> type[Model] | None:
    value = getattr(lagwise, name) if name[0].isupper() else None
    return value if isinstance(value, type) and issubclass(value, Model) and value is not Model else None


def _key(name: str) -> str:
    return re.sub("[-_]", "", name).lower()


def _built_in(key: str) -> type[Model] | None:
    return next(filter(None, (_as_model(public) for public in dir(lagwise) if public.lower() == key)), None)


def find_model(name: str) -> type[Model]:
    if cls := _registered.get(_key(name)) or _built_in(_key(name)):
        return cls
    typed = name.replace("_", "-")
    close = difflib.get_close_matches(typed.lower(), model_classes(), 1)
    advice = f"Did you mean {close[0]}? " if close else ""
    raise InputError(f"There is no model called {typed!r}. {advice}`lagwise models` lists them.")


def _build(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _CONSTANTS[node.id.lower()] if node.id.lower() in _CONSTANTS else find_model(node.id)()
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        settings = {str(keyword.arg): _build(keyword.value) for keyword in node.keywords}
        return find_model(node.func.id)(*map(_build, node.args), **settings)
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(map(_build, node.elts))
    return ast.literal_eval(node)
