description: A pretrained backbone reads each image once, and methods train only what lies on top.
extends: reference
frozen: true
backbone: timm/resnet18.a1_in1k
image_size: 256
