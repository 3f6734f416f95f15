name: deep-prototypes
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint requirements.txt
      - --editable .[book]
