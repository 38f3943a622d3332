# Makes an overlay's `images:` entry name the image of stage pods too.
images:
  - kind: Deployment
    path: spec/template/metadata/annotations/stage-image
