"""PyTorch's rules for a batch, y = f(x), and for its products.

    f(x)           backward: vjp(x, w)            forward: jvp(x, v)
    vjp(x, w)      backward: hvp(x, w, c), jvp    forward: hvp(x, w, v) + vjp
    jvp(x, v)      backward: hvp(x, c, v), vjp    forward: raises
    hvp(x, w, v)   backward: hvp by v; raises by x and w

Each rule calls these functions again, so they nest under every transform.

A training loop needs none of that, and a small step costs less than it does. So
outside the transforms, one node takes the caller's tensors and gives their
gradients. It turns to the rules only if its backward pass is itself transformed.
"""

import dataclasses
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, from_numpy
from torch.autograd import forward_ad

from mjgrad._batch import Batch, Problem, Product
from mjgrad._types import Array

_UNSUPPORTED = (
    "mjgrad.torch has no third derivatives, and no second ones by two forward "
    "passes; use torch.func.hessian"
)
_UNTRACEABLE = (
    "a trace would take mjgrad.torch's results for constants, so torch.func.linearize, "
    "make_fx and torch.jit.trace do not work; use torch.func.jvp or torch.compile"
)
_PROXY_MODE = torch._C._TorchDispatchModeKey.PROXY


@dataclasses.dataclass(eq=False)
class _Call:
    problem: Problem
    keeps: bool  # A backward pass may follow.
    moves: bool
    batch: Batch = dataclasses.field(init=False)


