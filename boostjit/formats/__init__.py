"""Reading and writing model files, in boostjit's JSON format and in LightGBM's text format.

`onnx` only exports.

Every file is untrusted. The readers validate all of it, since the prediction kernels don't check
bounds.
"""
