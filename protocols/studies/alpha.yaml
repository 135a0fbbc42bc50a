description: The weight of ProtoMal's new branch (Table 10), at the paper's rate and at higher ones.
methods: [protomal]
grid:
  alpha: [0.02, 0.03, 0.04, 0.05, 0.1, 0.2, 0.3, 0.4]
  rate: [1.0e-5, 1.0e-3, 1.0e-2]
