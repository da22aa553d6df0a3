"""Our modules of the `caffe` package. The build installs all but this one beside upstream's."""
