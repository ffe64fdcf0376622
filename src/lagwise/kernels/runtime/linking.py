"""Compiling the functions that kernels call to LLVM code only.

Numba optimises and assembles a function again inside every caller, at every depth. Leaving both steps to the kernel
at the top makes a first run much shorter. This reaches into Numba, which is why pyproject.toml caps its version.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _UnassembledLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def make_callable(name: Callable[..., Any], choose: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let kernels call `name`. `choose(*argument_types)` gives the function that runs, or None."""
    compiled: dict[tuple[Any, ...], Any] = {}

    class Template(AbstractTemplate):
        key = name

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            arguments = tuple(map(types.unliteral, arguments))
            if keywords or (function := choose(*arguments)) is None:
                return None
            if arguments not in compiled:
                compiled[arguments] = _compile(function, arguments, options)
            return compiled[arguments].signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled[signature.args]
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    infer_global(name, types.Function(Template))
    lower_builtin(name, types.VarArg(types.Any))(call)


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    settings = {"nopython": True, "no_cpython_wrapper": True, "fastmath": False, **options}
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), settings)
    flags.no_compile = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _UnassembledLibrary(target.codegen(), function.__qualname__)
    return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)
