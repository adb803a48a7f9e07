image_width: 200
image_height: 200
camera_name: wide
camera_matrix:
  rows: 3
  cols: 3
  data: [58, 0, 99.5, 0, 58, 99.5, 0, 0, 1]
distortion_model: equidistant
distortion_coefficients:
  rows: 1
  cols: 4
  data: [0, 0, 0, 0]
