"""Models by name, and as text: what the command line takes and the store keeps."""

import ast
import difflib
import re
from dataclasses import fields
from typing import Any

import lagwise
from lagwise.errors import InputError
from lagwise.models.contract import Model


def model_classes() -> dict[str, type[Model]]:
    """Every public model, by its command-line name."""
    classes = (_as_model(name) for name in dir(lagwise))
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
    pattern = r"""("[^"]*"|'[^']*')|(?<=[A-Za-z]{2})-(?=[A-Za-z])"""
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
        model = model.__name__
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


def find_model(name: str) -> type[Model]:
    wanted = re.sub("[-_]", "", name).lower()
    for public in dir(lagwise):
        if public.lower() == wanted and (cls := _as_model(public)):
            return cls
    typed = name.replace("_", "-")
    close = difflib.get_close_matches(typed.lower(), model_classes(), 1)
    advice = f"Did you mean {close[0]}? " if close else ""
    raise InputError(f"There is no model called {typed!r}. {advice}`lagwise models` lists them.")


def _build(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        constants = {"true": True, "false": False, "none": None}
        return constants[node.id.lower()] if node.id.lower() in constants else find_model(node.id)()
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        settings = {str(keyword.arg): _build(keyword.value) for keyword in node.keywords}
        return find_model(node.func.id)(*map(_build, node.args), **settings)
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(map(_build, node.elts))
    return ast.literal_eval(node)
