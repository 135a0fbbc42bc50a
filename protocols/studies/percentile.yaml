description: The share of a family that ProtoMal's filter keeps (Tables 11 to 13); 100 is no filter.
methods: [protomal]
grid:
  percentile: [100, 95, 90, 85]
