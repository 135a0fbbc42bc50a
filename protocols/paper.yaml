description: The ProtoMal paper's recipe, at 256x256. It needs a GPU.
image_size: 256
batch_size: 128
memory: 2000
base: {epochs: 200, rate: 0.1, steps: [40, 70], weight_decay: 5.0e-4}
# Each method's increments follow its own defaults.
