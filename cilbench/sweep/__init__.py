"""From a request to finished runs: jobs, studies, and the executors that carry them out."""