def simulate(
    problem: Problem, inputs: list[Tensor], *, moves: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The states, the sensors, which environments diverged, and their growth."""
    _refuse_a_trace()
    requires_grad, on_cpu = False, True
    for x in inputs:
        requires_grad |= x.requires_grad
        on_cpu &= x.is_cpu
    call = _Call(problem, requires_grad and torch.is_grad_enabled(), moves)
    if _is_transformed() or not on_cpu:
        outputs, diverged, growth = _apply(_Simulate, call, _pack(call, inputs))
        return *problem.layout.unpack(outputs.to(inputs[0].dtype)), diverged, growth
    states, sensors = _apply(_Direct, call, *inputs)
    batch = call.batch
    return states, sensors, from_numpy(batch.diverged), from_numpy(batch.growth)


def _apply(function: Any, *arguments: Any) -> Any:
    return function.apply(*arguments)


def _refuse_a_trace() -> None:
    if torch._C._get_dispatch_mode(_PROXY_MODE) or torch._C._is_tracing():
        raise NotImplementedError(_UNTRACEABLE)


def _is_transformed() -> bool:
    """True within a function of torch.func, and in forward mode."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def _pack(call: _Call, inputs: Sequence[Tensor]) -> Tensor:
    on_one_device = [x.to(inputs[0].device) for x in inputs]
    rows: Tensor = call.problem.layout.pack(torch, on_one_device)
    return rows


def _to_numpy(tensor: Tensor) -> Array:
    if tensor.dtype is not torch.float64:
        tensor = tensor.to("cpu", torch.float64)
    return tensor.numpy(force=True)


class _Direct(torch.autograd.Function):
    """Autograd sums the gradient of an input that was broadcast, and casts it."""

    @staticmethod
    def forward(ctx: Any, call: _Call, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        layout, dtype = call.problem.layout, inputs[0].dtype
        rows = layout.pack(np, [_to_numpy(x) for x in inputs])
        call.batch = Batch(call.problem, rows, keeps=call.keeps, moves=call.moves)
        ctx.call = call
        ctx.save_for_backward(*inputs)
        states, sensors = map(from_numpy, layout.unpack(call.batch.outputs))
        if dtype is torch.float64:
            return states, sensors
        return states.to(dtype), sensors.to(dtype)

    @staticmethod
    def backward(ctx: Any, *weights: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_a_trace()
        call: _Call = ctx.call
        layout = call.problem.layout
        if (
            torch.is_grad_enabled()
            or _is_transformed()
            or any(map(_is_looped, weights))
        ):
            # This product may be differentiated or mapped.
            x = _pack(call, ctx.saved_tensors)
            return None, *layout.split(_backward(call, x, layout.join(torch, *weights)))
        by_sensors = _to_numpy(weights[1]) if layout.sensor_size else None
        gradient = call.batch.last_vjp(
            layout.join(np, _to_numpy(weights[0]), by_sensors)
        )
        return None, *map(from_numpy, layout.split(gradient))


def _backward(call: _Call, x: Tensor, w: Tensor) -> Tensor:
    gradient = _product(call, "vjp", x, w)
    if not torch.is_grad_enabled():  # A loss that is kept must not keep the steps.
        call.batch.release()
    return gradient


def _batch_first(
    dims: tuple[int | None, ...], tensors: tuple[Tensor, ...]
) -> list[Tensor]:
    return [
        tensor.unsqueeze(0) if dim is None else tensor.movedim(dim, 0)
        for tensor, dim in zip(tensors, dims, strict=True)
    ]


class _Simulate(torch.autograd.Function):
    @staticmethod
    def forward(call: _Call, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        batch = Batch(call.problem, _to_numpy(x), keeps=call.keeps, moves=call.moves)
        call.batch = batch
        return (
            from_numpy(batch.outputs).to(x),
            from_numpy(batch.diverged).to(x.device),
            from_numpy(batch.growth),
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.call, x = inputs
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)
        ctx.mark_non_differentiable(*output[1:])

    @staticmethod
    def backward(ctx: Any, w: Tensor, *_: Tensor) -> tuple[None, Tensor]:
        return None, _backward(ctx.call, ctx.saved_tensors[0], w)

    @staticmethod
    def jvp(ctx: Any, _: None, v: Tensor) -> tuple[Tensor, None, None]:
        return _product(ctx.call, "jvp", *ctx.saved_tensors, v), None, None

    @staticmethod
    def vmap(info: Any, dims: Any, call: _Call, x: Tensor) -> tuple[Any, int]:
        call.keeps |= torch.is_grad_enabled() and x.requires_grad
        return _apply(_Simulate, call, x.movedim(dims[1], 0)), 0


class _Product(torch.autograd.Function):
    """Its tensors are x and the vectors, which broadcast to each other."""

    @staticmethod
    def forward(call: _Call, kind: Product, x: Tensor, *vectors: Tensor) -> Tensor:
        result = call.batch.product(kind, tuple(x.shape[:-1]), *map(_to_numpy, vectors))
        return from_numpy(result).to(x)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.call, ctx.kind, *tensors = inputs
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)

    @staticmethod
    def backward(ctx: Any, c: Tensor) -> tuple[Tensor | None, ...]:
        x, first, *_ = ctx.saved_tensors
        if ctx.kind == "hvp":  # _Refuse guards the other two.
            return None, None, None, None, _product(ctx.call, "hvp", x, first, c)
        other: Product
        w, v, other = (first, c, "jvp") if ctx.kind == "vjp" else (c, first, "vjp")
        by_x, by_vector = ctx.needs_input_grad[2:]
        return (
            None,
            None,
            _product(ctx.call, "hvp", x, w, v) if by_x else None,
            _product(ctx.call, other, x, c) if by_vector else None,
        )

    @staticmethod
    def jvp(ctx: Any, _call: None, _kind: None, v: Tensor, *others: Tensor) -> Tensor:
        if ctx.kind != "vjp":
            raise NotImplementedError(_UNSUPPORTED)
        x, w = ctx.saved_tensors
        return _product(ctx.call, "hvp", x, w, v) + _product(
            ctx.call, "vjp", x, *others
        )

    @staticmethod
    def vmap(
        info: Any, dims: Any, call: _Call, kind: Product, *tensors: Tensor
    ) -> tuple[Tensor, int]:
        return _product(call, kind, *_batch_first(dims[2:], tensors)), 0


class _Refuse(torch.autograd.Function):
    """The identity, whose derivative raises. Autograd runs it only if it is needed."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> Tensor:
        raise NotImplementedError(_UNSUPPORTED)

    jvp = backward


def _product(call: _Call, kind: Product, x: Tensor, *vectors: Tensor) -> Tensor:
    _refuse_a_trace()
    if any(map(_is_looped, vectors)):
        _CALLS[id(call)] = call
        looped: Tensor = _looped(id(call), kind, x, vectors[0], vectors[-1])
        return looped
    if kind == "hvp":
        x, vectors = _apply(_Refuse, x), (_apply(_Refuse, vectors[0]), vectors[1])
    product: Tensor = _apply(_Product, call, kind, x, *vectors)
    return product


# `vectorize=True` and `is_grads_batched=True` use an older vmap, which knows no
# Function but can loop over an operator.
_is_looped = torch._C._functorch.is_legacy_batchedtensor
_CALLS: weakref.WeakValueDictionary[int, _Call] = weakref.WeakValueDictionary()


def _one_of_many(call: int, kind: Product, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return _product(_CALLS[call], kind, x, *((a, b) if kind == "hvp" else (a,)))


torch.library.define(
    "mjgrad::product", "(int call, str kind, Tensor x, Tensor a, Tensor b) -> Tensor"
)
torch.library.impl("mjgrad::product", "CompositeImplicitAutograd", _one_of_many)
_looped = torch.ops.mjgrad.product
