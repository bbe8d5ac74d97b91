# What the Python tools need. scripts/python installs it once, in a per-user cache named after this file's checksum.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - huggingface_hub=1.32.0
  - mlxtend=0.24.0
  - numpy=2.5.4
  - onnx=1.20.0
  - onnxruntime=1.24.2
  - pillow=12.3.0
  - pip
  - python=3.13
  - python-flatbuffers=25.12.19
  - pytorch-cpu=2.10.0
  - scikit-image=0.26.0
  - timm=1.0.27
  - tokenizers=0.22.2
  - torchvision=0.25.0
  - pip:
      - onnx-ir==1.2.0
      - onnxscript==0.7.2 # conda-forge's 0.5.6 exports ResNet with wrong biases
      - tflite==2.18.0
