description: The 35 largest families of the Android Malware Dataset, 30+5.
obtain: >-
  AMD (Wei et al., DIMVA 2017) is shared with researchers on request: ask its authors at the
  Argus Lab, University of South Florida.
source: /path/to/amd
protocol: paper
build: {plan: 30+5, families_from: source}
