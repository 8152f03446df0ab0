network_def:
  _target_: tumorlabel.networks.slim_unet.SlimUNet
  in_channels: 5
  encoder: resnet18.a1_in1k
  stages: [1, 2, 3]
segmenter:
  _target_: tumorlabel.inference.click_segmenter.ClickSegmenter
  _mode_: callable
  size: 128
  first_view: 0.9
