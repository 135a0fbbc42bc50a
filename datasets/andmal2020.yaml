description: Dynamic features of the 50 largest families of CCCS-CIC-AndMal-2020, 40+10.
obtain: >-
  Get the table of dynamic features (141 counts, Hash, Category, Family) of CCCS-CIC-AndMal-2020
  from the Canadian Institute for Cybersecurity, or from https://github.com/Malware-Hunter/datasets.
source: /path/to/andmal2020_dynamic.csv.gz
protocol: reference
build: {plan: 40+10, order: name, split: hash, label_column: family}
