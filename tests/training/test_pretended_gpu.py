import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(torch.cuda.is_available(), reason="test_cuda.py uses the real GPU")
@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs a torch that was built for CUDA")
def test_no_cuda_path_mixes_devices():
    """In another process, because the pretence cannot be undone."""
    command = [sys.executable, "-m", "pytest", "-p", "tests.training.pretended_gpu", "tests/training/gpu_paths.py"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
