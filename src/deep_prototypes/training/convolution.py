"""A convolution whose kernel gradient suits TensorFlow's CPU kernels."""

from typing import Any

import keras

from deep_prototypes.training.device import has_native_bfloat16

# On narrower or larger feature maps, the transposes cost more than the faster kernel saves.
FEWEST_CHANNELS = 64
MOST_COLUMNS = 8


def _kernel_gradient(images: Any, upstream: Any, size: tuple[int, int], strides: tuple[int, int]) -> Any:
    """The images convolved with `upstream`, with the batch as channels and the channels as a third axis."""
    import tensorflow as tf

    shape, reach = tf.shape(images), (tf.shape(upstream)[1:3] - 1) * strides + size
    padding = tf.maximum(reach - shape[1:3], 0)
    volume = tf.reshape(tf.transpose(tf.reshape(images, (shape[0], -1))), (1, *tf.unstack(shape[1:]), -1))
    volume = tf.pad(volume, tf.pad(tf.stack([padding // 2, padding - padding // 2], 1), ((1, 2), (0, 0))))
    window = tf.transpose(upstream, (1, 2, 0, 3))[:, :, None]
    gradient = tf.nn.conv3d(volume, window, (1,) * 5, "VALID", dilations=(1, *strides, 1, 1))
    return gradient[0, : size[0], : size[1]]


@keras.saving.register_keras_serializable(package="deep_prototypes")
class Convolution(keras.layers.Conv2D):
    """`keras.layers.Conv2D`, with the same weights and results.

    In bfloat16 on a CPU, oneDNN's kernel gradient runs at half the speed of its forward pass. On small,
    wide feature maps it is faster to write that gradient as a forward pass. All else takes Keras's path.
    """

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        if not self._gains(inputs):
            return super().convolution_op(inputs, kernel)
        import tensorflow as tf

        @tf.custom_gradient
        def convolve(x: Any, w: Any) -> Any:
            def gradients(upstream: Any) -> Any:
                layout = (upstream, (1, *self.strides, 1), "SAME")
                # Keras traces a step for any image size once it has seen two.
                of_kernel = tf.cond(
                    tf.shape(upstream)[2] <= MOST_COLUMNS,
                    lambda: _kernel_gradient(x, upstream, self.kernel_size, self.strides),
                    lambda: tf.compat.v1.nn.conv2d_backprop_filter(x, w.shape, *layout),
                )
                of_inputs = tf.compat.v1.nn.conv2d_backprop_input(tf.shape(x), w, *layout)
                return of_inputs, tf.ensure_shape(of_kernel, w.shape)

            return tf.nn.conv2d(x, w, self.strides, "SAME"), gradients

        return convolve(inputs, tf.convert_to_tensor(kernel))

    def _gains(self, inputs: Any) -> bool:
        if keras.backend.backend() != "tensorflow" or self.compute_dtype != "bfloat16":
            return False
        import tensorflow as tf

        plain = (self.padding, self.data_format, self.dilation_rate, self.groups)
        return (
            plain == ("same", "channels_last", (1, 1), 1)
            and inputs.shape[3] >= FEWEST_CHANNELS
            and has_native_bfloat16()
            and not tf.config.list_physical_devices("GPU")
        )
