description: Wrong labels on 0, 10 and 20% of the training samples.
methods: [simplecil, protomal, replay]
grid:
  label_noise: [0, 0.1, 0.2]
