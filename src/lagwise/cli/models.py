"""lagwise models"""

import inspect
from dataclasses import MISSING, fields


def models(name: str | None = None, /) -> None:
    """List the models, or describe one.

    Parameters
    ----------
    name
        A model whose settings to show.
    """
    from lagwise.models.registry import command_name, find_model, model_classes

    if name is None:
        classes = model_classes()
        width = max(map(len, classes))
        for command, cls in classes.items():
            summary = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
            print(f"{command:<{width}}  {summary}")
        return
    cls = find_model(name)
    settings = (field.name if field.default is MISSING else f"{field.name}={field.default!r}" for field in fields(cls))
    print(f"{command_name(cls.__name__)}({', '.join(settings)})\n\n{inspect.cleandoc(cls.__doc__ or '')}")
