"""Kernel heads beside the networks, and the shares in which all of them are mixed."""

from jax_ratab.blending.blend import Blend
from jax_ratab.blending.blender import Blender, HeadKind
from jax_ratab.blending.gaussian_process import GaussianProcess, KeptProcess
from jax_ratab.blending.head import Expansion, KernelHead
from jax_ratab.blending.kernel_ridge import KernelRidge
