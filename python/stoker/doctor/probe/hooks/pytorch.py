"""PyTorch's DataLoader, backward pass and optimizers. Lightning needs nothing more."""

from __future__ import annotations

import sys
from typing import Any

from ..clocks import now
from ..devices import CudaTimer
from ..layers.eager import Inspector
from ..origins import describe_function
from ..session import Session
from ..sources import plain_attributes


def _describe(loader: Any) -> dict[str, Any]:
    names = ("batch_size", "num_workers", "persistent_workers", "pin_memory", "prefetch_factor")
    settings = {name: getattr(loader, name, None) for name in names}
    settings.update({f"dataset.{k}": v for k, v in plain_attributes(loader.dataset).items()})
    return {
        "workers": loader.num_workers,
        "settings": settings,
        "collate": describe_function(loader.collate_fn)[0].removesuffix("()"),
    }


def _hook_loaders(session: Session, dataloader: Any) -> None:
    timeline = session.timeline

    def open_loader(original: Any, loader: Any) -> Any:
        if type(loader.dataset).__module__.startswith("keras.src.trainers"):
            return original(loader)  # Keras's wrapper for other kinds of data
        source = timeline.source_of(loader, "DataLoader", _describe)
        iterator = timeline.fetch(source, "open", original, loader)
        timeline.sources[iterator] = source
        return iterator

    def next_batch(original: Any, iterator: Any) -> Any:
        if (source := timeline.sources.get(iterator)) is None:
            return original(iterator)
        return timeline.fetch(source, "batch", original, iterator)

    session.patches.wrap(dataloader.DataLoader, "__iter__", open_loader)
    session.patches.wrap(dataloader._BaseDataLoaderIter, "__next__", next_batch)


def _hook_training(session: Session, torch: Any) -> None:
    timeline = session.timeline
    inspector = Inspector(session, torch)
    is_described = is_in_hook = False

    def describe_model(loss: Any) -> None:
        device = (loss[0] if isinstance(loss, list | tuple) else loss).device
        session.fact("framework", "torch")
        session.fact("device", device.type)
        session.setting("torch threads", torch.get_num_threads())
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            session.fact("distributed_rank", torch.distributed.get_rank())
        if device.type == "cuda":
            properties = torch.cuda.get_device_properties(device)
            session.fact("gpu", str(getattr(properties, "uuid", "")))
            timeline.device = CudaTimer(session.journal, torch, device)
        if session.options.layers:
            inspector.schedule(device)

    def backward(original: Any, tensors: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal is_described
        if timeline.is_fetching or torch._C._current_graph_task_id() != -1:
            return original(tensors, *args, **kwargs)  # nested, as in checkpointing
        if not is_described:
            is_described = True
            with session.journal.attempt("the model"):
                describe_model(tensors)
        start = now()
        if inspector.is_active:
            with inspector.backward(tensors):
                original(tensors, *args, **kwargs)
        else:
            original(tensors, *args, **kwargs)
        timeline.mark_trained(now() - start)
        return None

    def after_update(optimizer: Any, *_: Any) -> None:
        nonlocal is_in_hook
        if not torch.compiler.is_compiling():
            is_in_hook = True
            timeline.mark_update(id(optimizer))
            is_in_hook = False

    session.patches.wrap(torch.autograd, "backward", backward)

    def keep_compiler_out(dynamo: Any) -> None:
        """torch.compile would otherwise trace the measuring, if it is given the whole step."""
        torch.autograd.backward = dynamo.disable(torch.autograd.backward)

    guarded = session.journal.guarded("beside torch.compile", keep_compiler_out)
    session.patches.when_imported("torch._dynamo", guarded)
    optimizers = sys.modules["torch.optim.optimizer"]
    handle = optimizers.register_optimizer_step_post_hook(after_update)
    # The hook may end the session, and cannot be removed while it runs. It is then inert.
    session.patches.on_undo(lambda: is_in_hook or handle.remove())
    session.patches.on_undo(inspector.abandon)


def hook_pytorch(session: Session, torch: Any) -> None:
    _hook_loaders(session, torch.utils.data.dataloader)
    _hook_training(session, torch)
