"""JAX: the calls of compiled functions, and gradients that are taken outside one.

JAX calls a hook after each compiled call, so the user's functions are not wrapped. A function's
first call for each shape takes a slower path, where its jaxpr shows whether it takes gradients.
"""

from __future__ import annotations

import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from threading import get_ident
from types import SimpleNamespace
from typing import Any

from ..clocks import now
from ..devices import JaxTimer
from ..frames import CallSite, own_stack, users_call_site
from ..origins import origin
from ..patches import Patches
from ..session import Session
from ..threads import Place
from ..timeline import NO_GRADIENTS, TRAINING
from .programs import Programs, batch_size

_PRODUCTS = {"dot_general", "conv_general_dilated", "dot", "matmul", "einsum", "_einsum"}
_INSTANT = 1e-9  # JAX only enqueues the backward pass


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple) else (value,):
                if hasattr(inner, "eqns"):
                    yield from _equations(inner)


def _is_jaxs_own(function: Any) -> bool:
    """Whether it is one operation such as `jnp.sum`, which JAX compiles like a whole function.

    `jax.grad` or `jax.vmap` of the user's function is the user's.
    """
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is None or origin(code.co_filename)[0] == "jax"


class _Calls:
    def __init__(self, session: Session, jax: Any) -> None:
        self._session, self._timeline, self._jax = session, session.timeline, jax
        self._is_top_level = sys.modules["jax._src.core"].trace_state_clean
        self._programs = Programs(is_late=not session.options.stops_script)
        self._has_products: dict[int, bool] = {}
        self._stacks: dict[CallSite, list[Place]] = {}
        self._ahead: list[tuple[weakref.ref[Any], bool, bool]] = []
        self._has_traced_gradient = False  # older versions leave no mark of it in the jaxpr
        self._with_gradients: weakref.WeakSet[Any] = weakref.WeakSet()
        self._timer: JaxTimer | None = None
        self._traced = session.journal.guarded("JAX's functions", self._note_jaxpr)
        self._queue = session.journal.guarded("JAX's steps", self._enqueue)

    def after_call(self, function: Any, _args: Any, _kwargs: Any, outputs: Any) -> None:
        timeline = self._timeline
        if not timeline.is_open or (timeline.has_seen_backward and get_ident() != timeline.thread):
            return
        if timeline.is_fetching or timeline.state == TRAINING:
            return
        function, site = getattr(function, "_fun", function), users_call_site()
        if self._ahead:
            self._match_compiled_ahead(site)
        is_known = id(function) in self._has_products
        if (is_known or not _is_jaxs_own(function)) and self._programs.trains(function, site):
            if self._timer is None:
                self._describe()
            self._queue(outputs, TRAINING, site)
            for listener in self._session.result_listeners:
                listener(outputs)
            self._session.trained(_INSTANT, site)
        elif self._timer:
            name = getattr(function, "__name__", "")
            is_inference = self._has_products.get(id(function), name in _PRODUCTS)
            if is_inference:
                self._session.note_call(NO_GRADIENTS, site)
            self._queue(outputs, NO_GRADIENTS if is_inference else "", site)

    def first_call(self, place: int, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        """`place` is that of the function among the arguments."""
        result = original(*args, **kwargs)
        if self._is_top_level():
            self._traced(args[place], result[4])
            self.after_call(args[place], (), {}, result[0])
        return result

    def compiled_ahead(self, original: Any, lowered: Any, *args: Any, **kwargs: Any) -> Any:
        compiled = original(lowered, *args, **kwargs)
        with self._session.journal.attempt("a function that was compiled ahead"):
            text = compiled.as_text() or ""
            trains = "transpose(jvp" in text or self._has_traced_gradient
            has_products = " dot(" in text or " convolution(" in text
            self._ahead.append((weakref.ref(compiled), trains, has_products))
        self._has_traced_gradient = False
        return compiled

    def _match_compiled_ahead(self, site: CallSite) -> None:
        """The hook is given an inner callable, which the first call creates."""
        waiting, self._ahead = self._ahead, []
        for reference, trains, has_products in waiting:
            if (call := getattr(reference(), "_call", None)) is not None:
                self._has_products[id(call)] = has_products
                self._programs.traced(call, site, trains)
            elif reference() is not None:
                self._ahead.append((reference, trains, has_products))

    def eager_gradient(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        timeline = self._timeline
        self._has_traced_gradient = not self._is_top_level()
        if self._has_traced_gradient or timeline.is_fetching or not timeline.is_open:
            return original(*args, **kwargs)
        start, state, timeline.state = now(), timeline.state, TRAINING
        try:
            result = original(*args, **kwargs)
        finally:
            timeline.state, self._has_traced_gradient = state, False
        self._describe()
        self._programs.traced(original, site := users_call_site(), True)
        self._session.switch("jax_not_compiled")
        self._session.trained(now() - start, site)
        return result

    def _note_jaxpr(self, function: Any, jaxpr: Any) -> None:
        equations = list(_equations(jaxpr))
        products = [item for item in equations if item.primitive.name in _PRODUCTS]
        trains = any("transpose(" in str(item.source_info.name_stack) for item in equations)
        if trains or not _is_jaxs_own(function):
            if self._has_traced_gradient:
                self._with_gradients.add(jaxpr)
            trains, self._has_traced_gradient = trains or jaxpr in self._with_gradients, False
        self._has_products[id(function)] = bool(products)
        self._programs.traced(function, users_call_site(), trains)
        if not trains or self._timeline.is_in_fit:
            return
        if sum(item.outvars[0].aval.dtype == "float64" for item in products) > len(products) / 2:
            self._session.switch("float64", lasts=True)
        results = {getattr(value, "shape", ()) for value in jaxpr.out_avals}
        data = [value for value in jaxpr.in_avals if getattr(value, "shape", ()) not in results]
        data = [
            value for value in data if "key" not in str(value.dtype) and value.dtype != "uint32"
        ]
        self._session.fact("batch_size", batch_size(value.shape for value in data))
        if not self._timeline.is_fed:
            self._timeline.note_batch(data[::-1])

    def _describe(self) -> None:
        if self._timer is None:
            session, backend = self._session, str(self._jax.default_backend())
            session.fact("framework", "jax")
            session.fact("device", "cuda" if backend == "gpu" else backend)
            self._timer = self._timeline.device = JaxTimer(session.journal)
            self._timeline.needs_shapes = True
            session.sampler.running_program = self._timer.running

    def _enqueue(self, outputs: Any, state: str, site: CallSite) -> None:
        while type(outputs) in (tuple, list) and outputs:  # the loss tends to come last
            if outputs[-1] is None:
                break
            outputs = outputs[-1]
        if not hasattr(outputs, "is_ready"):
            outputs = next(reversed(self._jax.tree_util.tree_leaves(outputs)), None)
        if self._timer and hasattr(outputs, "is_ready"):
            if site not in self._stacks:
                self._stacks[site] = own_stack()
            self._timer.enqueued(outputs, state, self._stacks[site], self._timeline.steps)


def hook_jax(session: Session, jax: Any) -> None:
    calls, patches, api = _Calls(session, jax), session.patches, sys.modules["jax._src.api"]
    pjit = sys.modules["jax._src.pjit"]
    patches.wrap(api, "_vjp" if hasattr(api, "_vjp") else "vjp", calls.eager_gradient)
    if hasattr(pjit, "_run_python_pjit"):
        patches.wrap(pjit, "_run_python_pjit", functools.partial(calls.first_call, 2))
    else:
        patches.wrap(pjit, "_python_pjit_helper", functools.partial(calls.first_call, 0))
    patches.wrap(jax.stages.Lowered, "compile", calls.compiled_ahead)
    _install(patches, jax, api, calls.after_call)


def _install(patches: Patches, jax: Any, api: Any, ours: Callable[..., None]) -> None:
    """jax_debug_nans uses the same hook, and JAX resets it whenever that option is touched."""

    def joined(check: Callable[..., None] | None) -> Callable[..., None]:
        def both(*call: Any) -> None:
            ours(*call)
            if check:
                check(*call)

        return both if check else ours

    def refresh() -> None:
        api._update_debug_special_global(None)
        if slot is not None and slot.get_local() is not jax._src.config.config_ext.unset:
            api._update_debug_special_thread_local(None)

    slot = getattr(api, "_post_hook_state", None)
    patches.on_undo(refresh)
    if slot is not None:
        api._post_hook_state = SimpleNamespace(
            set_global=lambda check: slot.set_global(joined(check)),
            set_local=lambda check: slot.set_local(joined(check)),
        )
        patches.on_undo(lambda: setattr(api, "_post_hook_state", slot))
        refresh()
        return

    # Older versions keep it in a plain attribute, which only `config.update` resets.
    def update(original: Any, *args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        refresh()
        state.post_hook = joined(state.post_hook)

    state = api.jax_jit.global_state()
    state.post_hook = joined(state.post_hook)
    patches.wrap(jax.config, "update", update)
