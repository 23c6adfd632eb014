"""A pytest plug-in under which tensors claim to be on a GPU, while a CPU computes them.

It refuses what CUDA refuses: operations across devices, `numpy`, and kernels that CUDA lacks or cannot repeat.
CUDA's own rules of autocast apply. It says nothing of real kernels, memory or speed.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten, GPU = torch.ops.aten, torch.device("cuda", 0)
TAKE_CPU_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
FLOAT_ONLY = {aten.mm, aten.bmm, aten.addmm, aten.mv, aten.dot, aten.upsample_bilinear2d, aten._upsample_bilinear2d_aa}
UNREPEATABLE = {
    aten._adaptive_avg_pool2d_backward,
    aten._upsample_bilinear2d_aa_backward,
    aten.adaptive_max_pool2d_backward,
    aten.grid_sampler_2d_backward,
    aten.histc,
    aten.nll_loss2d_forward,
    aten.put_,
    aten.reflection_pad2d_backward,
    aten.upsample_bicubic2d_backward,
}
DRIVER_ANSWERS = dict.fromkeys(["_lazy_init", "get_rng_state", "manual_seed", "manual_seed_all", "set_rng_state"]) | {
    "current_device": 0,
    "device_count": 1,
    "get_device_name": "Pretended GPU",
    "is_available": True,
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "mem_get_info": (2**30, 2**30),
}

backward_passes = []


class Pretended(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        layout = {"strides": real.stride(), "storage_offset": real.storage_offset(), "dispatch_device": True}
        self = torch.Tensor._make_wrapper_subclass(cls, real.shape, dtype=real.dtype, device=GPU, **layout)
        self.real_tensor = real
        return self

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})

    def tolist(self):
        return self.real_tensor.tolist()

    def __repr__(self):
        return f"Pretended({self.real_tensor})"


def refuse_as_cuda_would(operation, args, kwargs):
    kind = operation.overloadpacket
    checked = [args[0], *args[2:]] if kind in TAKE_CPU_INDICES else [args, kwargs]
    for value in tree_leaves(checked) if kind is not aten.copy_ else ():
        if isinstance(value, torch.Tensor) and not isinstance(value, Pretended) and value.ndim:
            raise RuntimeError(f"{operation} got tensors on both cuda and cpu.")
    if kind in FLOAT_ONLY and not args[0].is_floating_point():
        raise RuntimeError(f"CUDA has no {operation} for {args[0].dtype}.")
    weighted = kind is aten.bincount and len(args) > 1 and args[1] is not None
    if (
        kind in UNREPEATABLE or weighted or operation is aten.median.dim
    ) and torch.are_deterministic_algorithms_enabled():
        raise RuntimeError(f"{operation} has no deterministic implementation on CUDA.")


def compute(operation, args, kwargs):
    if operation is torch.ops.prim.device.default:
        # The autograd engine would ask the driver for streams, so during its pass the device is another.
        return torch.device("meta") if backward_passes else GPU
    held = any(isinstance(value, Pretended) for value in tree_leaves((args, kwargs)))
    on_gpu = held if kwargs.get("device") is None else torch.device(kwargs["device"]).type != "cpu"
    if not (held or on_gpu):
        return operation(*args, **kwargs)
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{operation} on cuda got a generator of the cpu.")
    if held and operation is not aten._to_copy.default:
        refuse_as_cuda_would(operation, args, kwargs)
    real_args, real_kwargs = tree_map_only(Pretended, lambda tensor: tensor.real_tensor, (args, kwargs))
    result = operation(*real_args, **real_kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
    if not on_gpu or (operation is aten.copy_.default and not isinstance(args[0], Pretended)):
        return result
    result = tree_map_only(torch.Tensor, Pretended, result)
    return return_and_correct_aliasing(operation, args, kwargs, result) if held else result


class Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})


def marking_backward(run):
    def marked(*args, **kwargs):
        backward_passes.append(None)
        try:
            return run(*args, **kwargs)
        finally:
            backward_passes.pop()

    return marked


def pytest_configure(config):
    torch._C._ensureCUDADeviceGuardSet()
    for name, answer in DRIVER_ANSWERS.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    # With another backend as the accelerator, autograd asks no CUDA driver for streams.
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("bystander", torch.cuda)
    torch._C._set_only_lift_cpu_tensors(True)  # `torch.tensor` then reaches the device through a copy
    torch.backends.cudnn.enabled = False
    torch.autograd.set_multithreading_enabled(False)
    torch.__future__.set_swap_module_params_on_conversion(True)
    torch.inference_mode = torch.no_grad  # a tensor subclass has no views in inference mode
    torch.autograd._engine_run_backward = marking_backward(torch.autograd._engine_run_backward)
    Factories().__enter__()
