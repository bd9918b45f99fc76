"""Reads the growth curves that chickweight.R wrote, and prints them in padded batches."""

import sys

import numpy as np

import pybridge as pb

curves = pb.read_tfrecords(sys.argv[1]).padded_batch(10, return_lengths=True)
print(curves)
with np.printoptions(linewidth=120):
    for (context, sequence), (_, lengths) in curves:
        print("\nchicks: ", *(name.decode() for name in context["chick"]))
        print("lengths:", *lengths["weight"])
        print(sequence["weight"])
