"""What watches a run: the progress bar, the guard against a loss that is not finite, Ctrl-C, and its folder."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate import Accelerator
from transformers import ProgressCallback, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..errors import InputError
from ..runs.folder import RunFolder
from ..runs.layout import checkpoint_name


class Progress(ProgressCallback):
    """Trainer's bar, which shows the time left, with the losses beside it instead of a line for each."""

    def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if self.training_bar is not None and "loss" in logs:
            self.training_bar.set_postfix({name: f"{logs[name]:.2f}" for name in logs if name.endswith("loss")})


class FiniteLoss(TrainerCallback):
    """Stops a run that has diverged, before it can replace a good checkpoint."""

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        control.should_log |= control.should_save or control.should_training_stop

    def on_log(self, args: TrainingArguments, state: TrainerState, *_: Any, logs: dict[str, float], **__: Any) -> None:
        # With fp16, an infinite gradient only means that the loss scale is being found.
        if not all(math.isfinite(logs.get(name, 0)) for name in (["loss"] if args.fp16 else ["loss", "grad_norm"])):
            raise InputError(
                f"The loss stopped being finite by step {state.global_step}. Lower learning_rate (now "
                f"{args.learning_rate:g}), or use bf16 or float32 rather than fp16."
            )


class Interruption(TrainerCallback):
    """Turns Ctrl-C or SIGTERM into a checkpoint at the end of the step. A second one stops at once."""

    def __init__(self) -> None:
        self.asked = self.stopped = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        def ask(*_: Any) -> None:
            # Launchers pass a signal on to processes that have had it already.
            if self.asked and not torch.distributed.is_initialized():
                raise KeyboardInterrupt
            self.asked = True

        may_listen = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM) if may_listen}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        asked = self.asked
        if args.world_size > 1:  # All ranks must stop at the same step. Asking makes a GPU wait, so it is rare.
            if args.device.type != "cpu" and state.global_step % 10:
                return
            votes = torch.tensor(float(asked), device=args.device)
            torch.distributed.all_reduce(votes)
            asked = bool(votes)
        if asked:
            self.stopped = control.should_save = control.should_log = control.should_training_stop = True


class Bookkeeping(TrainerCallback):
    """Tells a run's folder of each checkpoint, before and after. It must follow the callbacks that ask for one."""

    def __init__(self, run: RunFolder, accelerator: Accelerator, *, keep: int | None) -> None:
        self.run, self.accelerator, self.keep = run, accelerator, keep

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        # With the strategy "best", an evaluation decides.
        if control.should_save or control.should_evaluate:
            if args.should_save and state.global_step not in self.run.steps_saved():
                self.run.expect(checkpoint_name(state.global_step))
            self.accelerator.wait_for_everyone()

    on_epoch_end = on_step_end

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.accelerator.wait_for_everyone()
        if args.should_save:
            self.run.received(keep=self.keep, best=state.best_global_step)
