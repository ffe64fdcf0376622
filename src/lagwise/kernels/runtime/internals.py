"""All use of Numba's internals. They make compiling several times quicker, and compiled code portable.

`public.py` has the same functions without them, for the versions of Numba that this has not been tested with.
"""

import gc
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from numba import njit, types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from lagwise.kernels.runtime.cache import Entries, announce_compiling
from lagwise.kernels.runtime.processors import Target

_LARGEST_INLINED = 60  # in basic blocks; larger functions run no faster inlined, and compile more slowly
_NEEDLESS_PASSES = (  # for closures, with-blocks, array expressions and inlining, which kernels do not use
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonRewrites,
    typed_passes.InlineOverloads,
)


def entry_point(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """A dispatcher that is cached on disk."""
    dispatcher = njit(pipeline_class=_KernelCompiler, no_cfunc_wrapper=True, **options)(function)
    dispatcher.compile = _compiling()(dispatcher.compile)
    dispatcher._cache = _Cache(Entries(function, options))
    return dispatcher


def make_callable(name: Callable[..., Any], choose: Callable[..., Any], options: dict[str, Any], counted: bool) -> None:
    """Let kernels call `name`. `choose(*argument_types)` gives the function that runs, which counts references or not.

    Numba would optimise and assemble it again inside every caller, at every depth. This leaves both to the kernel.
    """
    compiled: dict[tuple[Any, ...], Any] = {}
    settings = options | {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": counted}

    class Template(AbstractTemplate):
        key = name

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            arguments = tuple(map(types.unliteral, arguments))
            if keywords:
                return None
            if arguments not in compiled:
                compiled[arguments] = _compile_subroutine(choose(*arguments), arguments, settings)
            return compiled[arguments].signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled[signature.args]
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    infer_global(name, types.Function(Template))
    lower_builtin(name, types.VarArg(types.Any))(call)


def own_target() -> Target:
    """This processor, unless NUMBA_CPU_NAME and NUMBA_CPU_FEATURES name another."""
    return Target(*cpu_target.target_context.codegen().magic_tuple()[1:])


def saved_at(dispatcher: Any, signature: tuple[Any, ...], target: Target | None) -> Path | None:
    """The entry that would be loaded."""
    return next((path for path, _ in dispatcher._cache.entries.found(signature, target or own_target())), None)


class _Cache(NullCache):
    def __init__(self, entries: Entries) -> None:
        self.entries = entries

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that compiled code needs; `context.refresh` would import the whole compiler
        for _, code in self.entries.found(signature, own_target()):
            with suppress(Exception):
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            self.entries.save(signature, own_target(), dumps(compiled._replace(type_annotation=None)._reduce()))


class _SubroutineLibrary(JITCodeLibrary):
    """One function's LLVM code, and the list of the libraries that it calls."""

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        return self._final_module


class _KernelLibrary(JITCodeLibrary):
    def finalize(self) -> None:
        self._exported = [function.name for function in self._final_module.functions if not function.is_declaration]
        libraries = self._linking_libraries
        for library in libraries:  # which grows
            if isinstance(library, _SubroutineLibrary):
                libraries.extend(other for other in library._linking_libraries if other not in libraries)
        # Of Numba's own libraries, only what has already been called for is linked.
        libraries.sort(key=lambda library: not isinstance(library, _SubroutineLibrary))
        super().finalize()

    def _optimize_final_module(self) -> None:
        """An internal function sheds the arguments that it does not read, which are most of a named tuple's."""
        for function in self._final_module.functions:
            if not function.is_declaration and function.name not in self._exported:
                function.linkage = "internal"
                if sum(1 for _ in function.blocks) > _LARGEST_INLINED:
                    function.add_function_attribute("noinline")
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """Only the names, which are all that loading reads. No kernel calls another."""
        return llvm.parse_assembly("".join(f'define void @"{name}"() {{ ret void }}\n' for name in self._exported))


class _SubroutineCompiler(compiler.CompilerBase):
    library_class: type = _SubroutineLibrary

    def define_pipelines(self) -> list[Any]:
        self.state.library = self.library_class(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes[:] = [entry for entry in pipeline.passes if entry[0] not in _NEEDLESS_PASSES]
        pipeline.finalize()
        return [pipeline]


class _KernelCompiler(_SubroutineCompiler):
    library_class = _KernelLibrary


def _compile_subroutine(function: Callable[..., Any], arguments: tuple[Any, ...], settings: dict[str, Any]) -> Any:
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), settings | {"fastmath": False})
    flags.no_compile = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, None, _SubroutineCompiler)


@contextmanager
def _compiling() -> Iterator[None]:
    """Type each kind of call once, and collect garbage rarely: compiling makes millions of objects."""
    typing = cpu_target.typing_context
    resolved: dict[tuple[Any, ...], Any] = {}  # not kept, since a user's own compiling may change what they refer to
    resolve = partial(type(typing).resolve_function_type, typing)

    def resolve_once(function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or not all(isinstance(argument, types.Type) for argument in arguments):
            return resolve(function, arguments, keywords)
        if (key := (function, *arguments)) not in resolved:
            resolved[key] = resolve(function, arguments, keywords)
        return resolved[key]

    with global_compiler_lock:
        usual = gc.get_threshold()
        gc.set_threshold(1_000_000, *usual[1:])
        typing.resolve_function_type = resolve_once
        try:
            yield
        finally:
            del typing.resolve_function_type
            gc.set_threshold(*usual)
