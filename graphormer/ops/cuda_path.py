"""The operators on the CUDA kernels of ``csrc/``."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class CudaPath:
    library: Any  # the operators that csrc/binding.cpp registers
    tensor_cores: bool = False

    @property
    def name(self) -> str:
        return "fused CUDA kernel" + (" with tensor cores" if self.tensor_cores else "")

    def lay_out(self, bias: Tensor) -> Tensor:
        return bias.T.contiguous().T if self.tensor_cores else bias.contiguous()

    def attention(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        return self.library.attention(*arguments, self.tensor_cores)

    def attention_backward(self, *arguments: Any) -> Tensor:
        return self.library.attention_backward(*arguments, self.tensor_cores)

    def lookup(self, *arguments: Any) -> Tensor:
        return self.library.lookup(*arguments)

    def lookup_backward(self, *arguments: Any) -> Tensor:
        return self.library.lookup_backward(*arguments)
