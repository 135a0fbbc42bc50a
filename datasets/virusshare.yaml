description: The 120 largest Android families of VirusShare, 110+10.
obtain: Ask for an account at https://virusshare.com, and download its Android collections.
source: /path/to/virusshare --labels labels.csv
protocol: paper
build: {plan: 110+10}
