description: The 50 largest Android families of VirusShare, in order of first appearance, 40+10.
obtain: Ask for an account at https://virusshare.com, and download its Android collections by year.
source: /path/to/virusshare --labels labels.csv
protocol: paper
build: {plan: 40+10, order: date}
