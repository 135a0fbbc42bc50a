description: How ProtoMal joins its branches (Table 9), at the paper's rate and at higher ones.
methods: [protomal]
grid:
  fusion:
    weighted: {fusion: weighted}
    addition: {fusion: addition}
    concatenation: {fusion: concatenation}
    none: {fusion: none}
    weighted-unfiltered: {fusion: weighted, percentile: 100}
  rate: [1.0e-5, 1.0e-3, 1.0e-2]
