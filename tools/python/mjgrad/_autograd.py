"""PyTorch's rules for a batch, y = f(x), and for its products.

    f(x)           backward: vjp(x, w)            forward: jvp(x, v)
    vjp(x, w)      backward: hvp(x, w, c), jvp    forward: hvp(x, w, v) + vjp
    jvp(x, v)      backward: hvp(x, c, v), vjp    forward: raises
    hvp(x, w, v)   backward: hvp by v; raises by x and w

Each rule calls these functions again, so they nest under every transform.
"""

import dataclasses
import inspect
import weakref
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from mjgrad._batch import Batch, Problem, Product
from mjgrad._types import Array

_UNSUPPORTED = (
    "mjgrad.torch has no third derivatives, and no second ones by two forward "
    "passes; use torch.func.hessian"
)


@dataclasses.dataclass(eq=False)
class _Call:
    problem: Problem
    keeps: bool  # A backward pass may follow.
    moves: bool
    batch: Batch = dataclasses.field(init=False)


def simulate(problem: Problem, x: Tensor, *, moves: bool) -> tuple[Tensor, ...]:
    """The outputs, which environments diverged, and their growth."""
    call = _Call(problem, torch.is_grad_enabled() and x.requires_grad, moves)
    return tuple(_apply(_Simulate, call, x))


def _apply(function: Any, *arguments: Any) -> Any:
    return function.apply(*arguments)


def _to_numpy(tensor: Tensor) -> Array:
    return tensor.to("cpu", torch.float64).numpy(force=True)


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
            torch.from_numpy(batch.outputs).to(x),
            torch.from_numpy(batch.diverged).to(x.device),
            torch.from_numpy(batch.growth),
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.call, x = inputs
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)
        ctx.mark_non_differentiable(*output[1:])

    @staticmethod
    def backward(ctx: Any, w: Tensor, *_: Tensor) -> tuple[None, Tensor]:
        gradient = _product(ctx.call, "vjp", *ctx.saved_tensors, w)
        if not torch.is_grad_enabled():  # A loss that is kept must not keep them.
            ctx.call.batch.release()
        return None, gradient

    @staticmethod
    def jvp(ctx: Any, _: None, v: Tensor) -> tuple[Tensor, None, None]:
        return _product(ctx.call, "jvp", *ctx.saved_tensors, v), None, None

    @staticmethod
    def vmap(info: Any, dims: Any, call: _Call, x: Tensor) -> tuple[Any, int]:
        call.keeps |= torch.is_grad_enabled() and x.requires_grad
        return _apply(_Simulate, call, x.movedim(dims[1], 0)), 0


# Function.apply asks for this at each call, and finding it takes longer than a step.
vars(_Simulate.forward)["__signature__"] = inspect.signature(_Simulate.forward)


class _Product(torch.autograd.Function):
    """Its tensors are x and the vectors, which broadcast to each other."""

    @staticmethod
    def forward(call: _Call, kind: Product, x: Tensor, *vectors: Tensor) -> Tensor:
        result = call.batch.product(kind, tuple(x.shape[:-1]), *map(_to_numpy, vectors))
        return torch.from_numpy(result).to(x)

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


def _is_plain(tensor: Tensor) -> bool:
    """True if no transform follows it, and it has no tangent."""
    unpack: Any = forward_ad.unpack_dual  # It has no annotations.
    return (
        not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        and unpack(tensor).tangent is None
    )


def _product(call: _Call, kind: Product, x: Tensor, *vectors: Tensor) -> Tensor:
    if any(map(torch._C._functorch.is_legacy_batchedtensor, vectors)):
        _CALLS[id(call)] = call
        looped: Tensor = _looped(id(call), kind, x, vectors[0], vectors[-1])
        return looped
    if not torch.is_grad_enabled() and all(map(_is_plain, (x, *vectors))):
        return _Product.forward(call, kind, x, *vectors)  # A Function costs more.
    if kind == "hvp":
        x, vectors = _apply(_Refuse, x), (_apply(_Refuse, vectors[0]), vectors[1])
    product: Tensor = _apply(_Product, call, kind, x, *vectors)
    return product


# `vectorize=True` and `is_grads_batched=True` use an older vmap, which knows no
# Function but can loop over an operator.
_CALLS: weakref.WeakValueDictionary[int, _Call] = weakref.WeakValueDictionary()


def _one_of_many(call: int, kind: Product, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return _product(_CALLS[call], kind, x, *((a, b) if kind == "hvp" else (a,)))


torch.library.define(
    "mjgrad::product", "(int call, str kind, Tensor x, Tensor a, Tensor b) -> Tensor"
)
torch.library.impl("mjgrad::product", "CompositeImplicitAutograd", _one_of_many)
_looped = torch.ops.mjgrad.product
