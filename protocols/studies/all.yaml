description: Every study of ProtoMal and the baselines.
include: [fusion, alpha, percentile, prototype, label-noise, memory, increment]
