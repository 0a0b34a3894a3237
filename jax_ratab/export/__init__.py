"""A fitted model as one ONNX file. Importing this needs the `onnx` extra."""

from jax_ratab.export.onnx_model import onnx_model
