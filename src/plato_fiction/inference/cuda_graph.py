"""Replaying a step as one CUDA graph. A small model otherwise spends most of each step launching kernels."""

import functools
from collections.abc import Callable

import torch

#: Recording a step costs about as much as taking three.
STEPS_WORTH_RECORDING = 6


class StepGraph:
    """Records a step the first time it is run. The step must keep every shape and address fixed."""

    graph: torch.cuda.CUDAGraph | None = None

    def run(self, step: Callable[[torch.Tensor], torch.Tensor], tokens: torch.Tensor) -> torch.Tensor:
        with torch.cuda.device(tokens.device):
            if self.graph is None:
                return self._step_and_record(step, tokens)
            self.tokens.copy_(tokens)
            self.graph.replay()
        return self.logits

    def _step_and_record(self, step: Callable[[torch.Tensor], torch.Tensor], tokens: torch.Tensor) -> torch.Tensor:
        """Take a real step, which also warms up the stream, and then record the next without running it."""
        self.tokens = tokens.clone(memory_format=torch.contiguous_format)
        stream = _recording_stream(tokens.device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            logits = step(self.tokens)
        self.graph = torch.cuda.CUDAGraph()
        # This waits for the device first, so the step above is complete.
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.logits = step(self.tokens)
        return logits


@functools.cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)  # One for good, as cuBLAS keeps a workspace for each stream it has seen.
