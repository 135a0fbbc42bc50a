description: The number of exemplars, for the methods that keep them.
methods: [replay, icarl, bic, foster]
grid:
  memory: [250, 500, 1000, 2000]
