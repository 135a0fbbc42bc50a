description: ProtoMal with mean, median and filtered median prototypes.
methods: [protomal]
grid:
  prototype:
    mean: {prototype: mean, percentile: 100}
    median: {prototype: median, percentile: 100}
    filtered-median: {prototype: median, percentile: 90}
