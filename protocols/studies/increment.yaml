description: 1, 2 and 5 families per session.
methods: [simplecil, protomal, lwf, replay, icarl]
grid:
  increment: [1, 2, 5]
