"""Refit on a file that the vendor's compiler made from a TensorFlow model. NumPy gives the values."""

import numpy as np

import harness
from om_file import OmFile, message_classes
from vendor_files import constants_by_op, fractal_nz, fractal_z

# The model draws random numbers, which omforge takes only as an input.
SHAPES = "--input_shape=input:100,784;random_normal/RandomStandardNormal:100,20"


def weights_of(frozen):
    """The filters, matrices and biases. Our schema lacks the field of their bytes, which so come last."""
    for node in message_classes()["omforge.tensorflow.Graph"].FromString(frozen).node:
        if node.op == "Const" and node.name.endswith(("/w", "/b", "/Matrix", "/bias")):
            (tensor,) = (entry.value.tensor for entry in node.attr if entry.key == "value")
            shape = [dim.size for dim in tensor.tensor_shape.dim]
            yield np.frombuffer(tensor.SerializeToString()[-4 * np.prod(shape) :], "f").reshape(shape)


def stored(weights):
    half = weights.astype(np.float16)
    laid_out = {4: lambda w: fractal_z(w.transpose(3, 2, 0, 1)), 2: fractal_nz, 1: np.asarray}
    return laid_out[half.ndim](half).tobytes()


def constants(om):
    return [constant.tobytes() for _, own in constants_by_op(OmFile(om)) for constant in own]


def test_every_weight_changes(data, tmp_path):
    om, source = (data / "vendor-om" / "vae-310" / name for name in ("hh_om.om", "hh.pb"))
    frozen = retrained = source.read_bytes()
    random = np.random.default_rng(1)
    changes = {}
    for old in weights_of(frozen):
        if stored(old) in constants(om):  # not the biases that the model declares and never adds
            new = (old * random.uniform(0.5, 0.9, old.shape) + 0.01).astype("f")
            assert frozen.count(old.tobytes()) == 1
            retrained = retrained.replace(old.tobytes(), new.tobytes())
            changes[stored(old)] = stored(new)
    assert len(changes) == 12
    (tmp_path / "new.pb").write_bytes(retrained)

    flags = [f"--refit={om}", f"--refit_model={source}", "--framework=3", "--soc_version=Ascend310", SHAPES]
    refitted = harness.convert([*flags, f"--model={tmp_path / 'new.pb'}"], tmp_path / "out")
    assert constants(refitted) == [changes.get(constant, constant) for constant in constants(om)]
