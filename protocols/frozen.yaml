description: A pretrained backbone reads each image once, and methods train only what lies on top.
extends: reference
frozen: true
backbone: timm/resnet18.a1_in1k
image_size: 256
base: {epochs: 15, rate: 0.01, steps: [8, 12]}
# RidgeMal's width for all three, since a ridge head's time grows with the square of it.
acil: {width: 5400}
ranpac: {width: 5400}
