"""What watches a run: the progress bar, the guard against a loss that is not finite, Ctrl-C, and its folder."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate import Accelerator
from tqdm.auto import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..errors import InputError
from ..runs.folder import RunFolder
from ..runs.layout import checkpoint_name


class Progress(TrainerCallback):
    """One bar, with the time left and the losses beside it. A log file gets a plain line at each tenth instead."""

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, *_: Any, **__: Any) -> None:
        hidden = None if state.is_world_process_zero else True
        self._bar = tqdm(desc="Training", total=state.max_steps, initial=state.global_step, unit="step", disable=hidden)
        self._began, self._tenths = time.monotonic(), 0

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" not in logs or not state.is_world_process_zero:
            return
        losses = ", ".join(f"{name.replace('_', ' ')} {logs[name]:.2f}" for name in logs if name.endswith("loss"))
        if not self._bar.disable:
            self._bar.set_postfix_str(losses)
        elif (tenths := 10 * state.global_step // state.max_steps) > self._tenths:
            self._tenths, spent = tenths, tqdm.format_interval(time.monotonic() - self._began)
            print(f"Step {state.global_step:,} of {state.max_steps:,} after {spent}: {losses}", file=sys.stderr)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._bar.close()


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
        # Votes stay on the CPUs, so that taking one at each step never makes a GPU wait.
        self._voters: Any = torch.distributed.new_group(backend="gloo") if torch.distributed.is_initialized() else None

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
        if args.world_size > 1:  # All ranks must stop at the same step, and a launcher gives them only 30 seconds.
            votes = torch.tensor(float(asked))
            torch.distributed.all_reduce(votes, group=self._voters)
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
