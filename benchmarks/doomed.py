"""A plug-in whose later trials fail, or unlearn so that they are pruned. It counts them in $TRIAL_COUNTER."""

import os
from pathlib import Path

import torch

from raydaf.methods.source_only import SourceOnly

SOUND_TRIALS = 4  # pruning compares with these
BALLAST_BYTES = 100_000_000  # a trial that leaked would show


class Doomed(SourceOnly):
    def start(self, data, prepared):
        with Path(os.environ["TRIAL_COUNTER"]).open("ab", buffering=0) as counter:
            counter.write(b".")
            self.number = counter.tell()
        self.ballast = torch.ones(BALLAST_BYTES, dtype=torch.uint8)

    def losses(self, batch, progress):
        if self.number <= SOUND_TRIALS:
            return super().losses(batch, progress)
        if self.number % 2:
            raise ValueError("This trial fails on purpose.")
        return {name: -loss for name, loss in super().losses(batch, progress).items()}
