description: A session per calendar year, tested on the next year. It needs a dated dataset.
extends: default
period: year
