# conda env create -f environment.yml && conda activate voxelbridge && voxelbridge run
# conda supplies Python and PyTorch, whose build it matches to the machine. pip adds the rest.
name: voxelbridge
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.13,<3.15 # h5py has no wheel for 3.15
  - pytorch>=2.11
  - pip
  - pip:
      - -e .[lab,sweep]
